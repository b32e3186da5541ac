"""The gateway's file system, seen from here.

Three parties may each have their own path for one folder: the gateway, the engine's host and clawherd.
"""

import os
import stat
from contextlib import suppress

from desired_state import paths
from desired_state.gateway import EngineMount, Gateway, Owner

_MAX_SYMLINKS = 40


class GatewayDisk:
    """Answers are kept until `forget`, so that one decision sees one state of the disk.

    `own_mounts` is how the host's folders appear to us; None where we see the host itself.
    """

    def __init__(self, gateway: Gateway, own_mounts: tuple[EngineMount, ...] | None = None) -> None:
        self.gateway = gateway
        self.own_mounts = own_mounts
        self._statuses: dict[str, os.stat_result | None] = {}
        self._real_paths: dict[str, str] = {"/": "/"}
        self.state_dir = self.local(gateway.state_dir) or gateway.state_dir

    def forget(self) -> None:
        self._statuses = {}
        self._real_paths = {"/": "/"}

    def local(self, path: str) -> str | None:
        host_path = self.gateway.host_path(path)
        if host_path is None or self.own_mounts is None:
            return host_path
        covering = [mount for mount in self.own_mounts if mount.source and paths.is_inside(mount.source, host_path)]
        mount = max(covering, key=lambda mount: len(mount.source), default=None)
        return paths.rebase(host_path, mount.source, mount.target) if mount else None

    def is_hidden(self, path: str) -> bool:
        return self.own_mounts is not None and self.gateway.host_path(path) is not None and self.local(path) is None

    def status(self, path: str) -> os.stat_result | None:
        return self._link_status(self.real_path(path))

    def is_dir(self, path: str) -> bool:
        status = self.status(path)
        return status is not None and stat.S_ISDIR(status.st_mode)

    def owner(self, path: str) -> Owner | None:
        status = self.status(path)
        return Owner(status.st_uid, status.st_gid) if status else None

    def real_path(self, path: str, hops: int = 0) -> str:
        """Symlinks are followed by hand, since their targets are in the gateway's terms."""
        if (known := self._real_paths.get(path)) is not None:
            return known
        parent, _, name = path.rpartition("/")
        parent = self.real_path(parent or "/", hops)
        real = paths.join(parent, name) if name in ("", ".", "..") else f"{parent.rstrip('/')}/{name}"
        status = self._link_status(real)
        if status and stat.S_ISLNK(status.st_mode) and hops < _MAX_SYMLINKS:
            with suppress(OSError):  # it was replaced this instant
                real = self.real_path(os.path.join(parent, os.readlink(self.local(real) or real)), hops + 1)
        self._real_paths[path] = real
        return real

    def _link_status(self, path: str) -> os.stat_result | None:
        statuses = self._statuses
        if path not in statuses:
            local = self.local(path)
            try:
                statuses[path] = os.lstat(local) if local else None
            except (OSError, ValueError):
                statuses[path] = None
        return statuses[path]
