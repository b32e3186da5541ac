"""Looks into the schema's annotations, for readers and error messages that need to know what a key expects."""

from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

from typing_extensions import is_typeddict

from desired_state.errors import KeyPath


class Shape(NamedTuple):
    scalars: frozenset[type]
    keys: dict[str, Any]  # of a section with fixed keys
    values: Any  # of a map with free keys
    items: Any  # of a list

    def child(self, key: str | int) -> "Shape":
        return shape(self.items if isinstance(key, int) else self.keys.get(key, self.values))

    def at(self, path: KeyPath) -> "Shape":
        return self.child(path[0]).at(path[1:]) if path else self

    def describe(self) -> str:
        words = {str: "text", float: "a number", int: "a whole number", bool: "true or false"}
        kinds = [word for kind, word in words.items() if kind in self.scalars]
        kinds += ["a list"] * bool(self.items) + ["a section of keys and values"] * bool(self.keys or self.values)
        return " or ".join(kinds)


@cache
def shape(annotation: Any) -> Shape:
    """The forms that `annotation` accepts; none at all where the schema says nothing."""
    scalars: set[type] = set()
    keys: dict[str, Any] = {}
    values = items = None
    pending = [annotation]
    for option in pending:
        origin, arguments = get_origin(option), get_args(option)
        if origin in (Union, UnionType):
            pending += arguments
        elif origin is Annotated:
            pending.append(arguments[0])
        elif origin is dict:
            values = arguments[1]
        elif origin is list:
            items = arguments[0]
        elif is_typeddict(option):
            keys = get_type_hints(option)
        elif option not in (Any, None):
            scalars.add(str if origin is Literal else option)
    return Shape(frozenset(scalars), keys, values, items)
