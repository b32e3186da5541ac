"""Clocks and meters."""

import json
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, redirect_stdout
from datetime import datetime
from pathlib import Path

from tests.lab.site import Site


@contextmanager
def scratch_site(kind=Site, **details):
    with tempfile.TemporaryDirectory() as home:
        site = kind(Path(home), **details)
        try:
            yield site
        finally:
            for controller in site.controllers:
                controller.stop()
            clear(site)
            with redirect_stdout(None):
                site.close()


def clear(site):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda held: site.api.remove_container(held, force=True), site.containers().values()))


def timed(work, *arguments, **options):
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def time_of(controller, action, count):
    """When the controller logged that action for the `count`th time."""
    mark = f'"action": "{action}"'
    while len(lines := [line for line in controller.log.split("\n")[:-1] if mark in line]) < count:
        assert '"failure"' not in controller.log and controller.process.poll() is None, controller.log
        time.sleep(0.5)
    return datetime.fromisoformat(json.loads(lines[count - 1])["time"]).timestamp()


def cpu_seconds(controller):
    """Of all its threads, those that have ended too."""
    return time.clock_gettime((~controller.process.pid << 3) | 2)  # the id that clock_getcpuclockid gives


def machine_seconds():
    """How long all cores together have been busy, and idle."""
    user, nice, system, idle, waiting, *interrupts = map(int, Path("/proc/stat").read_text().split()[1:8])
    tick = os.sysconf("SC_CLK_TCK")
    return (user + nice + system + sum(interrupts)) / tick, (idle + waiting) / tick


def core_share(controller, work):
    """Per cent of one core that the controller used during `work`."""
    before = cpu_seconds(controller)
    took = timed(work)
    return 100 * (cpu_seconds(controller) - before) / took


def resources(controller):
    folder = Path(f"/proc/{controller.process.pid}")
    status = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
    return {
        "MiB": int(status["VmRSS"].split()[0]) / 1024,
        "threads": int(status["Threads"]),
        "files": len(os.listdir(folder / "fd")),
    }


def show(what, ours, unit="s", **peers):
    """Each peer's figure comes with its ratio to ours."""
    compared = [f"{name.replace('_', ' ')} {value:.3g} {unit} ({value / ours:.2f}x)" for name, value in peers.items()]
    print(f"{what}: " + "; ".join([f"clawherd {ours:.3g} {unit}", *compared]), flush=True)
