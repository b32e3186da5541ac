"""Checks a config against the schema and one release, and words the first fault for the person who typed it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from desired_state import security
from desired_state.errors import InvalidConfig, KeyPath
from desired_state.releases import Release
from desired_state.schema import Agent, Docker, Document, Sandbox
from desired_state.shapes import shape

# A slip in one of these would pass as a key that we don't read, and silently turn sandboxing off.
_LOAD_BEARING = ("agents", "clawherd", "defaults", "entries", "list", "sandbox", "workspace")
_SANDBOX_KEYS = shape(Sandbox).keys.keys() - {"browser"}


@cache
def adapter() -> TypeAdapter[Document]:
    return TypeAdapter(Document)


def json_schema() -> dict[str, Any]:
    schema = adapter().json_schema()
    for section in schema["$defs"].values():
        section["type"] = ["object", "null"]  # YAML reads a section with nothing in it as null
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": "clawherd config"}


def validate(tree: dict[str, Any], release: Release) -> tuple[Document, list[KeyPath]]:
    """The checked config, and the sandbox keys taken out of `tree` because an unknown release may have added them."""
    try:
        document = adapter().validate_python(tree)
    except ValidationError as failure:
        errors = [(_path_in(tree, error), error) for error in failure.errors(include_url=False)]
        novel = [] if release.known else [p for p, e in errors if e["type"] == "extra_forbidden" and p[0] == "agents"]
        if not novel:
            # Of a union's several complaints, the deepest is about the form that the writer meant.
            first = errors[0][0]
            path, error = max(((p, e) for p, e in errors if p[: len(first)] == first), key=lambda pair: len(pair[0]))
            raise InvalidConfig(path, _cause(path, error)) from None
        for path in novel:
            del _node_at(tree, path[:-1])[path[-1]]
        return validate(tree, release)[0], novel

    _check_open_section((), document)
    _check_open_section(("agents",), document.get("agents", {}))
    for name, value in document.get("env", {}).items():
        if isinstance(value, str) and release.known and not release.bare_env_names:
            raise InvalidConfig(("env", name), f"belongs in env.vars in gateway release {release.version}")
    for path, holder in sandbox_holders(document):
        _check_open_section(path, holder)
        if "sandbox" in holder:
            _check_sandbox((*path, "sandbox"), holder["sandbox"], release)
    return document, []


def sandbox_holders(document: Mapping[str, Any]) -> Iterator[tuple[KeyPath, Any]]:
    """The sections that can have a `sandbox` key: the defaults, and each agent."""
    agents = document.get("agents", {})
    if "defaults" in agents:
        yield ("agents", "defaults"), agents["defaults"]
    yield from ((("agents", "entries", key), entry) for key, entry in agents.get("entries", {}).items())
    yield from ((("agents", "list", index), entry) for index, entry in enumerate(agents.get("list", [])))


def _check_open_section(path: KeyPath, section: Mapping[str, Any] | Agent) -> None:
    known = shape(Document).at(path).keys
    for key in section:
        if key in known:
            continue
        if key == "sandbox" or key in _SANDBOX_KEYS:
            place = "agents.defaults" if key == "sandbox" else "a sandbox section"
            raise InvalidConfig((*path, key), f"belongs in {place}; check the indentation")
        if meant := _nearest(key, tuple(name for name in _LOAD_BEARING if name in known), 0.8):
            raise InvalidConfig((*path, key), f"unknown key; did you mean {meant}?")


def _check_sandbox(path: KeyPath, sandbox: Sandbox, release: Release) -> None:
    for absent in release.absent_keys if release.known else ():
        *parents, key = absent.split(".")
        if key in _node_at(sandbox, parents):
            raise InvalidConfig((*path, *parents, key), f"gateway release {release.version} has no such key")
    docker = sandbox.get("docker", {})
    if isinstance(docker.get("setupCommand"), list) and not release.setup_command_lists:
        raise InvalidConfig((*path, "docker", "setupCommand"), f"must be text in gateway release {release.version}")
    browser = sandbox.get("browser", {})
    if not release.vets_browser_binds:
        browser = browser | {"binds": []}
    security.check_block((*path, "docker"), docker, docker, release)
    security.check_block((*path, "browser"), browser, docker, release)


def _node_at(tree: Any, path: Iterable[str | int]) -> Any:
    for key in path:
        tree = tree[key] if isinstance(key, int) else tree.get(key, {})
    return tree


def _path_in(tree: Any, error: ErrorDetails) -> KeyPath:
    """The error's place, without the names of union members that pydantic puts in it."""
    path: list[str | int] = []
    for key in error["loc"]:
        if key in tree if isinstance(tree, dict) else isinstance(tree, list) and isinstance(key, int):
            path.append(key)
            tree = tree[key]
    return tuple(path)


def _cause(path: KeyPath, error: ErrorDetails) -> str:
    if error["type"] == "extra_forbidden":
        key, valid = str(path[-1]), shape(Document).at(path[:-1]).keys
        if path[-2] == "sandbox" and key in shape(Docker).keys:
            return "belongs in the docker section; check the indentation"
        meant = _nearest(key, tuple(valid), 0.5)
        return f"unknown key; did you mean {meant}?" if meant else f"unknown key; valid here: {', '.join(valid)}"
    if error["type"].endswith("_type"):
        given, expected = error["input"], shape(Document).at(path).describe()
        if isinstance(given, str) and re.fullmatch(r"-?[0-9.]+|true|false", given):
            return f"must be {expected}, without quotes"
        return f"has no value; it must be {expected}" if given is None else f"must be {expected}"
    return error["msg"].removeprefix("Value error, ").replace("Input should", "must").replace("String should", "must")


@cache
def _nearest(key: str, names: tuple[str, ...], likeness: float) -> str | None:
    by_lower_case = {name.lower(): name for name in names}
    matches = get_close_matches(key[:80].lower(), by_lower_case, 1, likeness)
    return by_lower_case[matches[0]] if matches else None
