"""The sessions that lead to one sandbox. Under the default scope that is all of an agent's, and few of them matter."""

from collections.abc import Iterable
from typing import NamedTuple

from desired_state.identity import Identity
from desired_state.sessions import Session


class Member(NamedTuple):
    session: Session
    identity: Identity
    needs: bool  # false where the session can reach the sandbox, but is no reason to build it
    keep_warm: bool = False


def ranked(members: Iterable[Member]) -> list[Member]:
    return sorted(members, key=lambda member: (member.needs, member.session.updated_at), reverse=True)


class Crowd:
    """Keeps track of the members that can sway a decision, so that its cost does not grow with the rest."""

    __slots__ = ("_candidates", "_deciding", "members")

    def __init__(self, first: Member) -> None:
        self.members = {first: None}  # a set that keeps its order, which settles ties
        self._candidates: dict[Member, None] | None = None  # at least the deciding ones; None for all
        self._deciding: list[Member] | None = None

    def replace(self, old: Member | None, new: Member | None, now: float) -> None:
        self._deciding = None
        if old:
            del self.members[old]
            if self._candidates and old in self._candidates:
                del self._candidates[old]
                if not (new and _stands_in_for(new, old, now)):
                    self._candidates = None
        if new:
            self.members[new] = None
            if self._candidates is not None:
                self._candidates[new] = None

    def deciding(self, now: float) -> list[Member]:
        """Ranked: those that run or are kept warm, and for each container wanted, the last to write and to start."""
        if self._deciding is None:
            self._candidates = _deciding(self.members if self._candidates is None else self._candidates, now)
            self._deciding = ranked(self._candidates)
        return self._deciding


def _deciding(members: Iterable[Member], now: float) -> dict[Member, None]:
    kept = []
    last_written: dict[tuple[Identity, bool], Member] = {}
    last_started: dict[tuple[Identity, bool], Member] = {}
    for member in members:
        session, wish = member.session, (member.identity, member.needs)
        dated_ahead = _is_dated_ahead(session, now)
        if dated_ahead or member.keep_warm or session.running:
            kept.append(member)
        if not dated_ahead:
            if session.updated_at > last_written.setdefault(wish, member).session.updated_at:
                last_written[wish] = member
            if session.last_turn and _started_at(session) > _started_at(last_started.setdefault(wish, member).session):
                last_started[wish] = member
    return dict.fromkeys([*kept, *last_written.values(), *last_started.values()])


def _stands_in_for(new: Member, old: Member, now: float) -> bool:
    return (
        (new.identity, new.needs) == (old.identity, old.needs)
        and new.session.updated_at >= old.session.updated_at
        and _started_at(new.session) >= _started_at(old.session)
        and not _is_dated_ahead(new.session, now)
    )


def _is_dated_ahead(session: Session, now: float) -> bool:
    """Such a time is not believed, so it must not hide one that is."""
    return session.updated_at > now or _started_at(session) > now


def _started_at(session: Session) -> float:
    return session.last_turn.started_at if session.last_turn else -1.0
