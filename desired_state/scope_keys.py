"""What a container's scope key says when no active session leads to it.

Not being derivable does not make a container an orphan: direct messages, cron runs and incognito chats all get
sandboxes under keys that no store holds.
"""

from typing import Literal, NamedTuple, Protocol

from desired_state import naming, session_keys
from desired_state.config import AgentConfig, Config
from desired_state.errors import Refusal
from desired_state.gateway import Disk
from desired_state.identity import MAIN_SESSION, Identity, agent_of, identify, sandbox_rule
from desired_state.sessions import Session


class Stores(Protocol):
    def has_store(self, agent: str | None) -> bool: ...

    def has_sessions(self, agent: str | None) -> bool: ...

    def get(self, agent: str | None, key: str) -> Session | None: ...


class Unreached(NamedTuple):
    kind: Literal["gone", "underivable"]
    reason: str
    message: str


def agent_in(config: Config, scope_key: str) -> str | None:
    """The agent whose sandbox this is; None for one that several may share."""
    pieces = [piece for piece in naming.base_of(scope_key).lower().split(":") if piece]
    if pieces[:1] == ["agent"] and len(pieces) > 1:
        return session_keys.normalise_agent_id(pieces[1])
    return None if scope_key == naming.SHARED else config.roster.owner


def trace(config: Config, scope_key: str, stores: Stores, disk: Disk) -> Identity | Unreached:
    """The sandbox that a run with this scope key would use today, or why there is none."""
    agent_id, base = agent_in(config, scope_key), naming.base_of(scope_key)
    if (base != scope_key) != (config.release.naming == "digest") and scope_key != naming.SHARED:
        return Unreached("gone", "NamingChanged", "another gateway release named it")
    if agent_id and not config.admits(agent_id):
        return Unreached("gone", "AgentGone", f"the config no longer has the agent {agent_id}")
    if config.release.isolation_subjects and base.startswith(f"agent:{agent_id}:required-session:"):
        return _underivable("it belongs to a run with attachments, a worktree, selected skills or a guest")
    if config.release.isolation_subjects and base.startswith(f"agent:{agent_id}:principal:"):
        return _session_gone(stores, agent_id)

    scope = "shared" if base == naming.SHARED else "agent" if base == f"agent:{agent_id}" else "session"
    agents = [config.agent(agent_id)] if agent_id else config.agents()
    agents = [agent for agent in agents if agent.sandbox.mode != "off"]
    if not agents:
        return Unreached("gone", "ModeOff", "sandboxing is off")
    agents = [agent for agent in agents if agent.sandbox.scope == scope]
    if not agents:
        return Unreached("gone", "ScopeChanged", f"the scope is no longer {scope}")
    if scope == "session":
        return _trace_session(config, agents[0], scope_key, stores, disk)

    for agent in agents:
        main = stores.get(agent.id, session_keys.main_key(agent.id, config.global_scope))
        if main and not (config.release.opt_outs and main.traits.opted_out) and config.release.direct_message_keys:
            return _direct_message(config, agent, f"agent:{agent.id}:chat:default:direct:peer", scope_key, disk)
    if stores.has_sessions(agent_id):
        return _underivable("no stored session leads to it, but a cron run or an incognito chat may")
    return _session_gone(stores, agent_id)


def _trace_session(
    config: Config, agent: AgentConfig, scope_key: str, stores: Stores, disk: Disk
) -> Identity | Unreached:
    key = naming.base_of(scope_key)
    if stored := stores.get(agent.id, key):
        if stored.traits.run_time_sandbox:
            return _underivable("its session has a worktree or selected skills")
        if sandbox_rule(config, agent, stored) is MAIN_SESSION:
            return Unreached("gone", "ModeOff", "its session is no longer sandboxed")
        if (identity := identify(config, agent, stored, disk)).scope_key == scope_key:
            return identity
        if not session_keys.is_unstored(key):
            return Unreached("gone", "Renamed", "its session now uses a sandbox of another name")
    if session_keys.is_unstored(key):
        return _underivable("it belongs to a cron run, an incognito chat or another run that no store lists")
    stores_these_keys = config.document.get("session", {}).get("dmScope") == "per-account-channel-peer"
    if config.release.direct_message_keys and session_keys.is_direct_message(key) and not stores_these_keys:
        return _direct_message(config, agent, key, scope_key, disk)
    return _session_gone(stores, agent.id)


def _direct_message(config: Config, agent: AgentConfig, key: str, scope_key: str, disk: Disk) -> Identity | Unreached:
    session = Session(key, agent.id)
    try:
        identity = identify(config, agent_of(config, session), session, disk)
    except Refusal as refusal:
        return _underivable(str(refusal))
    return identity if identity.scope_key == scope_key else _underivable("it was made for another workspace")


def _session_gone(stores: Stores, agent_id: str | None) -> Unreached:
    if stores.has_store(agent_id):
        return Unreached("gone", "SessionGone", "no session leads to it any more")
    return _underivable("its agent has no session store to tell whether it is needed")


def _underivable(message: str) -> Unreached:
    return Unreached("underivable", "NotDerivable", message)
