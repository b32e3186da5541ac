"""Makes the folders that a container mounts before the engine does, which would make them root's."""

import os
from contextlib import suppress

from controller.files import make_folder
from desired_state import paths
from desired_state.errors import Refusal
from desired_state.record import Record
from observers.disk import GatewayDisk


def prepare(record: Record, disk: GatewayDisk) -> None:
    """Raises `Refusal` or `OSError`. `disk` must be the caller's own."""
    mounts = record.mounts
    for folder in mounts.folders:
        # An agent can put a symlink in the place of its skills. The engine would follow it; the gateway replaces it.
        is_skills = any(mount.source == folder for mount in mounts.skills)
        if is_skills and disk.real_path(folder) != f"{disk.real_path(os.path.dirname(folder))}/skills":
            raise Refusal("skills-replaced", f"{folder} is a symlink, which the gateway replaces at the next turn")
        _make(folder, disk)
    for source in mounts.sources.values():
        with suppress(OSError):  # the operator's own bind, which may lie where only the engine can write
            _make(source, disk)
    disk.forget()
    for target, source in mounts.sources.items():
        outer = max((t for t in mounts.sources if t != target and paths.is_inside(t, target)), key=len, default=None)
        if outer and disk.is_dir(source) and disk.is_dir(mounts.sources[outer]):
            root = disk.real_path(mounts.sources[outer])
            mount_point = disk.real_path(paths.rebase(target, outer, root))
            if paths.is_inside(root, mount_point):
                _make(mount_point, disk)
    disk.forget()


def _make(folder: str, disk: GatewayDisk) -> None:
    local, user = disk.local(disk.real_path(folder)), disk.gateway.user
    if local is None or os.path.lexists(local):
        return
    if os.geteuid() not in (0, user.uid):
        raise Refusal("wrong-user", f"{folder} must belong to the gateway's user; run clawherd as {user}")
    make_folder(local, user)
