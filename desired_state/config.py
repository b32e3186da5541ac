"""A config that the gateway would load, ready to be asked about any agent."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from desired_state import paths, security
from desired_state.errors import InvalidConfig, KeyPath, dotted
from desired_state.gateway import Gateway
from desired_state.javascript import trim
from desired_state.merging import SandboxSettings, merge
from desired_state.releases import Release
from desired_state.roster import read_roster
from desired_state.schema import Agent, Herd
from desired_state.substitution import Substitution, with_env_block
from desired_state.validation import validate

if TYPE_CHECKING:
    from desired_state.identity import Identity

_HERD: Herd = {
    "keepWarm": [],
    "maxSandboxes": 200,
    "hotWindow": 300.0,
    "leftoverProcessLimit": None,
    "pullImages": False,
    "pullTimeout": 600.0,
    "setupTimeout": 600.0,
    "resyncInterval": 30.0,
}
_LONGEST_TURN = 48 * 3600  # the gateway's default for `timeoutSeconds`


@dataclass(frozen=True, slots=True)
class AgentConfig:
    id: str
    entry: Agent
    workspace: str
    sandbox: SandboxSettings
    # Under scope agent or shared, thousands of sessions lead to one sandbox: `identify` works it out once.
    identities: dict[str, "Identity"] = field(default_factory=dict, repr=False, compare=False)


class Config:
    """Raises `InvalidConfig` for a tree that the gateway would refuse. Includes are already resolved."""

    def __init__(self, tree: dict[str, Any], gateway: Gateway, release: Release) -> None:
        self.gateway = gateway
        self.release = release
        self._env = with_env_block(gateway.env, tree.get("env"), release)
        substitution = Substitution(self._env, release.unset_variable_is_error)
        self.document, self._novel_keys = validate(substitution.apply(tree), release)
        self.substituted = substitution.used
        self.herd = _HERD | self.document.get("clawherd", {})
        self.defaults = self.document.get("agents", {}).get("defaults", {})
        self.roster = read_roster(self.document.get("agents", {}), release)
        self.default_sandbox = merge(self.defaults.get("sandbox", {}), {}, gateway)
        self.global_scope = self.document.get("session", {}).get("scope") == "global"
        self.longest_turn = max(_LONGEST_TURN, self.defaults.get("timeoutSeconds", 0))
        self._agents: dict[str, AgentConfig] = {}
        for agent in self.agents():
            self._check_env(agent)

    def agent(self, agent_id: str) -> AgentConfig:
        if agent_id not in self._agents:
            member = self.roster.members.get(agent_id)
            entry: Agent = member.entry if member else {}
            own = entry.get("sandbox")
            sandbox = merge(self.defaults.get("sandbox", {}), own, self.gateway) if own else self.default_sandbox
            self._agents[agent_id] = AgentConfig(agent_id, entry, self._workspace(agent_id, entry), sandbox)
        return self._agents[agent_id]

    def agents(self) -> list[AgentConfig]:
        return [self.agent(agent_id) for agent_id in self.roster.members or ["main"]]

    def settings(self, agent_id: str | None) -> SandboxSettings:
        return self.agent(agent_id).sandbox if agent_id else self.default_sandbox

    def admits(self, agent_id: str) -> bool:
        """Whether the gateway runs turns for this agent. Older releases give an unlisted one the defaults."""
        return agent_id in self.roster.members or self.release.roster == "list"

    def stands_for_global(self, agent_id: str, key: str) -> bool:
        return self.global_scope and self.release.resolves_main_aliases and key == f"agent:{agent_id}:main"

    def novel_key(self, agent_id: str | None) -> str | None:
        """A sandbox key of an unknown release that applies to this agent, and whose effect we cannot know."""
        member = self.roster.members.get(agent_id or "")
        holders: list[KeyPath] = [("agents", "defaults"), *([member.path] if member else [])]
        return next((dotted(key) for key in self._novel_keys for h in holders if key[: len(h)] == h), None)

    @property
    def reloads(self) -> bool:
        return self.document.get("gateway", {}).get("reload", {}).get("mode") != "off"

    def _workspace(self, agent_id: str, entry: Agent) -> str:
        gateway, release = self.gateway, self.release
        if own := trim(entry.get("workspace", "")):
            return gateway.expand(own)
        common = trim(self.defaults.get("workspace", ""))
        if agent_id != self.roster.owner:
            if common and release.workspaces_nest:
                return paths.join(gateway.expand(common), agent_id)
            return paths.join(gateway.state_dir, f"workspace-{agent_id}")
        if common:
            return gateway.expand(common)
        if release.workspace_variable and (stated := trim(self._env.get("OPENCLAW_WORKSPACE_DIR", ""))):
            return paths.expand(stated, "~", gateway.cwd)  # here the gateway leaves a tilde as it is
        profile = gateway.variable("OPENCLAW_PROFILE")
        suffix = f"-{profile}" if profile.lower() not in ("", "default") else ""
        if not release.default_workspace_follows_state:
            return paths.join(gateway.home, f".openclaw/workspace{suffix}")
        if gateway.variable("OPENCLAW_STATE_DIR"):
            return paths.join(gateway.state_dir, "workspace")
        return paths.join(gateway.home, f".openclaw{suffix}/workspace")

    def _check_env(self, agent: AgentConfig) -> None:
        if not self.release.env_file or agent.sandbox.backend.kind != "container":
            return
        if fault := security.env_file_fault(agent.sandbox.docker["env"]):
            name, cause = fault
            is_own = name in agent.entry.get("sandbox", {}).get("docker", {}).get("env", {})
            holder = self.roster.members[agent.id].path if is_own else ("agents", "defaults")
            raise InvalidConfig((*holder, "sandbox", "docker", "env", name), cause)
