"""One agent's sandbox settings: its own section over the defaults, over the gateway's built-in values."""

import re
from dataclasses import dataclass, field
from typing import Any, cast

from desired_state import paths
from desired_state.backends import Backend, backend_named
from desired_state.gateway import Gateway, Owner
from desired_state.javascript import Serialised, trim
from desired_state.schema import Access, Browser, Docker, Mode, Sandbox, Scope

_DOCKER: Docker = {
    "image": "openclaw-sandbox:bookworm-slim",
    "containerPrefix": "openclaw-sbx-",
    "workdir": "/workspace",
    "readOnlyRoot": True,
    "tmpfs": ["/tmp", "/var/tmp", "/run"],
    "network": "none",
    "capDrop": ["ALL"],
    "env": {"LANG": "C.UTF-8"},
}
_BROWSER: Browser = {
    "enabled": False,
    "image": "openclaw-sandbox-browser:bookworm-slim",
    "containerPrefix": "openclaw-sbx-browser-",
    "network": "openclaw-sandbox-browser",
    "cdpPort": 9222,
    "vncPort": 5900,
    "noVncPort": 6080,
    "headless": False,
    "noVncEnabled": True,
    "enableNoVnc": True,
    "autoStartTimeoutMs": 12000,
}
_PATH_KEY = re.compile(r"(dir|paths?|file|root|workspace)$", re.IGNORECASE)


@dataclass(frozen=True, slots=True, eq=False)
class SandboxSettings:
    mode: Mode
    scope: Scope
    access: Access
    backend: Backend
    workspace_root: str
    idle_hours: int
    max_age_days: int
    docker: Docker = field(repr=False)
    docker_as_written: Docker = field(repr=False)
    browser: Browser
    tmpfs_configured: bool
    # Thousands of sandboxes can share these settings, and the docker block is most of each one's hash.
    serialised_docker: dict[Owner | None, Serialised] = field(default_factory=dict, repr=False)


def merge(defaults: Sandbox, own: Sandbox, gateway: Gateway) -> SandboxSettings:
    top: Sandbox = defaults | own
    scope = top.get("scope") or _legacy_scope(top.get("perSession"))
    if scope == "shared":
        own = {}
    base, over = defaults.get("docker", {}), own.get("docker", {})
    docker = _merge_docker(base, over)
    browser_base, browser_over = defaults.get("browser", {}), own.get("browser", {})
    browser = _BROWSER | browser_base | browser_over
    if "binds" in browser:
        browser["binds"] = browser_base.get("binds", []) + browser_over.get("binds", [])
    prune = defaults.get("prune", {}) | own.get("prune", {})
    normalised = _normalise(docker, gateway)
    return SandboxSettings(
        mode=top.get("mode", "off"),
        scope=scope,
        access=top.get("workspaceAccess", "none"),
        backend=backend_named(trim(top.get("backend", "")).lower() or "docker"),
        workspace_root=gateway.expand(top.get("workspaceRoot", paths.join(gateway.state_dir, "sandboxes"))),
        idle_hours=prune.get("idleHours", 24),
        max_age_days=prune.get("maxAgeDays", 7),
        docker=docker if normalised == docker else normalised,
        docker_as_written=docker,
        browser=browser if browser != _BROWSER else _BROWSER,
        tmpfs_configured="tmpfs" in base or "tmpfs" in over,
    )


def _legacy_scope(per_session: bool | None) -> Scope:
    return "agent" if per_session is None else "session" if per_session else "shared"


def _merge_docker(base: Docker, over: Docker) -> Docker:
    docker = _DOCKER | base | over
    if "env" in over:
        docker["env"] = base.get("env", _DOCKER["env"]) | over["env"]
    if "ulimits" in over:
        docker["ulimits"] = base.get("ulimits", {}) | over["ulimits"]
    docker["binds"] = base.get("binds", []) + over.get("binds", [])
    if not docker["binds"]:
        del docker["binds"]
    if gpus := trim(docker.pop("gpus", "")):
        docker["gpus"] = gpus
    return docker


def _normalise(docker: Docker, gateway: Gateway) -> Docker:
    def expanded(section: dict[str, Any]) -> dict[str, Any]:
        return {
            key: gateway.expand(value)
            if isinstance(value, str) and paths.starts_with_tilde(trim(value)) and _PATH_KEY.search(key)
            else value
            for key, value in section.items()
        }

    result = cast(Docker, expanded(dict(docker)))
    result["env"] = expanded(docker["env"])
    if isinstance(lines := docker.get("setupCommand"), list):
        result["setupCommand"] = "\n".join(lines)
    return result
