"""The YAML beside a gateway: its sandbox sections, and the published files through which the gateway reads them."""

import os
from typing import Any

from desired_state.errors import InvalidConfig, KeyPath
from desired_state.releases import Release
from desired_state.session_keys import normalise_agent_id
from desired_state.validation import sandbox_holders, validate

PUBLISHED = "clawherd/published"
DEFAULTS = "defaults"


def section_name(holder_path: KeyPath, holder: Any) -> str:
    """`defaults` or `agent-<id>`: the same for `agents.entries` and `agents.list`."""
    if holder_path[1] == "defaults":
        return DEFAULTS
    return "agent-" + normalise_agent_id(str(holder_path[2] if holder_path[1] == "entries" else holder.get("id", "")))


def published_file(gateway_config: str, section: str) -> str:
    return os.path.join(os.path.dirname(gateway_config), PUBLISHED, f"{section}.json")


def published_section(gateway_config: str, file: str) -> str | None:
    section = os.path.basename(file).removesuffix(".json")
    return section if file == published_file(gateway_config, section) else None


def sandbox_sections(tree: dict[str, Any], release: Release) -> dict[str, tuple[KeyPath, dict[str, Any]]]:
    """Each section's place and content. Anything that could not reach the gateway is refused, not ignored."""
    validate({key: _shallow(value) if key == "agents" else value for key, value in tree.items()}, release)
    _only((), tree, "agents", "clawherd")
    _only(("agents",), tree.get("agents", {}), "defaults", "entries", "list")
    sections = {}
    for path, holder in sandbox_holders(tree):
        _only(path, holder, "sandbox", "id")
        name = section_name(path, holder)
        if name in sections:
            raise InvalidConfig(path, "another agent has the same id")
        sections[name] = (*path, "sandbox"), holder.get("sandbox", {})
    return sections


def _shallow(node: Any) -> Any:
    """Without the sandbox sections, which are checked once their variables are filled in."""
    if isinstance(node, dict):
        return {
            key: {} if key == "sandbox" and isinstance(value, dict) else _shallow(value) for key, value in node.items()
        }
    return [_shallow(item) for item in node] if isinstance(node, list) else node


def _only(path: KeyPath, section: dict[str, Any], *allowed: str) -> None:
    for key in section:
        if key not in allowed:
            raise InvalidConfig(
                (*path, key), "only sandbox sections reach the gateway from here; set this in its config"
            )
