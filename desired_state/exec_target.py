"""Where the gateway runs a command: in the sandbox, on its own host or on a node."""

from typing import NamedTuple

from desired_state.config import AgentConfig, Config
from desired_state.javascript import trim
from desired_state.releases import Release

_HOSTS = ("auto", "sandbox", "gateway", "node")
REFUSALS = {
    "elevated-unavailable": "elevation is not available to this session",
    "invalid-host": "that is not a host; use auto, sandbox, gateway or node",
    "host-not-allowed": "tools.exec.host, or a required sandbox, does not allow that host",
    "no-sandbox": "tools.exec.host is sandbox, and the session has none",
}


class Elevation(NamedTuple):
    enabled: bool = False
    allowed: bool = False
    default_level: str = "off"


class Target(NamedTuple):
    host: str | None = None
    refused: str | None = None


def configured_host(config: Config, agent: AgentConfig) -> str | None:
    levels = (agent.entry.get("tools", {}), config.document.get("tools", {}))
    return next((tools["exec"]["host"] for tools in levels if "host" in tools.get("exec", {})), None)


def elevation(config: Config, agent: AgentConfig) -> Elevation:
    """For a sender whom `tools.elevated.allowFrom` lists."""
    common, own = config.document.get("tools", {}).get("elevated", {}), agent.entry.get("tools", {}).get("elevated", {})
    enabled = common.get("enabled", True) and own.get("enabled", True)
    return Elevation(enabled, any(common.get("allowFrom", {}).values()), config.defaults.get("elevatedDefault", "on"))


def exec_target(
    release: Release,
    *,
    sandboxed: bool,
    required: bool = False,
    configured: str | None = None,
    requested: str | None = None,
    elevation: Elevation,
    elevate: bool | None = None,
) -> Target:
    """`requested` and `elevate` are what the tool call itself asks for."""
    available = elevation.enabled and elevation.allowed and not required
    if elevate and not available:
        return Target(refused="elevated-unavailable")
    if elevate is None:
        elevate = available and elevation.default_level in ("on", "ask", "full")
    requested = trim(requested or "").lower() or None
    if release.exec_rules == "no-auto" and requested not in _HOSTS[1:]:
        requested = None
    if requested and requested not in _HOSTS:
        return Target(refused="invalid-host")
    if release.exec_rules == "no-auto":
        if elevate:
            return Target("gateway")
        if not (configured or requested or sandboxed):
            return Target("gateway")
        configured = configured or "sandbox"
    elif release.exec_rules == "auto-means-unset" and requested == "auto":
        requested = None

    configured = "auto" if required else configured or "auto"
    leaves_sandbox = sandboxed and requested in ("gateway", "node")
    if requested not in (None, configured) and (configured != "auto" or leaves_sandbox):
        return Target(refused="host-not-allowed")
    host = requested or configured
    if elevate and host != "node":
        host = "gateway"
    if host == "auto":
        host = "sandbox" if sandboxed else "gateway"
    return Target(refused="no-sandbox") if host == "sandbox" and not sandboxed else Target(host)


def escape_route(config: Config, agent: AgentConfig) -> str | None:
    """Why this agent's commands run outside the sandbox that it is given."""
    if agent.entry.get("runtime", {}).get("type") == "acp":
        return "its runtime is acp, which runs on the gateway's host"
    host = configured_host(config, agent)
    return f"tools.exec.host is {host}" if host in ("gateway", "node") else None
