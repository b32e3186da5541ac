"""`${VAR}` in config values, and the `env` block that can supply them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from desired_state.errors import InvalidConfig, KeyPath
from desired_state.javascript import trim
from desired_state.releases import Release
from desired_state.reserved_variables import is_listed

_REFERENCE = re.compile(r"(\$?)\$\{([A-Z_][A-Z0-9_]*)\}")


def with_env_block(env: Mapping[str, str], block: object, release: Release) -> dict[str, str]:
    """`env`, with its unset and blank variables filled in from the config's `env` block."""
    if not isinstance(block, dict):
        return dict(env)
    listed = block["vars"] if isinstance(block.get("vars"), dict) else {}
    offered = {
        trim(name): value
        for name, value in [*listed.items(), *block.items()]
        if isinstance(value, str) and not is_listed(trim(name), release.reserved_variables)
        if trim(value) or (value and listed.get(name) is value and not release.vets_env_block)
    }
    if release.vets_env_block:
        offered = {n: v for n, v in offered.items() if all(escape for escape, _ in _REFERENCE.findall(v))}
    return {**env, **{name: value for name, value in offered.items() if not trim(env.get(name, ""))}}


@dataclass
class Substitution:
    env: Mapping[str, str]
    unset_is_error: bool
    used: dict[str, str] = field(default_factory=dict)

    def apply(self, node: Any, path: KeyPath = ()) -> Any:
        if isinstance(node, str):
            return _REFERENCE.sub(lambda found: self._value(found, path), node) if "${" in node else node
        if isinstance(node, dict):
            return {key: self.apply(value, (*path, key)) for key, value in node.items()}
        if isinstance(node, list):
            return [self.apply(value, (*path, index)) for index, value in enumerate(node)]
        return node

    def _value(self, reference: re.Match[str], path: KeyPath) -> str:
        escaped, name = reference.groups()
        if escaped:
            return reference[0][1:]
        if value := self.env.get(name):
            self.used[name] = value
            return value
        if self.unset_is_error:
            raise InvalidConfig(path, f"the variable {name} is not set")
        return reference[0]
