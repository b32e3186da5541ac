"""Puts a deadline on engine calls that have none: the client's timeout does not reach an exec or a pull."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

Result = TypeVar("Result")


class Stopping(Exception):
    """The controller is shutting down."""


def within(seconds: float, stopping: threading.Event, call: Callable[[], Result]) -> Result:
    """Raises `TimeoutError` or `Stopping`. The call itself goes on until whatever it waits for is taken away."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    deadline = time.monotonic() + seconds
    while not wait([outcome], timeout=0.1).done:
        if stopping.is_set():
            raise Stopping
        if time.monotonic() > deadline:
            raise TimeoutError
    return outcome.result()
