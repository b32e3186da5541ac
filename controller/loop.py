"""The control loop. Events and timers only say where to look; what to do always comes from `plan()`."""

import logging
import os
import threading
import time
from collections import deque

from controller.assessor import Assessment
from controller.board import Board
from controller.closer_look import look
from controller.conditions import Condition, conditions
from controller.decision import Action, Phase, Verb
from controller.engine_watch import EngineWatch
from controller.executor import Executor
from controller.leftovers import due_for_a_count
from controller.metrics import Metrics
from controller.names import Role
from controller.situation import Cause
from controller.work_queue import Lane, WorkQueue
from controller.world import World
from observers.engine import EngineDown, EngineRefused
from observers.engine_events import Event
from observers.file_events import FolderWatch
from observers.stamps import SETTLE_SECONDS

_log = logging.getLogger(__name__)
_SHUTDOWN_SECONDS = 7.0
_CLOCK_JUMP_SECONDS = 30.0
_HEARTBEAT_SECONDS = 10.0
_WIDTH = min(max(2 * (os.cpu_count() or 1), 4), 16)
_QUICK, _BUILD, _REMOVE = Lane("quick", _WIDTH), Lane("build", _WIDTH), Lane("remove", _WIDTH, yields=True)


class Controller:
    def __init__(self, world: World, metrics: Metrics, only: set[str] | None = None) -> None:
        """`only` confines actions to these sandboxes."""
        self._only = only
        self.world = world
        self.board = Board()
        self.conditions: list[Condition] = []
        self.stopping = threading.Event()
        self.beat_at = time.monotonic()
        self.has_planned = False
        self.queue = WorkQueue(self._work, self._finished)
        self._metrics = metrics
        self._executor = Executor(world, self.stopping, metrics.count_action)
        self._engine_watch = EngineWatch(world, self.stopping, self.wake, self._on_engine_event)
        self._config_watch = FolderWatch(self._on_config_files, recursive=False, batch_ms=30)
        self._store_watch = FolderWatch(self._on_store_files, recursive=True, batch_ms=250)
        self._woken = threading.Event()
        self._config_touched = False
        self._written: deque[set[str] | None] = deque()
        self._worked: deque[str] = deque()
        self._to_look_at: deque[str] = deque()
        self._shown: dict[str, Action] = {}  # what a dry run has said it would do
        self._reread_at = float("inf")
        self._resync_at = time.monotonic() + world.config.herd["resyncInterval"]
        self._clock_offset = _clock_offset()
        self._images_for = world.config

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self.stopping.set()
        self.wake()

    def run(self, *, once: bool = False) -> None:
        """With `once`, returns when nothing is left to do but to wait for users or for a retry."""
        if not once:
            self._engine_watch.start()
        try:
            while not self.stopping.is_set():
                self._woken.clear()
                idle = not self.queue and not self._worked
                self._pass(once)
                settling = self.board.settling if self._only is None else self.board.settling & self._only
                waits = settling and self.world.memory.acting
                if once and (self.world.engine_problem or (idle and not self.queue and not self._worked and not waits)):
                    break
                self._woken.wait(0 if once and not idle and not self.queue else self._seconds_to_sleep())
        finally:
            self.stopping.set()
            self.queue.close(_SHUTDOWN_SECONDS)
            self._config_watch.close()
            self._store_watch.close()

    def catch_up(self) -> None:
        """For a report that is as current as a fresh command's."""
        with self.world.lock:
            self.world.observe_files(None)
            self._pass(once=False)
        self.wake()

    def _seconds_to_sleep(self) -> float:
        soonest = min(self._resync_at, self._reread_at) - time.monotonic()
        return max(min(soonest, self.board.next_due() - time.time(), _HEARTBEAT_SECONDS), 0.0)

    def _pass(self, once: bool) -> None:
        started, world = time.monotonic(), self.world
        with world.lock:
            rearm = self._observe() or not self.has_planned
            due = self.board.take_due()
            polled = {*(self._to_look_at.popleft() for _ in range(len(self._to_look_at))), *due}
            world.dirty.update(polled, [self._worked.popleft() for _ in range(len(self._worked))])
            work = {}
            planned = False
            for name, assessment in world.reassess():
                planned = True
                self._note(name, assessment)
                work[name] = self._work_for(assessment, name in polled, once)
                if work[name] is None:
                    del work[name]
                    self.queue.withdraw(name)
            self.queue.add([(name, *entry) for name, entry in work.items() if entry])
            self._close_pass()
            if rearm and not once:
                self._aim_watches()
        self.beat_at, self.has_planned = time.monotonic(), True
        self._metrics.count_pass(self.beat_at - started if planned else None, clear_sighted=not world.blind(None))

    def _observe(self) -> bool:
        """Returns whether the folders to watch may have changed."""
        world, now = self.world, time.monotonic()
        batches = [self._written.popleft() for _ in range(len(self._written))]
        touched, self._config_touched = self._config_touched, False
        if abs(_clock_offset() - self._clock_offset) > _CLOCK_JUMP_SECONDS:
            _log.warning(
                "the clock jumped by %.0f s; every sandbox counts as just used", _clock_offset() - self._clock_offset
            )
            world.clock_jumped_at = world.inputs.changed_at = time.time()
            for tracked in world.inventory.by_id.values():
                tracked.since, tracked.processes = world.clock_jumped_at, None
            world.reindex()
        self._clock_offset = _clock_offset()

        resync = now >= self._resync_at
        if resync:
            self._resync()
        if touched:
            world.observe_config()
        if resync or None in batches:
            world.observe_files(None)
        elif batches or now >= self._reread_at:
            world.observe_files({path for batch in batches for path in batch or ()})
        unsettled = world.stores.unsettled or any(file.unsettled for file in world.registry.files)
        self._reread_at = (
            min(self._reread_at if now < self._reread_at else float("inf"), now + SETTLE_SECONDS)
            if unsettled
            else float("inf")
        )
        reloaded = self._images_for is not world.config
        if reloaded:
            self._images_for = world.config
            self._resync_at = min(self._resync_at, now + world.config.herd["resyncInterval"])
            self._engine_watch.ask(images=True)
        return resync or touched or reloaded or None in batches

    def _resync(self) -> None:
        """Repairs whatever events missed."""
        world = self.world
        self._resync_at = time.monotonic() + world.config.herd["resyncInterval"]
        self._engine_watch.ask(relist=True)
        for file in world.stores.files.values():
            file.reread_whole()
        if not world.inputs.publish_error:
            world.inputs.publish(world.inputs.loaded)
        world.doubt_containers()
        self.board.tidy()
        threading.Thread(target=self._count_leftovers, daemon=True).start()

    def _count_leftovers(self) -> None:
        try:
            for tracked in due_for_a_count(self.world)[:10]:
                tracked.processes = self.world.engine.processes(tracked.container.id)
        except (EngineDown, EngineRefused):
            return  # the engine's watch reports it

    def _note(self, name: str, assessment: Assessment) -> None:
        if (took := self.board.post(name, assessment)) is not None:
            self._metrics.count_convergence(took)
        decision, observed = assessment.decision, assessment.observed
        if decision is None:
            self._shown.pop(name, None)
        # A container in a crash loop is Ready now and then, so it must stay so for a while.
        retry_at = observed.failure.retry_at if observed.failure else 0
        recovered = decision is None or (decision.phase is Phase.READY and time.time() > retry_at + 60)
        if observed.failure and recovered and not observed.blind:
            self.world.memory.findings.failures.pop(name, None)

    def _work_for(self, assessment: Assessment, polled: bool, once: bool) -> tuple[Lane, float] | None:
        desired, observed, _, decision = assessment
        if decision is None or self.world.engine_problem or (self._only is not None and desired.name not in self._only):
            return None
        action = decision.action
        if action is None:
            return (_QUICK, desired.last_used) if polled and decision.watches_processes else None
        tried = (
            once and observed.failure and observed.failure.at > self.world.started_at and decision.phase is Phase.FAILED
        )
        if tried or self._shown.get(desired.name) == action:
            return None
        if action.verb in (Verb.REMOVE, Verb.DISCARD) and decision.phase is not Phase.PENDING:
            return _REMOVE, desired.last_used
        if action.verb not in (Verb.CREATE, Verb.REPLACE) or action.staged:
            return _QUICK, desired.last_used
        record = desired.records[0]
        image = record.docker["image"]
        may_hang = record.setup_command or (observed.pulls_images and not observed.images.get(image))
        return Lane(f"{image} {record.setup_command}", 16, slow=True) if may_hang else _BUILD, desired.last_used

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
            self._shown[name] = action
            fields = {"sandbox": name, "action": action.verb, "reason": action.reason, "result": "dry-run"}
            _log.info(
                "would %s %s (%s): %s", action.verb, name, action.reason, action.message, extra={"fields": fields}
            )

    def _finished(self, name: str) -> None:
        self._worked.append(name)
        self.wake()

    def _close_pass(self) -> None:
        problem = None
        try:
            self.world.memory.save_findings()
        except OSError as error:
            problem = (
                f"cannot write to {self.world.memory.folder}: {error.strerror}; what clawherd learns is lost on exit"
            )
        current = [
            *conditions(self.world),
            Condition("StateWritable", not problem, "WriteFailed" if problem else "OK", problem or "written"),
        ]
        before = {condition.type: condition for condition in self.conditions}
        for condition in current:
            old = before.get(condition.type)
            if not condition.status and condition != old:
                _log.error(
                    "%s", condition.message, extra={"fields": {"condition": condition.type, "reason": condition.reason}}
                )
            elif condition.status and old and not old.status:
                _log.info(
                    "%s is true again: %s",
                    condition.type,
                    condition.message,
                    extra={"fields": {"condition": condition.type}},
                )
        self.conditions = current

    def _aim_watches(self) -> None:
        world, state = self.world, self.world.inputs.disk.state_dir
        self._config_watch.aim({*world.inputs.folders, state, world.memory.folder, f"{state}/sandbox"})
        self._store_watch.aim(
            {*world.stores.folders, f"{state}/state", f"{state}/sandbox/containers", f"{state}/sandbox/browsers"}
        )

    def _on_config_files(self, paths: set[str] | None) -> None:
        self._config_touched = True
        if paths is None or any("/sandbox/" in path for path in paths):
            self._written.append(paths)
        self.wake()

    def _on_store_files(self, paths: set[str] | None) -> None:
        self._written.append(paths)
        self.wake()

    def _on_engine_event(self, event: Event) -> None:
        tracked = self.world.inventory.by_id.get(event.container_id)
        entry = tracked and self.board.entries.get(tracked.sandbox)
        if not tracked or not entry or entry.decision.phase is Phase.FOREIGN:
            return
        if event.kind == "oom":
            self._metrics.count_oom_kill()
        elif event.kind == "gateway-exec" and tracked.role is Role.LIVE:
            tracked.last_exec = time.time()
        else:
            tracked.disturbed_at = time.time()
            if entry.decision.watches_processes:
                self._to_look_at.append(tracked.sandbox)
                self.wake()


def _clock_offset() -> float:
    """Constant until someone sets the clock. Boot time goes on through a suspend, which is no jump."""
    return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
