"""Reads the engine's `top`: which processes are more than the container's keep-alive?"""

import re
from typing import NamedTuple

from observers.facts import Processes


class _Process(NamedTuple):
    pid: int
    parent: int
    age: float
    state: str
    command: str


def beyond_keep_alive(rows: list[list[str]], now: float) -> Processes:
    """`rows` have the columns pid, ppid, etime, state and args."""
    alive = [process for process in map(_process, rows) if not process.state.startswith("Z")]
    alive.sort(key=lambda process: (-int(process.age), process.pid))
    # The keep-alive is one chain, from the init process or entrypoint down to `sleep`. A second `sleep` is work.
    link = next((process for process in alive if _keeps_alive(process)), None)
    while link:
        alive.remove(link)
        if re.fullmatch(r"(\S*/)?sleep infinity", link.command):
            break
        link = next((process for process in alive if process.parent == link.pid and _keeps_alive(process)), None)
    return Processes(now, tuple(now - process.age for process in alive))


def _keeps_alive(process: _Process) -> bool:
    return process.command.endswith("sleep infinity")


def _process(row: list[str]) -> _Process:
    pid, parent, elapsed, state, *command = " ".join(row).split()
    return _Process(int(pid), int(parent), _seconds(elapsed), state, " ".join(command))


def _seconds(elapsed: str) -> float:
    """`ps` writes [[days-]hours:]minutes:seconds, and Podman a Go duration such as 1h2m3.5s."""
    if elapsed.endswith("s"):
        units = {"h": 3600, "m": 60, "s": 1}
        return sum(float(amount) * units.get(unit, 0) for amount, unit in re.findall(r"([0-9.]+)([^0-9.]+)", elapsed))
    parts = reversed(re.split(r"[-:]", elapsed))
    return sum(int(part) * unit for part, unit in zip(parts, (1, 60, 3600, 86400), strict=False))
