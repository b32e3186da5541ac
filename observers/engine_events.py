"""The engine's event stream. Events are hints that something changed; the list says what."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from tenacity import Retrying, retry_if_exception_type, stop_when_event_set, wait_random_exponential

from observers.engine import Engine, EngineDown, EngineRefused, close_stream

_LIFE_CYCLE = {"create", "start", "restart", "destroy", "remove", "rename", "pause", "unpause"}


class Event(NamedTuple):
    kind: Literal["reconnected", "lost", "image", "container", "died", "oom", "gateway-exec", "exec-ended"]
    container_id: str = ""


class EngineEvents:
    def __init__(self, engine: Engine, deliver: Callable[[Event], None], stopping: threading.Event) -> None:
        self._engine = engine
        self._deliver = deliver
        self._stopping = stopping
        self._stream: Any = None

    def run(self) -> None:
        while not self._stopping.is_set():
            Retrying(
                retry=retry_if_exception_type((EngineDown, EngineRefused)),
                wait=wait_random_exponential(0.1, max=2),
                stop=stop_when_event_set(self._stopping),
                retry_error_callback=lambda state: None,
            )(self._follow)
            self._deliver(Event("lost"))
            self._stopping.wait(0.2)

    def reconnect(self) -> None:
        """A stream has no timeout, so one that fell silent in an outage must be cut from outside."""
        stream, self._stream = self._stream, None
        if stream is not None:
            close_stream(stream)

    def _follow(self) -> None:
        with self._engine.calling("events") as api:
            self._stream = stream = api.events(decode=True, filters={"type": ["container", "image"]})
        self._deliver(Event("reconnected"))
        with suppress(Exception):  # a stream that is cut in mid-event can fail in any layer of the client
            for raw in stream:
                if event := _event(raw):
                    self._deliver(event)


def _event(raw: Any) -> Event | None:
    # An exec's action carries its whole command line, which goes no further than this.
    action, _, command = str(raw.get("Action")).partition(":")
    container_id = (raw.get("Actor") or {}).get("ID", "")
    if raw.get("Type") == "image":
        return Event("image")
    if action in _LIFE_CYCLE:
        return Event("container", container_id)
    if action in ("die", "died"):
        return Event("died", container_id)
    if action == "oom":
        return Event("oom", container_id)
    if action in ("exec_die", "exec_died"):
        return Event("exec-ended", container_id)
    return Event("gateway-exec", container_id) if action == "exec_start" and "openclaw" in command.lower() else None
