"""Sandbox folders that no container mounts and no active session needs. Only `clawherd gc` ever deletes one."""

import os
import re
import secrets
import shutil
import time
from contextlib import suppress
from typing import NamedTuple

from controller.situation import active_until
from controller.world import World
from desired_state import naming, paths
from desired_state.backends import backend_named

_SLUG = re.compile(r"workspace-[0-9a-f]{32}|[a-z0-9._-]{1,32}-[0-9a-f]{8}")


class Folder(NamedTuple):
    path: str
    size: int
    last_used: float


def unused_folders(world: World) -> list[str]:
    """As we see them. Empty while anything that could speak for a folder cannot be read."""
    with world.lock:
        config, disk, now = world.config, world.inputs.disk, time.time()
        if world.blind(None):
            return []
        agents = config.agents()
        roots = {agent.sandbox.workspace_root for agent in agents} | {config.default_sandbox.workspace_root}
        roots -= {agent.sandbox.workspace_root for agent in agents if agent.sandbox.scope == "shared"}
        roots.add(f"{config.gateway.state_dir}/sandbox/skills-workspaces")
        members = list(world.demand.members())
        needed = {
            member.identity.scope_key
            for member in members
            if member.keep_warm
            or member.session.running
            or now < active_until(member.session.updated_at, config.settings(member.identity.agent).idle_hours)
        }
        entries = [entry for name in world.registry.names() if (entry := world.registry.get(name))]
        needed |= {entry.scope_key for entry in entries if backend_named(entry.backend).kind != "container"}
        mounted = {
            m.source for t in world.inventory.by_id.values() if t.container.is_sandbox for m in t.container.mounts
        }
        workspaces = {agent.workspace for agent in agents} | {member.identity.workspace for member in members}
        disk.forget()
        workspaces |= {disk.real_path(workspace) for workspace in workspaces}
        located = [(disk.real_path(root), disk.local(disk.real_path(root))) for root in sorted(roots)]

    slugs = {naming.slug(scope_key, config.release) for scope_key in needed}
    folders = []
    for root, local in located:
        host_root = config.gateway.host_path(root) or root
        in_use = slugs | _children_holding(root, workspaces) | _children_holding(host_root, mounted)
        in_use |= _children_holding(os.path.realpath(host_root), set(map(os.path.realpath, mounted)))
        if local and os.path.isdir(local) and root not in workspaces and host_root not in mounted:
            with suppress(OSError), os.scandir(local) as listing:
                names = [e.name for e in listing if _SLUG.fullmatch(e.name) and e.is_dir(follow_symlinks=False)]
                folders += [os.path.join(local, name) for name in sorted(names) if name not in in_use]
    return folders


def _children_holding(root: str, inside: set[str]) -> set[str]:
    return {path[len(root) + 1 :].partition("/")[0] for path in inside if paths.is_inside(root, path)}


def measure(folder: str) -> Folder:
    size, last_used = 0, 0.0
    for parent, _, files in os.walk(folder):
        for path in [parent, *(os.path.join(parent, name) for name in files)]:
            with suppress(OSError):
                status = os.lstat(path)
                size += status.st_size if path != parent else 0
                last_used = max(last_used, status.st_mtime)
    return Folder(folder, size, last_used)


def delete(world: World, folders: list[str]) -> list[str]:
    """Looks again first, and returns those that were still unused."""
    world.observe_engine()
    world.observe_files(None)
    unused = sorted(set(folders) & set(unused_folders(world)))
    # All go out of the gateway's sight first, as deleting can take long enough for a session to return.
    aside = {folder: os.path.join(os.path.dirname(folder), f"deleting-{secrets.token_hex(4)}") for folder in unused}
    for folder, hidden in aside.items():
        os.rename(folder, hidden)
    for hidden in aside.values():
        shutil.rmtree(hidden)
    return unused
