"""All that `plan()` is told about one sandbox. Times are seconds since the epoch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from desired_state.record import Record
from desired_state.scope_keys import Unreached
from observers.facts import Container, Processes


class Cause(NamedTuple):
    reason: str
    message: str


class Ownership(Enum):
    BUILT_BY_US = "clawherd"
    BUILT_BY_GATEWAY = "gateway"
    UNREGISTERED = "unregistered"  # mounts this gateway's folders, but is not in its registry
    FOREIGN = "foreign"


class Failure(NamedTuple):
    reason: str
    message: str
    attempt: str  # what was tried; trying something else starts afresh
    tries: int
    at: float
    retry_at: float


@dataclass(slots=True, kw_only=True)
class Desired:
    name: str
    agent: str | None = None
    scope_key: str | None = None
    backend: str = "docker"
    browser: bool = False
    guest: bool = False
    needed: bool = False  # a session would use it, if that session were active
    keep_warm: bool = False
    admitted: bool = True  # within `maxSandboxes`
    last_used: float = 0.0
    idle_hours: int = 24
    max_age_days: int = 7
    records: tuple[Record, ...] = ()  # the first is the one to build; several where agents disagree
    unreached: Unreached | None = None
    unmanaged: Cause | None = None
    refusal: Cause | None = None
    warnings: tuple[str, ...] = ()

    @property
    def active_until(self) -> float:
        return float("inf") if self.keep_warm else active_until(self.last_used, self.idle_hours) if self.needed else 0

    @property
    def idle_at(self) -> float:
        return idle_at(self.last_used, self.idle_hours)


def active_until(last_used: float, idle_hours: int) -> float:
    return idle_at(last_used, idle_hours or 24)


def idle_at(last_used: float, idle_hours: int) -> float:
    """When the gateway's idle limit is reached. A limit of 0 is none."""
    return last_used + idle_hours * 3600 if idle_hours else float("inf")


@dataclass(slots=True, kw_only=True)
class Observed:
    live: Container | None = None  # the container that has the real name
    ownership: Ownership = Ownership.BUILT_BY_US
    staged: tuple[Container, ...] = ()
    abandoned: tuple[Container, ...] = ()  # builds that a crash interrupted
    retired: tuple[tuple[Container, float], ...] = ()  # each with the time from which it may go
    processes: Mapping[str, Processes] = field(default_factory=dict)  # by container id, where we have looked
    replaced_sources: frozenset[str] = frozenset()  # ids of containers whose mounted folder is another one now
    images: Mapping[str, str | None] = field(default_factory=dict)  # reference to id; None if the engine lacks it
    stopped_at: float | None = None
    adopted: bool = False  # the gateway's registry lists the name

    turn: str | None = None  # the session whose turn may be using this sandbox
    quiet_at: float = 0.0  # until then a turn may be starting unseen
    reloaded_at: float = 0.0  # from then on the gateway has our config
    clock_jumped_at: float = 0.0

    blind: Cause | None = None  # something that we depend on cannot be read
    doubt: Cause | None = None  # our hash is unproven or wrong
    disputed: bool = False  # the doubt is that it is wrong
    withdraw: Cause | None = None  # take back what we built, and build no more
    suspended: bool = False
    rebuild_requested: bool = False
    failure: Failure | None = None

    hot_window: float = 300.0
    leftover_limit: float | None = None
    pulls_images: bool = False
    refuses_other_mounts: bool = False  # the gateway fails turns in a hot container whose mounts are not current
