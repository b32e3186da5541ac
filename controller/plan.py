"""The one decision function. Every command, log line and metric shows its output, and none has rules of its own.

It is pure, and level-triggered: it is never told what changed. Where it has not been shown a container's processes
it assumes none; the executor looks, and asks again, before it acts.
"""

from dataclasses import dataclass
from typing import NamedTuple

from controller.decision import Action, Decision, Phase, Verb
from controller.drift import Drift, drift_of, expires_at, matching_record
from controller.situation import Cause, Desired, Observed, Ownership
from observers.facts import Container

_NEVER = float("inf")
# Nothing announces the end of a background process, or of a turn that a dead gateway left behind.
_TURN_POLL_SECONDS = 2.0
_PROCESS_POLL_SECONDS = (1.0, 30.0)


class Wait(NamedTuple):
    what: str
    review_at: float
    until: float | None = None
    settling: bool = False
    processes: bool = False


def plan(desired: Desired, observed: Observed, now: float) -> Decision | None:
    """None if the sandbox neither exists nor should."""
    return _Planner(desired, observed, now).decide()


def attempt_of(desired: Desired, observed: Observed) -> str:
    """What a build would be made from. A failure holds back only the same attempt."""
    record = desired.records[0] if desired.records else None
    return f"{record.config_hash} {observed.images.get(record.docker['image'])}" if record else ""


@dataclass(slots=True)
class _Planner:
    desired: Desired
    observed: Observed
    now: float

    @property
    def wanted(self) -> bool:
        return self.now < self.desired.active_until

    def decide(self) -> Decision | None:
        decision = self._by_the_table()
        observed = self.observed
        if decision is None:
            if not (observed.retired or observed.staged or observed.abandoned):
                return None
            decision = Decision(Phase.STALE, "Draining", "it has lost its name, and goes once it is idle")
        if observed.suspended and decision.phase is not Phase.FOREIGN:
            return Decision(Phase.SUSPENDED, "Suspended", f"{decision.message}; `clawherd resume` lets clawherd act")
        decision = self._after_failure(self._with_clean_up(self._within_what_we_know(decision)))
        changes = [self.desired.active_until, decision.review_at or _NEVER]
        if observed.live:
            changes += [expires_at(self.desired, observed.live), self.desired.idle_at]
        review_at = min((at for at in changes if at > self.now), default=_NEVER)
        return decision._replace(review_at=None if review_at == _NEVER else review_at)

    # The decision table

    def _by_the_table(self) -> Decision | None:
        desired, observed, live = self.desired, self.observed, self.observed.live
        if live and observed.ownership is Ownership.FOREIGN:
            if self.wanted:
                return Decision(Phase.FOREIGN, "NameTaken", "another's container has this name; change containerPrefix")
            return Decision(Phase.FOREIGN, "NotOurs", "nothing proves that it is this gateway's")
        if desired.unmanaged:
            return Decision(Phase.UNMANAGED, *desired.unmanaged) if live or observed.adopted or self.wanted else None
        if live is None:
            return self._absent() if self.wanted and not desired.browser else None
        if live.state == "paused":
            return Decision(Phase.UNMANAGED, "Paused", "it is paused, as the gateway does while it syncs files")
        if observed.ownership is Ownership.UNREGISTERED and not self.wanted:
            return Decision(Phase.FOREIGN, "NotInRegistry", "the gateway's registry does not list it")
        if observed.withdraw:
            return self._delete(live, observed.withdraw, wait_to_cool=False)
        return self._wanted_and_present(live) if self.wanted else self._not_wanted(live)

    def _absent(self) -> Decision:
        desired, observed = self.desired, self.observed
        if observed.withdraw:
            return Decision(Phase.UNMANAGED, *observed.withdraw)
        if observed.retired and not self._finished_build():
            action = Action(
                Verb.RESTORE, "WantedAgain", "it is wanted, and has no other container", observed.retired[0][0]
            )
            return self._act_or_wait(Phase.PENDING, action, self._turn())
        if desired.refusal:
            return Decision(Phase.FAILED, *desired.refusal)
        if not desired.admitted:
            return Decision(Phase.PENDING, "LimitReached", "past maxSandboxes, so the gateway creates it on first use")
        if turn := self._turn():
            return _waiting(Decision(Phase.PENDING, "GatewayProvisions", "it is the gateway's to create"), turn)
        return self._build(Action(Verb.CREATE, "Missing", "it has no container"), Phase.PENDING, self._reload())

    def _wanted_and_present(self, live: Container) -> Decision:
        desired, observed = self.desired, self.observed
        if desired.guest and not live.running and desired.last_used <= (observed.stopped_at or 0):
            return Decision(Phase.UNMANAGED, "GuestStopped", "a guest's sandbox stays stopped until the guest returns")
        if desired.refusal and not (live.running and matching_record(desired, live)):
            return Decision(Phase.FAILED, *desired.refusal)
        drift = drift_of(desired, observed, live, self.now)
        if drift and not drift.flag_only:
            return self._drifted(live, drift)
        if live.state in ("restarting", "removing") or (
            observed.ownership is Ownership.UNREGISTERED and not live.running
        ):
            return Decision(Phase.PENDING, "InTransition", "the gateway or the engine is working on it")
        if not live.running and desired.browser:
            return Decision(Phase.UNMANAGED, "BrowserStopped", "only the gateway starts a browser")
        if not live.running:
            return self._act_or_wait(Phase.PENDING, Action(Verb.START, "Stopped", "it is stopped", live), None)
        if drift:
            message = f"{drift.message}, but its own layer or a volume may hold work"
            return Decision(Phase.REBUILD_PENDING, drift.reason, message, waiting_for="`clawherd recreate`")
        return Decision(Phase.READY, "UpToDate", "it matches the config")

    def _drifted(self, live: Container, drift: Drift) -> Decision:
        cause = Cause(drift.reason, drift.message)
        if self.observed.ownership is Ownership.UNREGISTERED:
            return Decision(Phase.REBUILD_PENDING, *cause, waiting_for="the gateway to register it")
        if self.desired.browser:
            decision = self._delete(live, cause, wait_to_cool=not drift.urgent)
            return decision._replace(phase=Phase.PENDING if decision.action else Phase.REBUILD_PENDING)
        if self.desired.refusal:
            return Decision(Phase.FAILED, *self.desired.refusal)
        warmth, busy = None if drift.urgent else self._warmth(live), self._busy(live)
        if warmth or (busy and not (drift.urgent or busy.settling)):
            wait = busy if busy and not busy.settling else warmth
            return _waiting(Decision(Phase.REBUILD_PENDING, *cause), wait)
        phase = Phase.REBUILD_PENDING if busy and not busy.settling else Phase.PENDING
        return self._build(Action(Verb.REPLACE, *cause, live), phase, busy or self._reload())

    def _not_wanted(self, live: Container) -> Decision:
        desired, unreached = self.desired, self.desired.unreached
        if self.observed.rebuild_requested:
            cause = Cause("RecreateRequested", "an operator asked for a rebuild, which the next turn will do")
            return self._delete(live, cause, wait_to_cool=unreached is not None and unreached.kind == "underivable")
        if unreached and unreached.kind == "gone":
            return self._delete(live, Cause(unreached.reason, unreached.message))
        if unreached and not self.observed.adopted:
            return self._delete(live, Cause("NotWanted", "nothing asks for it any more, and it was never used"))
        if self.now >= desired.idle_at:
            return self._delete(live, Cause("Idle", f"it has been unused for over {desired.idle_hours} hours"))
        if unreached:
            return Decision(Phase.UNMANAGED, unreached.reason, f"{unreached.message}; only the idle limit applies")
        if self.now >= expires_at(desired, live):
            return self._delete(live, Cause("MaxAgeReached", f"it is older than {desired.max_age_days} days"))
        return Decision(Phase.UNMANAGED, "NotNeeded", "no active session needs it; it stays until the idle limit")

    # Actions

    def _finished_build(self) -> Container | None:
        builds = [c for c in self.observed.staged if c.running and self.desired.records]
        return next((c for c in builds if not drift_of(self.desired, self.observed, c, self.now)), None)

    def _build(self, action: Action, phase: Phase, wait: Wait | None) -> Decision:
        """Building starts at once; only taking the name waits."""
        image = self.desired.records[0].docker["image"]
        if self.observed.images.get(image, "not looked up") is None and not self.observed.pulls_images:
            message = f"the engine has no image {image}; build or pull it, or set clawherd.pullImages"
            return Decision(Phase.FAILED, "ImageMissing", message)
        action = action._replace(staged=self._finished_build(), swap=wait is None)
        decision = self._act_or_wait(phase, action, wait)
        return decision if action.staged else decision._replace(action=action)

    def _delete(self, live: Container, cause: Cause, *, wait_to_cool: bool = True) -> Decision:
        warmth, busy = self._warmth(live) if wait_to_cool else None, self._busy(live)
        wait = busy if busy and not busy.settling else warmth or busy or self._reload()
        return self._act_or_wait(Phase.STALE, Action(Verb.DELETE, *cause, live), wait)

    def _act_or_wait(self, phase: Phase, action: Action, wait: Wait | None) -> Decision:
        return _waiting(Decision(phase, action.reason, action.message, None if wait else action), wait)

    # Reasons to wait

    def _turn(self) -> Wait | None:
        if self.observed.turn:
            return Wait(f"a turn of {self.observed.turn}", self.now + _TURN_POLL_SECONDS)
        return self._timer("a turn that may be starting", self.observed.quiet_at)

    def _busy(self, container: Container) -> Wait | None:
        seen, limit = self.observed.processes.get(container.id), self.observed.leftover_limit
        if self.observed.turn or not seen or not seen.started or not container.running or container.is_browser:
            return self._turn()
        until = None if limit is None else max(seen.started) + limit
        if until is not None and seen.seen_at >= until:
            return self._turn()
        age = seen.seen_at - min(seen.started)
        shortest, longest = _PROCESS_POLL_SECONDS
        review_at = min(seen.seen_at + min(max(age / 10, shortest), longest), until or _NEVER)
        what = f"{len(seen.started)} running process{'es' * (len(seen.started) > 1)}"
        return Wait(what, max(review_at, self.now + 0.1), until, processes=True)

    def _warmth(self, live: Container) -> Wait | None:
        used_at = max(self.desired.last_used, self.observed.clock_jumped_at)
        unused = self.observed.ownership is Ownership.BUILT_BY_US and used_at <= live.built_at
        cools_at = used_at + self.observed.hot_window
        return Wait("it to cool", cools_at, cools_at) if live.running and not unused and self.now < cools_at else None

    def _reload(self) -> Wait | None:
        if self.observed.reloaded_at == _NEVER:
            return Wait("the gateway's restart, as its reloading is off", _NEVER)
        return self._timer("the gateway to reload", self.observed.reloaded_at)

    def _timer(self, what: str, until: float) -> Wait | None:
        return Wait(what, until, until, settling=True) if self.now < until else None

    # What overrides the table

    def _within_what_we_know(self, decision: Decision) -> Decision:
        observed = self.observed
        if decision.phase in (Phase.READY, Phase.FOREIGN, Phase.UNMANAGED) or decision.reason == "Draining":
            return decision
        stands_whatever_the_hash = observed.withdraw or (observed.disputed and decision.reason == "Idle")
        if cause := observed.blind or (None if stands_whatever_the_hash else observed.doubt):
            phase = Phase.UNMANAGED if observed.live else Phase.PENDING
            return Decision(phase, *cause)
        return decision

    def _with_clean_up(self, decision: Decision) -> Decision:
        observed = self.observed
        awaits_swap = self.wanted and decision.phase in (Phase.PENDING, Phase.REBUILD_PENDING) and not observed.doubt
        kept = self._finished_build() if awaits_swap and self.desired.admitted else None
        for container in observed.abandoned:
            return decision._replace(action=Action(Verb.DISCARD, "Interrupted", "its build never finished", container))
        if decision.action or observed.blind:
            return decision
        for container in observed.staged:
            if container is not kept:
                return decision._replace(action=Action(Verb.DISCARD, "NotNeeded", "its build is not needed", container))
        for container, drained_at in observed.retired:
            if decision.phase is Phase.PENDING and not (observed.live or observed.doubt):
                break  # it may be the only copy that can serve
            wait = self._busy(container) or self._timer("the old container to drain", drained_at)
            if container.state == "paused":
                continue
            if wait is None:
                return decision._replace(action=Action(Verb.REMOVE, "Drained", "the old container is idle", container))
            decision = _waiting(decision, wait)
        return decision

    def _after_failure(self, decision: Decision) -> Decision:
        failure = self.observed.failure
        if not (failure and decision.action and failure.attempt == attempt_of(self.desired, self.observed)):
            return decision
        failed = Decision(Phase.FAILED, failure.reason, failure.message, decision.action)
        if self.now >= failure.retry_at:
            return failed
        return _waiting(
            failed._replace(action=None), Wait(f"retry {failure.tries}", failure.retry_at, failure.retry_at)
        )


def _waiting(decision: Decision, wait: Wait | None) -> Decision:
    if wait is None:
        return decision
    is_first = decision.waiting_for is None
    return decision._replace(
        waiting_for=wait.what if is_first else decision.waiting_for,
        waiting_until=wait.until if is_first else decision.waiting_until,
        review_at=min(wait.review_at, decision.review_at or _NEVER),
        settling=decision.settling or wait.settling,
        watches_processes=decision.watches_processes or wait.processes,
    )
