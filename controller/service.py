"""`clawherd run`: the loop, and around it the signals, the HTTP endpoints and the status socket."""

import logging
import signal
import sys
import threading
import time
from contextlib import ExitStack, suppress
from typing import Any

from controller import __version__, status_socket
from controller.answers import about_session
from controller.http_server import Endpoints
from controller.loop import Controller
from controller.metrics import FleetCollector, Metrics
from controller.reclaimable import measure, unused_folders
from controller.report import report
from controller.world import World
from desired_state.errors import Refusal
from observers.engine import Engine
from observers.facts import Unreadable
from observers.options import Options

_log = logging.getLogger(__name__)
_MEASURE_SECONDS = 300.0


def serve(options: Options, *, once: bool, dry_run: bool, listen: tuple[str, int] | None) -> Controller:
    """Returns the controller once it has stopped."""
    metrics, engine = Metrics(), Engine()
    engine.on_call = metrics.count_engine_call
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # until there is a step to finish; PID 1 has no default
    endpoints, busy_port = None, None
    try:
        endpoints = Endpoints(*listen, metrics.registry) if listen else None
    except OSError as error:
        busy_port = error  # a second controller is the likelier cause, and says so more clearly below
    world = World(options, engine, act=not dry_run)
    if busy_port and listen:
        raise OSError(
            busy_port.errno, f"{busy_port.strerror}; choose another with --listen", f"{listen[0]}:{listen[1]}"
        )
    if world.memory.acting and world.requests.uninstalling:
        with world.memory.changing_requests() as requests:
            requests.uninstalling = False
        world.observe_config()

    controller = Controller(world, metrics, once=once)
    for number in (signal.SIGTERM, signal.SIGINT):
        # On a thread, because the handler may interrupt the loop while it holds the lock of its own wake-up event.
        signal.signal(number, lambda *_: threading.Thread(target=controller.stop).start())
    metrics.registry.register(FleetCollector(controller, metrics))
    place = ""
    if endpoints:
        endpoints.controller = controller
        place = f", metrics on http://{listen and listen[0]}:{endpoints.server_port}/metrics"
        threading.Thread(target=_measure_reclaimable, args=[controller, metrics], daemon=True).start()
    loaded = world.inputs.loaded
    _log.info(
        "clawherd %s reads %s for gateway release %s%s", __version__, loaded.file, world.config.release.version, place
    )
    with ExitStack() as stack:
        if world.memory.acting and not once:
            user = world.config.gateway.user
            stack.enter_context(
                status_socket.serving(world.memory.folder, user, lambda asked: _answer(controller, asked))
            )
        controller.run()
    return controller


def _answer(controller: Controller, question: dict[str, Any]) -> dict[str, Any] | None:
    """None if the command means another config or release than ours, or has an error to report for itself."""
    world = controller.world
    ours = {"config": world.inputs.loaded.file, "release": world.config.release.version}
    if any(question.get(key) not in (None, value) for key, value in ours.items()):
        return None
    if "session" in question:
        world.observe_config()
        controller.wake()
        with suppress(Refusal, Unreadable):
            return (
                None
                if world.inputs.error or world.engine_problem
                else about_session(world.inputs, world.engine, question)
            )
        return None
    controller.catch_up()
    answer = report(world, list(controller.board.entries), controller.conditions, stats=bool(question.get("stats")))
    with world.lock:  # the report has looked at the disk, which the loop might not do until the next resync
        world.dirty.update(row["name"] for row in answer["sandboxes"] if row["action"])
    controller.wake()
    return answer


def _measure_reclaimable(controller: Controller, metrics: Metrics) -> None:
    sizes: dict[str, int] = {}  # a folder that nothing mounts does not grow
    removals, measured_at = -1, 0.0
    while True:
        if removals != metrics.removals or time.monotonic() > measured_at + _MEASURE_SECONDS:
            removals, measured_at = metrics.removals, time.monotonic()
            sizes = {f: sizes[f] if f in sizes else measure(f).size for f in unused_folders(controller.world)}
            metrics.reclaimable_bytes = sum(sizes.values())
        if controller.stopping.wait(5):
            return
