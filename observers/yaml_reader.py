"""YAML, read by what the schema expects at each key.

YAML's own guesses change values that get hashed: `off` to false, `1000:50` to 60050, `1.10` to 1.1. So a bare
value stays as typed where the schema wants text. The tree is built from parser events, which lets the limits
apply before any work is spent.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml
from yaml import events

from desired_state.errors import KeyPath
from desired_state.schema import Document
from desired_state.shapes import Shape, shape
from observers.config_error import MAX_BYTES, MAX_DEPTH, MAX_VALUES, ConfigError

_USUAL_CAUSES = {
    "\t": "indent with spaces, not tabs",
    "\xa0": "there is a no-break space on this line or the one before; use a plain space",
    "```": "remove the ``` lines that were pasted with it",
}
_NULLS = ("", "~", "null", "Null", "NULL")
_BOOLEANS = {"true": True, "false": False}
_SWITCHES = _BOOLEANS | {"yes": True, "no": False, "on": True, "off": False}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,30})|0x[0-9a-fA-F]{1,30}")
_DECIMAL = re.compile(r"[-+]?(\.[0-9]+|(0|[1-9][0-9]*)(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


@dataclass(slots=True)
class Node:
    value: "str | list[Node] | dict[str, Node]"
    line: int
    bare: bool = False
    weight: int = 1  # with aliases expanded
    height: int = 0


def read_yaml(file: str, content: bytes) -> Any:
    return _typed(_Composer(file, content).document(), shape(Document))


def line_in_yaml(file: str, content: bytes, path: KeyPath) -> int:
    node = _Composer(file, content).document()
    for key in path:
        children: Any = dict(enumerate(node.value)) if isinstance(node.value, list) else node.value
        if not isinstance(children, dict) or key not in children:
            break
        node = children[key]
    return node.line


def _typed(node: Node, expected: Shape) -> Any:
    if isinstance(node.value, list):
        item = expected.child(0)
        return [_typed(child, item) for child in node.value]
    if isinstance(node.value, dict):
        section = {}
        for key, child in node.value.items():
            wanted = expected.child(key)
            value = _typed(child, wanted)
            is_empty_section = value is None and not wanted.scalars and any(wanted)
            if not is_empty_section:
                section[key] = value
            elif expected.values:
                section[key] = {}  # an agent with no settings is still an agent
        return section
    return bare_scalar(node.value, expected.scalars) if node.bare else node.value


def bare_scalar(text: str, expected: frozenset[type]) -> Any:
    if text in _NULLS:
        return None
    if expected == {str}:
        return text
    words = _SWITCHES if bool in expected else _BOOLEANS
    if text.lower() in words:
        return words[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text, 0)
    return float(text) if _DECIMAL.fullmatch(text) else text


class _Composer:
    def __init__(self, file: str, content: bytes) -> None:
        self._file = file
        self._content = content
        self._events: Iterator[Any] = yaml.parse(content, Loader=yaml.CSafeLoader)
        self._anchors: dict[str, Node] = {}
        self._weight = 0

    def document(self) -> Node:
        try:
            roots = [self._node(next(self._events), 0) for e in self._events if type(e) is events.DocumentStartEvent]
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(error) from None
        except yaml.reader.ReaderError as error:
            line = self._content.count(b"\n", 0, error.position) + 1
            raise ConfigError(self._file, line, f"{error.reason}; save the file as UTF-8") from None
        filled = [root for root in roots if root.value]
        if len(filled) > 1:
            raise ConfigError(self._file, filled[1].line, "a second document starts here; remove the --- above it")
        return filled[0] if filled else Node("", 1, bare=True)

    def _syntax_error(self, error: yaml.MarkedYAMLError) -> ConfigError:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = str(error.problem)
        around = b"\n".join(self._content.split(b"\n")[max(line - 2, 0) : line])
        if advice := next((advice for mark, advice in _USUAL_CAUSES.items() if mark.encode() in around), None):
            cause += f"; {advice}"
        elif error.context and error.context_mark:
            cause += f" ({error.context} that starts on line {error.context_mark.line + 1})"
        return ConfigError(self._file, line, cause)

    def _node(self, event: Any, depth: int) -> Node:
        line, kind, before = event.start_mark.line + 1, type(event), self._weight
        if kind is events.AliasEvent:
            if event.anchor not in self._anchors:
                raise ConfigError(self._file, line, "this alias has no anchor above it; quote text that starts with *")
            node = self._anchors[event.anchor]
            self._admit(line, depth + node.height, node.weight)
            return Node(node.value, line, node.bare, node.weight, node.height)
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            raise ConfigError(self._file, line, "tags are not supported; quote text that starts with !")
        if kind is events.ScalarEvent:
            self._admit(line, depth, 1 + len(event.value) * MAX_VALUES // (4 * MAX_BYTES))
            node = Node(event.value, line, not event.style and not str(event.tag).endswith(":str"))
        else:
            self._admit(line, depth, 1)
            children = []
            while not isinstance(event_inside := next(self._events), events.CollectionEndEvent):
                children.append(self._node(event_inside, depth + 1))
            node = Node(children if kind is events.SequenceStartEvent else self._section(children), line)
            node.height = 1 + max([child.height for child in children], default=0)
        node.weight = self._weight - before
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _admit(self, line: int, depth: int, weight: int) -> None:
        self._weight += weight
        if depth > MAX_DEPTH:
            raise ConfigError(self._file, line, f"is nested deeper than the limit of {MAX_DEPTH} levels")
        if self._weight > MAX_VALUES:
            raise ConfigError(self._file, line, f"holds more than the limit of {MAX_VALUES:,} values, aliases included")

    def _section(self, children: list[Node]) -> dict[str, Node]:
        merged: dict[str, Node] = {}
        own: dict[str, Node] = {}
        for key, child in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key.value, str):
                raise ConfigError(self._file, key.line, "a key must be text; quote a value that starts with {")
            if key.bare and key.value == "<<":
                for source in child.value if isinstance(child.value, list) else [child]:
                    if not isinstance(source.value, dict):
                        raise ConfigError(self._file, key.line, "<< takes an alias of a section")
                    merged = source.value | merged
            elif key.value in own:
                raise ConfigError(self._file, key.line, f"{key.value} is already set on line {own[key.value].line}")
            elif key.value != key.value.lstrip("\xa0"):
                raise ConfigError(self._file, key.line, "is indented with no-break spaces; use plain spaces")
            else:
                child.line = key.line
                own[key.value] = child
        return merged | own if merged else own
