"""Follows a path in a sandbox to its mount and its file on the host."""

import os
import posixpath
import re
import stat
from contextlib import suppress
from typing import Any

from controller.inquiry import Inquiry
from desired_state import labels, paths
from desired_state.container_spec import container_spec
from desired_state.errors import Refusal
from desired_state.gateway import EngineMount, Gateway, Owner, covering_mount
from desired_state.record import Record
from observers.disk import GatewayDisk
from observers.engine import Engine, EngineDown, EngineRefused, mount_table


def whereabouts(inquiry: Inquiry, engine: Engine, path: str) -> dict[str, Any]:
    record = inquiry.record
    if record is None and inquiry.identity:
        raise Refusal(
            "remote",
            f"this session's files are on the {inquiry.agent.sandbox.backend.name} backend, out of clawherd's sight",
        )
    if record is None:
        return _unsandboxed(inquiry, path)
    details = None
    with suppress(EngineDown, EngineRefused):
        details = engine.inspect(record.name)
    outdated = details is not None and not record.accepts((details["Config"]["Labels"] or {}).get(labels.CONFIG_HASH))
    settings, host, mounts = (
        (details["Config"], details["HostConfig"], mount_table(details)) if details else _as_configured(inquiry, record)
    )

    # The container is a process with a mount table, as a containerised gateway is.
    view = Gateway({}, settings["WorkingDir"] or "/", Owner(0, 0), mounts)
    disk = GatewayDisk(view, inquiry.disk.own_mounts)
    real = disk.real_path(posixpath.join(view.cwd, path))
    mount = covering_mount(mounts, real)
    if mount is None:
        writable, why = (
            (False, "the root file system is read-only")
            if host["ReadonlyRootfs"]
            else (None, "the image's permissions decide")
        )
    elif mount.kind == "tmpfs":
        writable = "ro" not in host["Tmpfs"].get(mount.target, "").split(",")
        why = "it is in memory" if writable else "the tmpfs is read-only"
    elif not mount.writable:
        writable, why = False, "the mount is read-only"
    else:
        overrides = not {"ALL", "CAP_DAC_OVERRIDE", "DAC_OVERRIDE"} & set(host["CapDrop"] or [])
        writable, why = _permits(disk, real, mount, settings["User"], overrides, inquiry.config.gateway.user)
    return {
        "sandboxed": True,
        "name": record.name,
        "basis": "container" if details else "config",
        "outdated": outdated,
        "path": real,
        "mount": mount
        and {
            "kind": mount.kind,
            "source": mount.source or None,
            "target": mount.target,
            "readOnly": not mount.writable,
        },
        "hostPath": view.host_path(real),
        "exists": disk.status(real) is not None if disk.local(real) else None,
        "user": settings["User"] or "the image's",
        "writable": writable,
        "why": why,
        "survivesRebuild": mount is not None and mount.kind == "bind",
    }


def _as_configured(inquiry: Inquiry, record: Record) -> tuple[Any, Any, tuple[EngineMount, ...]]:
    spec = container_spec(inquiry.config, record)
    binds = [EngineMount(paths.normalise(b.source), b.place, not b.read_only) for b in record.binds if b.target]
    return spec, spec["HostConfig"], (*binds, *mount_table(spec))


def _unsandboxed(inquiry: Inquiry, path: str) -> dict[str, Any]:
    gateway, disk = inquiry.config.gateway, inquiry.disk
    real = disk.real_path(paths.expand(path, gateway.os_home, inquiry.agent.workspace))
    writable, why = _permits(disk, real, EngineMount("/", "/"), str(gateway.user), True, gateway.user)
    exists = disk.status(real) is not None if disk.local(real) else None
    answer = {"sandboxed": False, "path": real, "hostPath": gateway.host_path(real), "exists": exists}
    return answer | {"user": str(gateway.user), "writable": writable, "why": why, "survivesRebuild": True}


def _permits(
    disk: GatewayDisk, path: str, mount: EngineMount, user: str, root_overrides: bool, creator: Owner
) -> tuple[bool | None, str]:
    ids = re.fullmatch(r"([0-9]+)(?::([0-9]+))?", user.strip().replace("root", "0"))
    if ids is None or disk.local(path) is None:
        return None, "clawherd cannot see the file" if ids else "only the image knows this user's id"
    while disk.status(path) is None and path != mount.target:
        path = os.path.dirname(path)  # a new file needs its folder to be writable
    status = disk.status(path)
    owner, mode = (Owner(status.st_uid, status.st_gid), status.st_mode) if status else (creator, 0o755)
    uid, gid = int(ids[1]), int(ids[2] or 0)
    bit = stat.S_IWUSR if uid == owner.uid else stat.S_IWGRP if gid == owner.gid else stat.S_IWOTH
    return bool(mode & bit) or (
        uid == 0 and root_overrides
    ), f"{path} belongs to {owner}, with mode {stat.S_IMODE(mode):o}"
