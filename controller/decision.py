"""What `plan()` says about one sandbox."""

from enum import StrEnum
from typing import NamedTuple

from observers.facts import Container


class Phase(StrEnum):
    READY = "Ready"
    PENDING = "Pending"
    REBUILD_PENDING = "RebuildPending"
    STALE = "Stale"
    FAILED = "Failed"
    SUSPENDED = "Suspended"
    UNMANAGED = "Unmanaged"
    FOREIGN = "Foreign"


class Verb(StrEnum):
    CREATE = "create"
    REPLACE = "replace"
    START = "start"
    DELETE = "delete"  # rename aside; `remove` follows once it has drained
    RESTORE = "restore"  # give a retired container its name back
    REMOVE = "remove"
    DISCARD = "discard"  # remove a container that never had a real name


class Action(NamedTuple):
    verb: Verb
    reason: str
    message: str
    target: Container | None = None
    staged: Container | None = None  # for create and replace: the finished build, if there is one
    swap: bool = True  # false while a build may go ahead, but not yet take the name


class Decision(NamedTuple):
    phase: Phase
    reason: str
    message: str
    action: Action | None = None
    waiting_for: str | None = None
    waiting_until: float | None = None
    review_at: float | None = None  # when time alone can change this decision
    settling: bool = False  # it waits for seconds, not for a user
    watches_processes: bool = False
