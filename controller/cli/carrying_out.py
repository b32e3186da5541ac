"""Sees a request through: by the running controller if there is one, else by a short-lived one of our own."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from controller.cli import output
from controller.cli.common import Report, Row, ask_controller, get_report
from observers.gateway import gateway_user, native_gateway
from observers.options import Options

if TYPE_CHECKING:
    from controller.memory import Requests


@contextmanager
def changing_requests(options: Options) -> Iterator["Requests"]:
    from controller.memory import Memory

    native = native_gateway(options)
    with Memory(native.state_dir, gateway_user(options, native)).changing_requests() as requests:
        yield requests


def see_through(
    options: Options, names: set[str], is_done: Callable[[Row], bool], patience: float
) -> tuple[list[Row], bool]:
    """Returns the rows that are not done, and whether a controller runs that will go on with them.

    `patience` limits the wait for a busy sandbox. Work in progress is always waited for.
    """
    deadline = time.monotonic() + patience
    with _reporter(options, names) as (fetch, delegated), output.progress() as show:
        while True:
            left = [row for row in fetch()["sandboxes"] if row["name"] in names and not is_done(row)]
            working = [row for row in left if row["action"] or row["settling"]]
            waiting = [row for row in left if row["waitingFor"] and row["phase"] != "Failed"]
            if not working and (not waiting or time.monotonic() > deadline):
                return left, delegated
            show(f"{len(left)} of {len(names)} to go; {output.short_name(left[0]['name'])}: {left[0]['message']}")
            time.sleep(0.2)


@contextmanager
def _reporter(options: Options, names: set[str]) -> Iterator[tuple[Callable[[], Report], bool]]:
    if ask_controller(options):
        yield lambda: get_report(options), True
        return
    from controller import logs
    from controller.loop import Controller
    from controller.memory import AlreadyRunning
    from controller.metrics import Metrics
    from controller.report import report
    from controller.world import World
    from observers.engine import Engine

    logs.configure(as_json=False, level=logging.CRITICAL)
    try:
        controller = Controller(World(options, Engine(), act=True), Metrics(), only=names)
    except AlreadyRunning:
        yield lambda: get_report(options), True
        return

    def fetch() -> Report:
        controller.catch_up()
        return report(controller.world, names, controller.conditions)

    loop = threading.Thread(target=controller.run)
    loop.start()
    try:
        yield fetch, False
    finally:
        controller.stop()
        loop.join()
