"""Which sessions lead to which sandbox. Kept up to date one session at a time, so that a change costs the same
in a fleet of any size.
"""

from collections.abc import Iterable
from typing import NamedTuple

from controller.situation import active_until
from desired_state import session_keys
from desired_state.config import Config
from desired_state.errors import Refusal
from desired_state.gateway import Disk
from desired_state.identity import OPTED_OUT, Identity, agent_of, identify, sandbox_rule
from desired_state.sessions import Session

SessionId = tuple[str | None, str]


class Member(NamedTuple):
    session: Session
    identity: Identity
    needs: bool  # false where the session can reach the sandbox, but is no reason to build it
    keep_warm: bool = False


def member_for(config: Config, session: Session, identity: Identity) -> Member:
    traits = session.traits
    opted_out = sandbox_rule(config, config.agent(identity.agent), session) is OPTED_OUT
    used_once = identity.is_private and session_keys.is_unstored(session.key)
    return Member(session, identity, not (opted_out or traits.archived or traits.run_time_sandbox or used_once))


class Demand:
    def __init__(self, config: Config, disk: Disk, sessions: Iterable[Session], now: float) -> None:
        self.members: dict[str, dict[SessionId, Member]] = {}
        self.guests: set[str] = set()
        self.unusable_keep_warm: dict[str, str] = {}
        self._config = config
        self._disk = disk
        self._names: dict[SessionId, str] = {}
        self._warm: dict[SessionId, Session] = {}
        for key in config.herd["keepWarm"]:
            try:
                session = Session(key, agent_of(config, Session(key)).id)
            except Refusal as refusal:
                self.unusable_keep_warm[key] = str(refusal)
            else:
                self._warm[session.agent, key] = session
        for session in [*self._warm.values(), *sessions]:
            self.update(session, session, now)

    def name_of(self, session: Session) -> str | None:
        return self._names.get((session.agent, session.key))

    def update(self, old: Session | None, new: Session | None, now: float) -> list[str]:
        """Returns the names of the sandboxes that this touches."""
        changed = new or old
        assert changed
        session_id, touched = (changed.agent, changed.key), []
        if name := self._names.pop(session_id, None):
            touched.append(name)
            del self.members[name][session_id]
            if not self.members[name]:
                del self.members[name]
                self.guests.discard(name)
        session = new or self._warm.get(session_id)
        if session and (member := self._member(session, session_id in self._warm, now)):
            name = self._names[session_id] = member.identity.name
            self.members.setdefault(name, {})[session_id] = member
            if member.identity.guest:
                self.guests.add(name)
            touched.append(name)
        return touched

    def _member(self, session: Session, warm: bool, now: float) -> Member | None:
        try:
            agent = agent_of(self._config, session)
        except Refusal:
            return None
        rule = sandbox_rule(self._config, agent, session)
        if not rule.sandboxed and rule is not OPTED_OUT:
            return None
        # Most stored sessions are long idle. Where the key is in the container's label, it finds them if need be.
        idle = now > active_until(session.updated_at, agent.sandbox.idle_hours) and not (warm or session.running)
        if idle and agent.sandbox.scope == "session" and not session.traits.required:
            return None
        member = member_for(self._config, session, identify(self._config, agent, session, self._disk))
        return member._replace(keep_warm=rule.sandboxed) if warm else member
