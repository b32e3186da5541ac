"""What the rules need to know about the gateway's process. Paths are as the gateway sees them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

from desired_state import collation, paths
from desired_state.javascript import trim


class Owner(NamedTuple):
    uid: int
    gid: int

    def __str__(self) -> str:
        return f"{self.uid}:{self.gid}"


class EngineMount(NamedTuple):
    """One line of a container's mount table."""

    source: str
    target: str
    writable: bool = True
    kind: str = "bind"


class Disk(Protocol):
    """The gateway's file system, as far as the hash depends on it."""

    def is_dir(self, path: str) -> bool: ...

    def real_path(self, path: str) -> str:
        """With symlinks resolved as far as the path exists."""

    def owner(self, path: str) -> Owner | None: ...

    def is_hidden(self, path: str) -> bool:
        """Whether the gateway can see this path and we cannot."""


@dataclass(frozen=True)
class Gateway:
    env: Mapping[str, str] = field(repr=False)
    cwd: str
    user: Owner
    mounts: tuple[EngineMount, ...] | None = None  # None unless it runs in a container
    default_state_dir: str = "~/.openclaw"

    def variable(self, name: str) -> str:
        return trim(self.env.get(name, ""))

    @cached_property
    def os_home(self) -> str:
        return paths.expand(self.variable("HOME"), "/", self.cwd)

    @cached_property
    def home(self) -> str:
        return paths.expand(self.variable("OPENCLAW_HOME") or "~", self.os_home, self.cwd)

    @cached_property
    def state_dir(self) -> str:
        return self.expand(self.variable("OPENCLAW_STATE_DIR") or self.default_state_dir)

    @cached_property
    def language(self) -> str:
        return collation.language(self.env)

    def expand(self, path: str) -> str:
        return paths.expand(path, self.home, self.cwd)

    def host_path(self, path: str) -> str | None:
        """Where the engine's host has `path`; None if it exists only inside the gateway's container."""
        if self.mounts is None:
            return path
        mount = covering_mount(self.mounts, path)
        return paths.rebase(path, mount.target, mount.source) if mount and mount.source else None


def covering_mount(mounts: tuple[EngineMount, ...], path: str) -> EngineMount | None:
    covering = [mount for mount in mounts if paths.is_inside(mount.target, path)]
    return max(covering, key=lambda mount: len(mount.target), default=None)
