"""JSON5 as the gateway reads it, and where in the text each value stands."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pyjson5

from desired_state.errors import KeyPath
from observers.config_error import EMPTY, MAX_DEPTH, ConfigError

_TOKEN = re.compile(
    r"""(?P<skip>[\s\ufeff]+|//[^\n\r\u2028\u2029]*|/\*.*?\*/)"""
    r"""|"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[{}\[\]:,]|[^\s{}\[\]:,/]+""",
    re.DOTALL,
)


@dataclass(slots=True)
class Span:
    key_start: int
    start: int
    end: int
    children: dict[str | int, "Span"] = field(default_factory=dict)

    def nearest(self, path: KeyPath) -> tuple["Span", KeyPath]:
        """The deepest value on `path` that is in this text, and the rest of the path."""
        if path and path[0] in self.children:
            return self.children[path[0]].nearest(path[1:])
        return self, path


def decode(content: bytes) -> str:
    return content.decode("utf-8-sig", errors="replace")


def read_json5(file: str, content: bytes) -> Any:
    text = decode(content)
    try:
        return pyjson5.decode(text, maxdepth=MAX_DEPTH)
    except pyjson5.Json5NestingTooDeep:
        raise ConfigError(file, None, f"is nested deeper than the limit of {MAX_DEPTH} levels") from None
    except pyjson5.Json5Exception as error:
        # The exception's own text holds the document, secrets and all.
        message = str(error.args[0])
        if not any(_tokens(text)):
            raise ConfigError(file, 1, EMPTY) from None
        place = re.search(r" (?:starting )?near ([0-9]+)", message)
        offset = int(place[1]) if place else len(text)
        cause = re.sub(r"b?(['\"])(.*?)\1", r"\2", message[: place.start()] if place else message)
        hint = "; the gateway reads only UTF-8" if "\0" in text else ""
        raise ConfigError(file, line_at(text, max(offset - 1, 0)), f"not valid JSON5: {cause.lower()}{hint}") from None


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def outline(text: str) -> Span:
    """The places of the values in a text that `read_json5` accepts."""
    tokens = _tokens(text)
    return _span(next(tokens), tokens)


def comments(text: str) -> list[str]:
    found = [token["skip"].strip("\ufeff \t\r\n/*") for token in _TOKEN.finditer(text) if token["skip"]]
    return [line.strip(" \t*") for comment in found for line in comment.splitlines()]


def _tokens(text: str) -> Iterator[re.Match[str]]:
    return (token for token in _TOKEN.finditer(text) if not token["skip"] and token[0] not in (":", ","))


def _span(first: re.Match[str], tokens: Iterator[re.Match[str]]) -> Span:
    span = Span(first.start(), first.start(), first.end())
    if first[0] in ("{", "["):
        while (token := next(tokens))[0] not in ("}", "]"):
            if first[0] == "[":
                span.children[len(span.children)] = _span(token, tokens)
            else:
                [key] = pyjson5.decode(f"{{{token[0]}:0}}")
                span.children[key] = _span(next(tokens), tokens)
                span.children[key].key_start = token.start()
        span.end = token.end()
    return span
