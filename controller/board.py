"""The gist of the latest decision about every sandbox, and when each is next due. Metrics read it without a lock."""

import heapq
import logging
import time
from typing import NamedTuple

from controller.assessor import Assessment
from controller.decision import Decision, Phase

_log = logging.getLogger(__name__)
_UNCONVERGED = (Phase.PENDING, Phase.REBUILD_PENDING, Phase.STALE, Phase.FAILED)


class Entry(NamedTuple):
    phase: Phase
    reason: str
    watches_processes: bool
    kind: str  # "sandbox", "browser", or the name of a backend that is not local
    since: float  # in this phase
    diverged_at: float | None
    warnings: tuple[str, ...]


def kind_of(assessment: Assessment) -> str:
    desired = assessment.desired
    remote = desired.unmanaged and desired.unmanaged.reason in ("RemoteBackend", "RemoteStale", "UnknownBackend")
    return "browser" if desired.browser else desired.backend if remote else "sandbox"


class Board:
    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self.settling: set[str] = set()
        self._timers: list[tuple[float, str]] = []
        self._due: dict[str, float] = {}

    def post(self, name: str, assessment: Assessment) -> float | None:
        """Returns how long the sandbox took to converge, if it just has."""
        decision, before, now = assessment.decision, self.entries.get(name), time.time()
        (self.settling.add if decision and decision.settling else self.settling.discard)(name)
        diverged = decision and decision.phase in _UNCONVERGED and decision.reason != "LimitReached"
        diverged_at = before.diverged_at if before else None
        if decision is None:
            self.entries.pop(name, None)
        else:
            since = before.since if before and before.phase is decision.phase else now
            entry = Entry(
                decision.phase,
                decision.reason,
                decision.watches_processes,
                kind_of(assessment),
                since,
                (diverged_at or now) if diverged else None,
                assessment.desired.warnings,
            )
            self.entries[name] = entry
            self._announce(name, before, decision, entry.warnings)
            if decision.review_at and decision.review_at < self._due.get(name, float("inf")):
                self._due[name] = decision.review_at
                heapq.heappush(self._timers, (decision.review_at, name))
        converged = decision is None or decision.phase is Phase.READY
        return now - diverged_at if diverged_at and converged else None

    def take_due(self) -> list[str]:
        names, now = [], time.time()
        while self._timers and self._timers[0][0] <= now:
            at, name = heapq.heappop(self._timers)
            if self._due.get(name) == at:
                del self._due[name]
                names.append(name)
        return names

    def next_due(self) -> float:
        return self._timers[0][0] if self._timers else float("inf")

    def tidy(self) -> None:
        """Drops the timers that earlier ones overtook."""
        self._due = {name: at for name, at in self._due.items() if name in self.entries}
        self._timers = sorted((at, name) for name, at in self._due.items())

    def _announce(self, name: str, before: Entry | None, decision: Decision, warnings: tuple[str, ...]) -> None:
        """Actions are logged by the executor. This is for what is decided and not done."""
        fields = {"fields": {"sandbox": name, "phase": decision.phase, "reason": decision.reason}}
        for warning in warnings:
            if not before or warning not in before.warnings:
                _log.warning("%s: %s", name, warning, extra=fields)
        if before and (before.phase, before.reason) == (decision.phase, decision.reason):
            return
        if decision.phase in (Phase.REBUILD_PENDING, Phase.STALE) and decision.waiting_for and not decision.settling:
            _log.info(
                "keeping %s (%s): %s; waiting for %s",
                name,
                decision.reason,
                decision.message,
                decision.waiting_for,
                extra=fields,
            )
        elif decision.reason == "NameTaken" or (
            decision.phase is Phase.FAILED and not (decision.waiting_for or decision.action)
        ):
            _log.error("cannot build %s (%s): %s", name, decision.reason, decision.message, extra=fields)
