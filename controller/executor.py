"""Carries out one action for one sandbox.

Two things hold whatever fails or crashes: a container gets its real name only when it is finished, and none is
stopped or removed while it has one.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from tenacity import RetryCallState, Retrying, wait_exponential_jitter

from controller import names
from controller.assessor import Assessment
from controller.builder import Builder
from controller.changes import changed_fields
from controller.closer_look import look, relist
from controller.deadline import Stopping
from controller.decision import Action, Verb
from controller.desire import cause_of
from controller.drift import matching_record
from controller.masking import masked
from controller.names import Role
from controller.plan import attempt_of
from controller.situation import Cause, Failure
from controller.world import World
from desired_state.errors import Refusal
from observers.engine import EngineDown, EngineRefused, ignoring, timestamp
from observers.facts import Container

_log = logging.getLogger(__name__)
_BACKOFF = wait_exponential_jitter(1, max=300, jitter=1)
_CRASH_SECONDS = 10.0
_SIGNALLED = (130, 137, 143)
_DONE = {
    Verb.CREATE: "created",
    Verb.REPLACE: "replaced",
    Verb.START: "started",
    Verb.DELETE: "retired",
    Verb.RESTORE: "restored",
    Verb.REMOVE: "removed the retired container of",
    Verb.DISCARD: "discarded a build of",
}


class Executor:
    def __init__(self, world: World, stopping: threading.Event, count: Callable[[Action, str], None]) -> None:
        self._world = world
        self._engine = world.engine
        self._builder = Builder(world, stopping)
        self._stopping = stopping
        self._count = count

    def reconcile(self, name: str) -> None:
        """Raises `EngineDown`. Any other failure is this sandbox's alone, and is kept for `plan()`."""
        assessment, action = None, None
        try:
            assessment = self._world.assess(name)
            if not _is_harmless(assessment):
                assessment = look(self._world, name)
            action = assessment.decision and assessment.decision.action
            if action and not self._stopping.is_set():
                self._carry_out(assessment, action)
            return
        except Stopping:
            return
        except Refusal as refusal:
            self.fail(name, assessment, action, cause_of(refusal))
        except EngineRefused as error:
            self.fail(name, assessment, action, Cause("EngineRefused", f"the engine refused: {error}"))
        except EngineDown as error:
            self._engine.ping()  # if it answers, only this container hangs
            self.fail(name, assessment, action, Cause("EngineTimedOut", str(error)))
        relist(self._world, name)

    def fail(self, name: str, assessment: Assessment | None, action: Action | None, cause: Cause) -> None:
        world = self._world
        desired, observed, *_ = assessment or world.assess(name)
        # The engine's errors can quote the request, variables and all.
        quoted = [f"{key}={value}" for record in desired.records for key, value in record.docker["env"].items()]
        with world.lock:
            failures, attempt, now = world.memory.findings.failures, attempt_of(desired, observed), time.time()
            retry = RetryCallState(Retrying(), None, (), {})
            retry.attempt_number = (
                failures[name].tries + 1 if name in failures and failures[name].attempt == attempt else 1
            )
            delay = _BACKOFF(retry)
            failure = Failure(
                cause.reason, masked(cause.message, quoted), attempt, retry.attempt_number, now, now + delay
            )
            failures[name] = failure
        verb = action.verb if action else "inspect"
        fields = {"sandbox": name, "action": verb, "reason": cause.reason, "result": "failure"}
        _log.error(
            "cannot %s %s (%s): %s; next try in %.0f s",
            verb,
            name,
            cause.reason,
            failure.message,
            delay,
            extra={"fields": fields},
        )
        if action:
            self._count(action, "failure")

    def _carry_out(self, assessment: Assessment, action: Action) -> None:
        name, target = assessment.desired.name, action.target
        if action.verb in (Verb.CREATE, Verb.REPLACE):
            return self._build_and_swap(assessment, action)
        assert target
        with ignoring(404):  # it is gone already, and the next plan will see that
            if action.verb is Verb.START:
                self._start(assessment, target)
            elif action.verb is Verb.DELETE:
                self._rename(target, self._aside(name, Role.RETIRED))
            elif action.verb is Verb.RESTORE:
                self._rename(target, name)
            else:
                self._remove(target.id)
            self._done(name, action)
        if action.verb not in (Verb.REMOVE, Verb.DISCARD):
            relist(self._world, name, by_name=False)
        return None

    def _build_and_swap(self, assessment: Assessment, action: Action) -> None:
        world, name, record = self._world, assessment.desired.name, assessment.desired.records[0]
        if action.staged:
            return self._swap(assessment, action)
        config, staging_name, kept = world.config, self._aside(name, Role.BUILDING), False
        guards_file_tools = world.inputs.loaded.gateway_file and not assessment.observed.rebuild_requested
        world.inventory.in_hand.add(staging_name)
        try:
            built_id = self._builder.build(config, record, staging_name, action.target if guards_file_tools else None)
            world.inventory.finished.add(staging_name)
            after = look(world, name, built=built_id)
            built = next((c for c in after.observed.staged if c.name == staging_name), None)
            if built is None or not built.running:
                self._builder.require_running(config, record, staging_name)
            elif built.id in after.observed.replaced_sources:
                raise Refusal("mount-source-replaced", "a mounted folder was replaced while the container was set up")
            elif (
                after.decision and (next_step := after.decision.action) and next_step.staged == built and next_step.swap
            ):
                kept = True  # from here on it may have the real name, and only the planner may take it away
                self._swap(after, next_step)
            else:
                self._record([self._rename(built, self._aside(name, Role.STAGED))], [])
                kept = True
        finally:
            if not kept:
                with suppress(EngineDown, EngineRefused):  # the next pass finds it by its name
                    self._remove(staging_name)
            world.inventory.in_hand.discard(staging_name)
            world.inventory.finished.discard(staging_name)
        return None

    def _swap(self, assessment: Assessment, action: Action) -> None:
        """Nothing slow stands between the look that allowed this and the two renames."""
        name, old, new = assessment.desired.name, action.target, action.staged
        assert new
        renamed = []
        if old:
            with ignoring(404):
                renamed.append(self._rename(old, self._aside(name, Role.RETIRED)))
        try:
            renamed.append(self._rename(new, name))
        except EngineRefused:
            if any(held == name for _, held, _ in relist(self._world, name)):
                _log.info("the gateway created %s first", name)
                return
            if old:
                with ignoring(404, 409):
                    self._rename(old, name)
            raise
        self._record(renamed, [])
        changes = []
        if old and action.reason == "ConfigChanged":
            with suppress(EngineRefused, EngineDown):
                changes = changed_fields(self._engine, self._world.config, assessment.desired.records[0], old)
        self._done(name, action, ", ".join(map(str, changes)))

    def _start(self, assessment: Assessment, container: Container) -> None:
        config, record = self._world.config, matching_record(assessment.desired, container)
        details = self._engine.inspect(container.id)
        assert record
        self._builder.prepare(config, record)
        self._builder.start(container.id)
        state = details["State"] if details else {}
        if state.get("Status") == "exited" and state["ExitCode"] not in _SIGNALLED:
            lived = timestamp(state["FinishedAt"]) - timestamp(state["StartedAt"])
            if lived < _CRASH_SECONDS:
                self._builder.watch(config, record, container.id, max(lived, 0) + 1)

    def _aside(self, name: str, role: Role) -> str:
        assert self._world.memory.owner
        return names.aside(name, role, self._world.memory.owner)

    def _rename(self, container: Container, name: str) -> Container:
        with self._engine.calling("rename") as api:
            api.rename(container.id, name)
        return replace(container, name=name)

    def _remove(self, container: str) -> None:
        """Volumes stay. Only for a container that no turn can find."""
        # 409: its removal is under way, begun by someone else or by us before a crash.
        with ignoring(404, 409), self._engine.calling("remove", slow=True) as api:
            if self._engine.is_podman:  # whose forced removal first waits ten seconds for a polite stop
                with suppress(OSError):
                    api.kill(container)
            api.remove_container(container, force=True, v=False)
        self._record([], [container])

    def _record(self, renamed: list[Container], removed: list[str]) -> None:
        """Saves listing what we have just done."""
        with self._world.lock:
            self._world.take_containers(renamed, removed)

    def _done(self, name: str, action: Action, detail: str = "") -> None:
        if action.verb is not Verb.DISCARD:
            with self._world.lock:
                self._world.memory.findings.failures.pop(name, None)
        fields = {"sandbox": name, "action": action.verb, "reason": action.reason, "result": "success"}
        _log.info(
            "%s %s (%s): %s",
            _DONE[action.verb],
            name,
            action.reason,
            detail or action.message,
            extra={"fields": fields},
        )
        self._count(action, "success")


def _is_harmless(assessment: Assessment) -> bool:
    """Whether the next step only starts a container that nobody can find, and runs nothing of the user's in it."""
    desired, observed, _, decision = assessment
    action = decision and decision.action
    if not action or action.verb is not Verb.CREATE or action.staged:
        return False
    return not desired.records[0].setup_command and bool(observed.images.get(desired.records[0].docker["image"]))
