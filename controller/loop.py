"""The control loop. Events and timers only say where to look; what to do always comes from `plan()`."""

import logging
import threading
import time
from collections import deque

from controller.assessor import Assessment
from controller.board import Board
from controller.closer_look import look
from controller.conditions import Condition, conditions, log_changes
from controller.decision import Action, Phase
from controller.engine_watch import EngineWatch
from controller.executor import Executor
from controller.file_watch import FileWatch
from controller.lanes import lane_for
from controller.leftovers import count_leftovers
from controller.metrics import Metrics
from controller.names import Role
from controller.review import review
from controller.situation import Cause
from controller.work_queue import WorkQueue
from controller.world import World
from observers.engine import EngineDown, EngineRefused
from observers.engine_events import Event

_log = logging.getLogger(__name__)
_SHUTDOWN_SECONDS = 7.0
_HEARTBEAT_SECONDS = 10.0
_RECOVERY_SECONDS = 60.0  # a container in a crash loop is Ready now and then


class Controller:
    """With `once`, it runs until nothing is left but to wait for users or a retry. `only` confines its actions."""

    def __init__(self, world: World, metrics: Metrics, *, once: bool = False, only: set[str] | None = None) -> None:
        self.world = world
        self.board = Board()
        self.conditions: list[Condition] = []
        self.stopping = threading.Event()
        self.beat_at = time.monotonic()
        self.has_planned = False
        self.queue = WorkQueue(self._work, self._finished)
        self._once = once
        self._only = only
        self._metrics = metrics
        self._executor = Executor(world, self.stopping, metrics.count_action)
        self._engine_watch = EngineWatch(world, self.stopping, self.wake, self._on_engine_event)
        self._file_watch = FileWatch(world, self.wake)
        self._woken = threading.Event()
        self._worked: deque[str] = deque()
        self._to_look_at: deque[str] = deque()
        self._rehearsed: dict[str, Action] = {}
        self._resynced_at = time.monotonic()
        self._images_for = world.config

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self.stopping.set()
        self.wake()

    def run(self) -> None:
        if not self._once:
            self._engine_watch.start()
            self._file_watch.start()
        try:
            while not self.stopping.is_set():
                self._woken.clear()
                was_idle = not self.queue and not self._worked
                self._pass()
                if self._once and self._is_done(was_idle):
                    break
                if not self._once or was_idle or self.queue:
                    self._woken.wait(self._seconds_to_sleep())
        finally:
            self.stopping.set()
            self.queue.close(_SHUTDOWN_SECONDS)
            with self.world.lock:
                self._file_watch.close()

    def catch_up(self) -> None:
        """For a report that is as current as a fresh command's."""
        self._pass(read_everything=True)
        self.wake()

    @property
    def _resync_at(self) -> float:
        return self._resynced_at + self.world.config.herd["resyncInterval"]

    def _is_done(self, was_idle: bool) -> bool:
        waits = self.board.settling and self.world.memory.acting
        return bool(self.world.engine_problem) or (was_idle and not (self.queue or self._worked or waits))

    def _seconds_to_sleep(self) -> float:
        soonest = min(self._resync_at, self._file_watch.reread_at) - time.monotonic()
        return max(min(soonest, self.board.next_due() - time.time(), _HEARTBEAT_SECONDS), 0.0)

    def _pass(self, *, read_everything: bool = False) -> None:
        world = self.world
        with world.lock:
            started = time.monotonic()
            if resync := started >= self._resync_at:
                self._resync()
            self._file_watch.observe(everything=resync or read_everything)
            if self._images_for is not world.config:
                self._images_for = world.config
                self._engine_watch.ask(images=True)

            polled = {*_drain(self._to_look_at), *self.board.take_due()}
            world.dirty.update(polled, _drain(self._worked))
            work = {}
            for name, assessment in review(world):
                self._note(name, assessment)
                has_work = self._has_work(assessment, name in polled)
                work[name] = (lane_for(assessment), assessment.desired.last_used) if has_work else None
            self.queue.update(work)

            world.memory.save_findings()
            self.conditions, before = conditions(world), self.conditions
            log_changes(before, self.conditions)
            self.beat_at, self.has_planned = time.monotonic(), True
            self._metrics.count_pass(self.beat_at - started if work else None, clear_sighted=not world.blind(None))

    def _resync(self) -> None:
        """Repairs whatever events missed."""
        world, self._resynced_at = self.world, time.monotonic()
        self._engine_watch.ask(relist=True)
        for file in world.stores.files.values():
            file.reread_whole()
        if not world.inputs.publish_error:
            world.inputs.publish(world.inputs.loaded)
        world.doubt_containers()
        self.board.tidy()
        threading.Thread(target=count_leftovers, args=[world], daemon=True).start()

    def _note(self, name: str, assessment: Assessment) -> None:
        if (took := self.board.post(name, assessment)) is not None:
            self._metrics.count_convergence(took)
        decision, failure = assessment.decision, assessment.observed.failure
        if decision is None:
            self._rehearsed.pop(name, None)
        steady = (
            failure
            and decision
            and decision.phase is Phase.READY
            and time.time() > failure.retry_at + _RECOVERY_SECONDS
        )
        if failure and (steady or decision is None) and not assessment.observed.blind:
            del self.world.memory.findings.failures[name]

    def _has_work(self, assessment: Assessment, polled: bool) -> bool:
        desired, observed, _, decision = assessment
        if decision is None or self.world.engine_problem or (self._only is not None and desired.name not in self._only):
            return False
        if decision.action is None:
            return polled and decision.watches_processes
        tried = (
            observed.failure and observed.failure.at > self.world.clock.started_at and decision.phase is Phase.FAILED
        )
        return not (self._once and tried) and self._rehearsed.get(desired.name) != decision.action

    def _work(self, name: str) -> None:
        try:
            if self.world.memory.acting:
                self._executor.reconcile(name)
            else:
                self._rehearse(name)
        except (EngineDown, EngineRefused) as error:
            self._engine_watch.report_outage(error)
        except Exception as error:  # a fault of ours must back off like any other, and spare the other sandboxes
            _log.exception("internal error while reconciling %s", name)
            self._executor.fail(name, None, None, Cause("InternalError", type(error).__name__))

    def _rehearse(self, name: str) -> None:
        decision = look(self.world, name).decision
        if action := decision and decision.action:
            self._rehearsed[name] = action
            extra = {"fields": {"sandbox": name, "action": action.verb, "reason": action.reason, "result": "dry-run"}}
            _log.info("would %s %s (%s): %s", action.verb, name, action.reason, action.message, extra=extra)

    def _finished(self, name: str) -> None:
        self._worked.append(name)
        self.wake()

    def _on_engine_event(self, event: Event) -> None:
        tracked = self.world.inventory.by_id.get(event.container_id)
        entry = tracked and self.board.entries.get(tracked.sandbox)
        if not tracked or not entry or entry.phase is Phase.FOREIGN:
            return
        if event.kind == "oom":
            self._metrics.count_oom_kill()
        elif event.kind == "gateway-exec" and tracked.role is Role.LIVE:
            tracked.last_exec = time.time()
        else:
            tracked.disturbed_at = time.time()
            if entry.watches_processes:
                self._to_look_at.append(tracked.sandbox)
                self.wake()


def _drain(names: deque[str]) -> list[str]:
    return [names.popleft() for _ in range(len(names))]
