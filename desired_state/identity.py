"""Whether a session is sandboxed, and in which sandbox. Cheap enough to ask of every stored session.

`record.derive` turns the answer into mounts and a hash, for the sandboxes that need them.
"""

from typing import NamedTuple

from desired_state import naming, paths, session_keys
from desired_state.config import AgentConfig, Config
from desired_state.errors import Refusal
from desired_state.gateway import Disk
from desired_state.javascript import trim
from desired_state.merging import SandboxSettings
from desired_state.schema import Access, Scope
from desired_state.sessions import NO_TRAITS, Session, Traits


class Rule(NamedTuple):
    sandboxed: bool
    text: str


REQUIRED = Rule(True, "the session's creator has a role that requires a sandbox")
OPTED_OUT = Rule(False, "an administrator turned the sandbox off for this chat")
MODE_OFF = Rule(False, "mode is off")
MODE_ALL = Rule(True, "mode is all")
MAIN_SESSION = Rule(False, "mode is non-main, and this is the main session")
NOT_MAIN = Rule(True, "mode is non-main, and this is not the main session")


class Identity(NamedTuple):
    name: str
    scope_key: str
    agent: str
    workspace: str  # the agent workspace of this run
    scope: Scope
    access: Access
    guest: bool = False
    attachments: str | None = None

    @property
    def is_private(self) -> bool:
        """Whether only the sessions known to lead here can use it."""
        return self.scope == "session" or self.guest or self.attachments is not None


def agent_of(config: Config, session: Session) -> AgentConfig:
    agent_id = session_keys.agent_in_key(trim(session.key), config.release) or session.agent or config.roster.owner
    if agent_id is None:
        raise Refusal("agent-required", f"{session.key} names no agent, and none is the default; give --agent")
    if not config.admits(agent_id):
        raise Refusal("unknown-agent", f"the config has no agent {agent_id}")
    return config.agent(agent_id)


def sandbox_rule(config: Config, agent: AgentConfig, session: Session) -> Rule:
    traits = _isolation_traits(config, agent, session)
    if traits.required:
        return REQUIRED
    if agent.sandbox.mode == "off":
        return MODE_OFF
    if agent.sandbox.mode == "non-main" and session_keys.is_main(trim(session.key), agent.id, config.global_scope):
        return MAIN_SESSION
    if traits.opted_out and config.release.opt_outs:
        return OPTED_OUT
    return MODE_ALL if agent.sandbox.mode == "all" else NOT_MAIN


def identify(config: Config, agent: AgentConfig, session: Session, disk: Disk) -> Identity:
    """The sandbox that this session uses if it is sandboxed."""
    release, settings, key = config.release, agent.sandbox, trim(session.key)
    workspace = _spawned_workspace(config, session.traits) or agent.workspace
    guest = _isolation_traits(config, agent, session).required
    scope: Scope = "agent" if guest else settings.scope
    access: Access = "ro" if guest and settings.access == "rw" else settings.access

    attachments = _attachments(config, agent, key, disk)
    if guest and session.traits.profile and not attachments:
        base = f"agent:{agent.id}:principal:{naming.digest(trim(session.traits.profile))}"
    elif guest or attachments:
        base = f"agent:{agent.id}:required-session:{naming.digest(key)}"
    elif scope == "shared":
        base = naming.SHARED
    elif scope == "session":
        base = key
    elif release.naming == "readable":
        base = f"agent:{session_keys.agent_in_key(key, release) or 'main'}"
    else:
        base = f"agent:{agent.id}"

    is_common = not (guest or attachments) and scope != "session" and workspace == agent.workspace
    if is_common and base in agent.identities:
        return agent.identities[base]
    is_shared = scope == "shared" and not attachments
    scope_key = base if is_shared else naming.scope_key(base, workspace, release)
    name = sandbox_name(config, agent, scope_key, scope == "shared")
    identity = Identity(name, scope_key, agent.id, workspace, scope, access, guest, attachments)
    return agent.identities.setdefault(base, identity) if is_common else identity


def routing(config: Config) -> object:
    """All that `agent_of`, `sandbox_rule` and `identify` read from a config. Most edits leave it as it was."""

    def rules(settings: SandboxSettings) -> object:
        return settings.mode, settings.scope, settings.access, _prefix(settings)

    listed = {agent.id: (agent.workspace, rules(agent.sandbox)) for agent in config.agents()}
    unlisted = config.defaults.get("workspace"), rules(config.default_sandbox)
    roster = config.roster.owner, set(config.roster.members)
    return config.gateway, config.release, config.global_scope, roster, listed, unlisted


def sandbox_name(config: Config, agent: AgentConfig, scope_key: str, shared: bool, *, browser: bool = False) -> str:
    prefix = agent.sandbox.browser["containerPrefix"] if browser else _prefix(agent.sandbox)
    return naming.container_name(prefix, scope_key, shared, config.release)


def _prefix(settings: SandboxSettings) -> str:
    return settings.docker["containerPrefix"] + settings.backend.name_prefix


def _isolation_traits(config: Config, agent: AgentConfig, session: Session) -> Traits:
    """The gateway does not read the entry of a key that only stands for `global`."""
    is_alias = config.stands_for_global(agent.id, trim(session.key))
    return session.traits if config.release.isolation_subjects and not is_alias else NO_TRAITS


def _spawned_workspace(config: Config, traits: Traits) -> str | None:
    if traits.spawned:
        folder = traits.spawned_workspace if config.release.spawned_workspaces else None
    else:
        folder = traits.spawned_cwd if config.release.spawned_cwd else None
    return config.gateway.expand(folder) if folder and trim(folder) else None


def _attachments(config: Config, agent: AgentConfig, key: str, disk: Disk) -> str | None:
    root = f"{config.gateway.state_dir}/attachments/subagents"
    if not config.release.isolation_subjects or not disk.is_dir(root) or not disk.is_dir(f"{root}/{agent.id}"):
        return None
    folder = paths.join(root, agent.id, naming.digest(key))
    return folder if disk.is_dir(folder) else None
