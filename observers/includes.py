"""The gateway's config file with its `$include`s resolved."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

from desired_state import paths
from desired_state.errors import KeyPath
from observers.config_error import MAX_BYTES, MAX_DEPTH, MAX_VALUES, ConfigError, require_sections
from observers.json5_reader import Span, line_at, outline, read_json5

INCLUDE = "$include"
_MAX_INCLUDE_BYTES = 2 * 1024 * 1024
_MAX_INCLUDE_DEPTH = 10


class Piece(NamedTuple):
    """A file, and the key whose value it supplies."""

    file: str
    at: KeyPath


class Place(NamedTuple):
    file: str
    span: Span
    missing: KeyPath  # the end of the path that was asked for, where the file does not have it


class IncludeTree:
    """`stand_in` may supply an included file's content, given the file and the key that includes it."""

    def __init__(
        self,
        root: str,
        extra_roots: list[str],
        to_local: Callable[[str], str],
        stand_in: Callable[[str, KeyPath], dict[str, Any] | None],
        contents: dict[str, bytes | None],
        read: Callable[[str, int], bytes],
    ) -> None:
        self._root = root
        self._roots = [os.path.dirname(root), *extra_roots]
        self._to_local = to_local
        self._stand_in = stand_in
        self._contents = contents
        self._read = read
        self._pieces: list[Piece] = []
        self._outlines: dict[str, Span] = {}
        self._values = 0

    def resolve(self) -> dict[str, Any]:
        return require_sections(self._root, self._load((self._root,), ()))

    def text(self, file: str) -> str:
        """Encoding it again gives the same bytes, whatever they were."""
        return (self._contents[file] or b"").decode(errors="surrogateescape")

    def place(self, path: KeyPath) -> Place:
        """Where the value at `path` is written, or else the nearest section around it."""
        places = []
        for file, at in self._pieces:
            if path[: len(at)] == at:
                if file not in self._outlines:
                    self._outlines[file] = outline(self.text(file))
                places.append(Place(file, *self._outlines[file].nearest(path[len(at) :])))
        return min(places, key=lambda place: len(place.missing))

    def error(self, path: KeyPath, cause: str) -> ConfigError:
        file, span, _ = self.place(path)
        return ConfigError(file, line_at(self.text(file), span.key_start), cause)

    def _load(self, chain: tuple[str, ...], at: KeyPath) -> Any:
        file = chain[-1]
        self._contents[file] = None
        self._contents[file] = content = self._read(file, _MAX_INCLUDE_BYTES if len(chain) > 1 else MAX_BYTES)
        tree = read_json5(file, content)
        self._pieces.append(Piece(file, at))
        return self._expand(tree, chain, at)

    def _expand(self, node: Any, chain: tuple[str, ...], at: KeyPath) -> Any:
        self._values += 1
        if self._values > MAX_VALUES or len(at) > MAX_DEPTH:
            limit = f"{MAX_DEPTH} levels" if len(at) > MAX_DEPTH else f"{MAX_VALUES:,} values"
            raise ConfigError(chain[-1], None, f"with its includes, the config is past the limit of {limit}")
        if isinstance(node, list):
            return [self._expand(item, chain, (*at, index)) for index, item in enumerate(node)]
        if not isinstance(node, dict):
            return node
        own = {key: self._expand(value, chain, (*at, key)) for key, value in node.items() if key != INCLUDE}
        if INCLUDE not in node:
            return own
        names = node[INCLUDE] if isinstance(node[INCLUDE], list) else [node[INCLUDE]]
        included: Any = {}
        for name in names:
            included = _merge(included, self._include(name, chain, at))
        if own and not isinstance(included, dict):
            raise self.error((*at, INCLUDE), "keys beside $include need the included file to hold an object")
        return _merge(included, own) if own else included

    def _include(self, name: object, chain: tuple[str, ...], at: KeyPath) -> Any:
        if not isinstance(name, str) or "\0" in name:
            raise self.error((*at, INCLUDE), "$include takes a path or a list of paths")
        file = self._to_local(name) if name.startswith("/") else paths.join(os.path.dirname(chain[-1]), name)
        if (content := self._stand_in(file, at)) is not None:
            return content
        if fault := self._fault(file, chain):
            self._contents.setdefault(file, None)
            raise self.error((*at, INCLUDE), f"cannot include {name}: {fault}")
        self._values += 100  # a file costs far more to read than a value
        return self._load((*chain, file), at)

    def _fault(self, file: str, chain: tuple[str, ...]) -> str | None:
        real = os.path.realpath(file)
        inside = any(paths.is_inside(root, file) for root in self._roots)
        if not inside or not any(paths.is_inside(os.path.realpath(root), real) for root in self._roots):
            return "it lies outside the config's folder and OPENCLAW_INCLUDE_ROOTS"
        if file in chain:
            return "it includes itself"
        if len(chain) > _MAX_INCLUDE_DEPTH:
            return f"includes nest more than {_MAX_INCLUDE_DEPTH} deep"
        if not os.path.isfile(file):
            return "there is no such file"
        return "it is a hard link, which the gateway refuses" if os.stat(file).st_nlink > 1 else None


def _merge(base: Any, over: Any) -> Any:
    if isinstance(base, list) and isinstance(over, list):
        return base + over
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: _merge(base.get(key), value) for key, value in over.items()}
    return over
