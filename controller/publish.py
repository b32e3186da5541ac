"""Writes the YAML's sandbox sections to the files that the gateway includes."""

import json
from contextlib import suppress
from typing import Any

from controller.files import write_atomically
from desired_state.config import Config
from observers.config_files import Loaded
from observers.linked_yaml import DEFAULTS, published_file

_HEADER = "// Written by clawherd from its YAML file. Edit that; changes made here are overwritten.\n"


def publish(loaded: Loaded) -> list[str]:
    """Returns the files that changed. Raises `OSError`."""
    contents = unpublished(loaded)
    write_atomically(contents, loaded.config.gateway.user)
    return list(contents)


def unpublished(loaded: Loaded) -> dict[str, bytes]:
    contents = rendered(loaded.config, loaded.sections, loaded.gateway_file or "")
    for file, content in list(contents.items()):
        with suppress(FileNotFoundError), open(file, "rb") as current:
            if current.read() == content:
                del contents[file]
    return contents


def rendered(config: Config, sections: dict[str, dict[str, Any]], gateway_file: str) -> dict[str, bytes]:
    return {
        published_file(
            gateway_file, name
        ): f"{_HEADER}{json.dumps(_handed_over(config, name, body), indent=2)}\n".encode()
        for name, body in sections.items()
    }


def _handed_over(config: Config, name: str, section: dict[str, Any]) -> dict[str, Any]:
    """The gateway's pruning kills running commands, so it is turned off wherever clawherd enforces the limits."""
    settings = config.settings(None if name == DEFAULTS else name.removeprefix("agent-"))
    defaults_are_ours = config.default_sandbox.backend.kind == "container"
    if settings.backend.kind != "container":
        inherits_zeros = defaults_are_ours and name != DEFAULTS
        limits = {"idleHours": settings.idle_hours, "maxAgeDays": settings.max_age_days}
        return section | {"prune": limits} if inherits_zeros else section
    if name != DEFAULTS and defaults_are_ours and "prune" not in section:
        return section
    return section | {"prune": {"idleHours": 0, "maxAgeDays": 0}}
