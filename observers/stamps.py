"""Tells from `stat` whether files may have changed since they were read."""

import os
import time
from collections.abc import Iterable
from typing import NamedTuple

# A file can change again within one tick of its clock, and SQLite commits a moment after it writes its log.
SETTLE_SECONDS = 1.0


class Stamp(NamedTuple):
    marks: tuple[tuple[int, int, int] | None, ...]
    settled: bool

    def vouches_for(self, later: "Stamp") -> bool:
        return self.settled and self.marks == later.marks


NEVER_READ = Stamp((), settled=False)


def stamp(paths: Iterable[str]) -> Stamp:
    marks = tuple(map(_mark, paths))
    now = time.time()
    return Stamp(marks, all(abs(now - mark[2] / 1e9) > SETTLE_SECONDS for mark in marks if mark))


def _mark(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:
        return 0, 0, time.time_ns()  # never settled, so the reader meets the error itself
    return status.st_ino, status.st_size, status.st_mtime_ns
