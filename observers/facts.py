"""What the observers report, as plain values. Times are seconds since the epoch."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from desired_state import labels
from desired_state.gateway import EngineMount


class Unreadable(Exception):
    """A store or the registry cannot be read. That is not the same as empty."""


class NotYetMade(Unreadable):
    """The gateway has created the database, but none of its tables."""


@dataclass(frozen=True, slots=True)
class Container:
    id: str
    name: str
    state: str
    image_id: str
    built_at: float
    labels: Mapping[str, str]
    mounts: tuple[EngineMount, ...]

    @property
    def config_hash(self) -> str | None:
        return self.labels.get(labels.CONFIG_HASH)

    @property
    def scope_key(self) -> str | None:
        return self.labels.get(labels.SCOPE_KEY)

    @property
    def is_sandbox(self) -> bool:
        return labels.SANDBOX in self.labels

    @property
    def is_browser(self) -> bool:
        return labels.BROWSER in self.labels

    @property
    def running(self) -> bool:
        return self.state == "running"


class Processes(NamedTuple):
    """What runs in a container beyond its keep-alive."""

    seen_at: float
    started: tuple[float, ...]


class Image(NamedTuple):
    id: str
    has_entrypoint: bool


class RegistryEntry(NamedTuple):
    name: str
    scope_key: str
    backend: str
    browser: bool
    created_at: float
    last_used_at: float
    config_hash: str | None
    workspace: str | None


class Lease(NamedTuple):
    """The gateway's claim on its state folder, which it renews while it lives."""

    host: str
    started_at: float
    expires_at: float
