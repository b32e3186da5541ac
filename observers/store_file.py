"""A file of the gateway's that is read again only when it has changed, and remembered when it cannot be read."""

import json
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any, Generic, TypeVar

from observers.facts import NotYetMade, Unreadable
from observers.sqlite import database_files
from observers.stamps import NEVER_READ, Stamp, stamp

# A store that vanishes is more often being restored or remounted than deleted.
_VANISHED_GRACE_SECONDS = 60.0

Row = TypeVar("Row")


class StoreFile(ABC, Generic[Row]):
    __slots__ = ("_stamp", "_vanished_at", "exists", "path", "problem", "rows")

    def __init__(self, path: str) -> None:
        self.path = path
        self.rows: dict[str, Row] = {}
        self.exists = False
        self.problem: str | None = None
        self._stamp = NEVER_READ
        self._vanished_at: float | None = None

    @abstractmethod
    def read_changes(self) -> dict[str, Row | None]:
        """At least the rows that differ from `rows`, with None for those that are gone. Raises `Unreadable`."""

    @property
    def unsettled(self) -> bool:
        """Whether it must be read again soon, even if no event comes."""
        return not self._stamp.settled

    def distrust(self) -> None:
        self._stamp = NEVER_READ

    def refresh(self) -> list[tuple[Row | None, Row | None]]:
        """The rows that changed, each as (old, new)."""
        current = stamp(database_files(self.path))
        if self._stamp.vouches_for(current):
            return []
        try:
            exists, found = self._read(current)
        except Unreadable as error:
            self.problem, self._stamp = str(error), NEVER_READ
            return []
        self.problem, self._stamp, self._vanished_at, self.exists = None, current, None, exists
        changes = []
        for key, new in found.items():
            if (old := self.rows.get(key)) != new:
                changes.append((old, new))
                if new is None:
                    del self.rows[key]
                else:
                    self.rows[key] = new
        return changes

    def replacing_all(self, rows: dict[str, Row]) -> dict[str, Row | None]:
        return {**dict.fromkeys(self.rows), **rows}

    def _read(self, current: Stamp) -> tuple[bool, dict[str, Row | None]]:
        if current.marks[0]:
            with suppress(NotYetMade):
                return True, self.read_changes()
        self._vanished_at = self._vanished_at or time.monotonic()
        if self.rows and time.monotonic() - self._vanished_at < _VANISHED_GRACE_SECONDS:
            raise Unreadable(f"{self.path} has disappeared")
        return False, self.replacing_all({})


def read_json_object(path: str) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            content = json.load(file)
    except OSError as error:
        raise Unreadable(f"{path} cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError):
        raise Unreadable(f"{path} is not valid JSON") from None
    if not isinstance(content, dict):
        raise Unreadable(f"{path} does not hold an object")
    return content


def seconds(milliseconds: object) -> float:
    return milliseconds / 1000 if isinstance(milliseconds, int | float) and 0 < milliseconds < 2**53 else 0.0


def text(value: object) -> str | None:
    return value if isinstance(value, str) and value.strip() else None
