"""The parts of JavaScript that end up in a hash: trimming, number formats, key order and `JSON.stringify`."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping

import rfc8785

from desired_state.collation import sort_key

_WHITE_SPACE = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200B)))
_ARRAY_INDEX = re.compile(r"0|[1-9][0-9]{0,9}")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_quote = json.JSONEncoder(ensure_ascii=False).encode


class Serialised(str):
    """JSON that `stringify` has produced before, and takes as it is."""


def trim(text: str) -> str:
    return text.strip(_WHITE_SPACE)


def sha256(text: str) -> str:
    return hashlib.sha256(_LONE_SURROGATE.sub("\ufffd", text).encode()).hexdigest()


def number(value: float) -> str:
    return rfc8785.dumps(float(value)).decode()


def object_order(keys: Iterable[str]) -> list[str]:
    """An object lists its integer keys first, however they were inserted."""

    def position(key: str) -> float:
        return int(key) if _ARRAY_INDEX.fullmatch(key) and int(key) < 2**32 - 1 else float("inf")

    return sorted(keys, key=position)


def stringify(value: object, language: str) -> Serialised:
    """`JSON.stringify` of a value whose keys were sorted by `localeCompare`. `None` stands for `undefined`."""
    return Serialised(_LONE_SURROGATE.sub(lambda found: f"\\u{ord(found[0]):04x}", _write(value, language)))


def _write(value: object, language: str) -> str:
    if isinstance(value, Serialised):
        return value
    if isinstance(value, str | bool):
        return _quote(value)
    if isinstance(value, int | float):
        return number(value)
    if isinstance(value, list | tuple):
        return "[" + ",".join([_write(item, language) for item in value]) + "]"
    assert isinstance(value, Mapping)
    keys = [key for key in object_order(sorted(value, key=sort_key(language))) if value[key] is not None]
    return "{" + ",".join([f"{_quote(key)}:{_write(value[key], language)}" for key in keys]) + "}"
