"""Keeps the world's picture of the engine current, on a thread of its own: a hung engine must not stop the loop."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable

from controller.names import Role
from controller.world import World
from observers.config_error import ConfigError
from observers.engine import EngineDown, EngineRefused
from observers.engine_events import EngineEvents, Event

_log = logging.getLogger(__name__)
_PING_SECONDS = 15.0
_RECONNECT_SECONDS = 1.0
_BATCH_SECONDS = 0.3
_MOST_IDS_IN_A_FILTER = 50


class EngineWatch:
    def __init__(
        self, world: World, stopping: threading.Event, wake: Callable[[], None], noticed: Callable[[Event], None]
    ) -> None:
        self._world = world
        self._stopping = stopping
        self._wake = wake
        self._noticed = noticed
        self._events = EngineEvents(world.engine, self._on_event, stopping)
        self._signal = threading.Condition()
        self._ids: set[str] = set()
        self._dying: deque[str] = deque()
        self._relist = self._images = False

    def start(self) -> None:
        for target in (self._events.run, self._run):
            threading.Thread(target=target, daemon=True).start()

    def ask(self, *, relist: bool = False, images: bool = False, container_id: str | None = None) -> None:
        with self._signal:
            self._relist |= relist
            self._images |= images
            self._ids.update([container_id] if container_id else [])
            self._signal.notify()

    def report_outage(self, error: Exception) -> None:
        with self._world.lock:
            self._world.engine_problem = str(error)
        self.ask()
        self._wake()

    def _on_event(self, event: Event) -> None:
        if event.kind in ("reconnected", "lost"):
            self.ask(relist=True)
        elif event.kind == "image":
            self.ask(images=True)
        elif event.kind in ("container", "died"):
            if event.kind == "died":
                self._dying.append(event.container_id)
            self.ask(container_id=event.container_id)
        else:
            self._noticed(event)

    def _run(self) -> None:
        world = self._world
        while not self._stopping.is_set():
            with self._signal:
                if not (self._ids or self._relist or self._images):
                    self._signal.wait(_RECONNECT_SECONDS if world.engine_problem else _PING_SECONDS)
                ids, relist, images = self._ids, self._relist, self._images
                self._ids, self._relist, self._images = set(), False, False
            was_down = world.engine_problem is not None
            try:
                self._observe(ids, relist or was_down, images)
            except (EngineDown, EngineRefused, ConfigError) as error:
                world.engine_problem = str(error)
            except Exception as error:  # this thread must not die, and nothing may be done on half a picture
                world.engine_problem = f"clawherd cannot make sense of the engine's answer ({type(error).__name__})"
                if not was_down:
                    _log.exception("internal error while reading the engine")
            if was_down and not world.engine_problem:
                self._events.reconnect()
            if world.dirty or relist or was_down or world.engine_problem:
                self._wake()
            time.sleep(_BATCH_SECONDS if world.engine_problem else 0.01)
            # In a burst most events are about our own work, whose outcome the workers have seen already.
            if len(ids) > 1 or world.inventory.in_hand:
                with self._signal:
                    self._signal.wait_for(lambda: any(map(self._is_live, list(self._dying))), _BATCH_SECONDS)

    def _is_live(self, container_id: str) -> bool:
        tracked = self._world.inventory.by_id.get(container_id)
        return tracked is not None and tracked.role is Role.LIVE

    def _observe(self, ids: set[str], relist: bool, images: bool) -> None:
        world = self._world
        if relist or images:
            world.observe_images(world.images_in_use())
        while self._dying:
            # Docker announces a death before its list shows it. An inspect waits until it does.
            if self._is_live(container_id := self._dying.popleft()):
                world.engine.inspect(container_id)
                ids.add(container_id)
        if relist or ids:
            world.observe_engine(None if relist or len(ids) > _MOST_IDS_IN_A_FILTER else ids)
        elif not images:
            world.engine.ping()
