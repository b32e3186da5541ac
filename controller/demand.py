"""Which sessions lead to which sandbox. Kept up to date one session at a time, so that a change costs the same
in a fleet of any size.
"""

from collections import defaultdict
from collections.abc import Iterable, KeysView
from itertools import chain

from controller.crowd import Crowd, Member, ranked
from controller.situation import active_until
from desired_state import session_keys
from desired_state.config import Config
from desired_state.errors import Refusal
from desired_state.gateway import Disk
from desired_state.identity import OPTED_OUT, Identity, Rule, agent_of, identify, routing, sandbox_rule
from desired_state.sessions import Session


def member_for(session: Session, identity: Identity, rule: Rule, *, keep_warm: bool = False) -> Member:
    traits = session.traits
    used_once = identity.is_private and session_keys.is_unstored(session.key)
    needs = not (rule is OPTED_OUT or traits.archived or traits.run_time_sandbox or used_once)
    return Member(session, identity, needs, keep_warm and rule.sandboxed)


def _basis(config: Config) -> object:
    idle_hours = {agent: config.settings(agent).idle_hours for agent in (None, *config.roster.members)}
    return routing(config), idle_hours, config.herd["keepWarm"], config.document.get("session", {}).get("store")


class Demand:
    def __init__(self, config: Config, disk: Disk, sessions: Iterable[Session], now: float) -> None:
        self.guests: set[str] = set()
        self.unusable_keep_warm: dict[str, str] = {}
        self._config = config
        self._disk = disk
        self._basis = _basis(config)
        self._by_name: dict[str, Member | Crowd] = {}  # a crowd of one would double what a sandbox costs
        self._by_session: defaultdict[str | None, dict[str, Member]] = defaultdict(dict)  # by agent, then key
        self._warm: dict[tuple[str | None, str], Session] = {}
        for key in config.herd["keepWarm"]:
            try:
                session = Session(key, agent_of(config, Session(key)).id)
            except Refusal as refusal:
                self.unusable_keep_warm[key] = str(refusal)
            else:
                self._warm[session.agent, key] = session
        for session in chain(self._warm.values(), sessions):
            self.update(session, session, now)

    @property
    def names(self) -> KeysView[str]:
        return self._by_name.keys()

    def carry_over(self, config: Config, disk: Disk) -> bool:
        """Takes on a config under which every session leads where it did. False, and unchanged, for any other."""
        if _basis(config) != self._basis:
            return False
        self._config, self._disk = config, disk
        return True

    def members(self) -> Iterable[Member]:
        return (member for of_agent in self._by_session.values() for member in of_agent.values())

    def everyone(self, name: str) -> list[Member]:
        """Ranked."""
        held = self._by_name.get(name)
        return ranked(held.members) if isinstance(held, Crowd) else [held] if held else []

    def deciding(self, name: str, now: float) -> list[Member]:
        """Ranked, and without the sessions that can change nothing."""
        held = self._by_name.get(name)
        return held.deciding(now) if isinstance(held, Crowd) else [held] if held else []

    def update(self, old: Session | None, new: Session | None, now: float) -> list[str]:
        """Returns the names of the sandboxes that this touches."""
        changed = new or old
        assert changed
        of_agent, warm = self._by_session[changed.agent], self._warm.get((changed.agent, changed.key))
        session = new or warm
        before = of_agent.pop(changed.key, None)
        after = self._member(session, warm is not None, now) if session else None
        if after:
            of_agent[changed.key] = after
        if before and after and before.identity.name == after.identity.name:
            return [self._replace(after.identity.name, before, after, now)]
        touched = [self._replace(before.identity.name, before, None, now)] if before else []
        return [*touched, self._replace(after.identity.name, None, after, now)] if after else touched

    def _replace(self, name: str, old: Member | None, new: Member | None, now: float) -> str:
        held = self._by_name.get(name)
        if isinstance(held, Member) and old is None:
            held = self._by_name[name] = Crowd(held)
        if isinstance(held, Crowd):
            held.replace(old, new, now)
        elif new:
            self._by_name[name] = new
        if new is None and not (isinstance(held, Crowd) and held.members):
            del self._by_name[name]
            self.guests.discard(name)
        elif new and new.identity.guest:
            self.guests.add(name)
        return name

    def _member(self, session: Session, warm: bool, now: float) -> Member | None:
        try:
            agent = agent_of(self._config, session)
        except Refusal:
            return None
        # Most stored sessions are long idle. Where the key is in the container's label, it finds them if need be.
        findable = agent.sandbox.scope == "session" and not (warm or session.running or session.traits.required)
        if findable and now > active_until(session.updated_at, agent.sandbox.idle_hours):
            return None
        rule = sandbox_rule(self._config, agent, session)
        if not rule.sandboxed and rule is not OPTED_OUT:
            return None
        return member_for(session, identify(self._config, agent, session, self._disk), rule, keep_warm=warm)
