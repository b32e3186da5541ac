"""What a sandbox mounts: its workspace, the skills, a subagent's attachments and the operator's binds."""

from collections.abc import Iterator
from typing import NamedTuple

from desired_state import naming, paths
from desired_state.binds import Bind
from desired_state.config import Config
from desired_state.errors import Refusal
from desired_state.gateway import Disk, EngineMount, Gateway, covering_mount
from desired_state.identity import Identity
from desired_state.schema import Docker

_SYNCED_SKILLS = ".openclaw/sandbox-skills"


class Managed(NamedTuple):
    """A mount that the gateway adds by itself."""

    source: str
    target: str
    read_only: bool


class MountPlan(NamedTuple):
    workspace: str  # the folder mounted at the workdir
    binds: list[str]  # as the engine gets them
    skills: list[Managed]
    folders: list[str]  # the sources that the gateway would create first
    sources: dict[str, str]  # by target: the source as the gateway sees it


def plan_mounts(config: Config, identity: Identity, docker: Docker, disk: Disk) -> MountPlan:
    release, access, workdir = config.release, identity.access, docker["workdir"]
    root = config.agent(identity.agent).sandbox.workspace_root
    slug = naming.slug(identity.scope_key, release)
    scratch = root if identity.scope_key == naming.SHARED else paths.join(root, slug)
    workspace = identity.workspace if access == "rw" else scratch

    is_own = workspace == identity.workspace
    read_only = access in release.read_only_under and (is_own or not release.read_only_needs_agent_workspace)
    managed = [Managed(workspace, workdir, read_only)]
    if access == "ro" and not is_own:
        managed.append(Managed(identity.workspace, "/agent", True))

    skills, synced = [], []
    if access in release.skill_mounts_under:
        base = workdir if workdir == "/" else workdir.removesuffix("/")
        # The gateway makes its synced folder just before it hashes, so that one counts even if it isn't there yet.
        synced_root = paths.join(config.gateway.state_dir, "sandbox/skills-workspaces", slug, _SYNCED_SKILLS)
        synced = [paths.join(synced_root if access == "rw" else scratch, "skills")]
        if is_own and access != "rw":  # it syncs no workspace into itself
            synced = []
        for name in ("skills", ".agents/skills"):
            source = paths.join(workspace, name)
            if source in synced or _holds_skills(workspace, source, disk):
                skills.append(Managed(source, f"{base}/{name}", True))
        if access == "rw":
            skills.append(Managed(synced[0], f"{base}/{_SYNCED_SKILLS}/skills", True))

    folders = [*(mount.source for mount in managed), *synced]
    protected = list(skills)
    if identity.attachments and identity.scope != "shared":
        protected.append(Managed(disk.real_path(identity.attachments), "/openclaw/attachments", True))
    custom = [Bind.parse(text) for text in docker.get("binds", [])]
    if release.plans_mounts:
        roots = [workspace, identity.workspace, *synced, *filter(None, [identity.attachments])]
        binds = _merge_by_target(config, identity, managed, protected, custom, roots, disk)
    else:
        binds = [*(_spell(config, m) for m in managed), *(b.text for b in custom), *(_spell(config, m) for m in skills)]
    sources = {paths.normalise(mount.target): mount.source for mount in managed + protected}
    sources |= {bind.place: paths.normalise(bind.source) for bind in custom if bind.text in binds}
    return MountPlan(workspace, binds, skills, folders, sources)


def _holds_skills(workspace: str, source: str, disk: Disk) -> bool:
    if not disk.is_dir(source):
        return False
    real = disk.real_path(source)
    is_symlink = real != paths.join(disk.real_path(paths.join(source, "..")), "skills")
    return not is_symlink and paths.is_inside(disk.real_path(workspace), real)


def _spell(config: Config, mount: Managed) -> str:
    return f"{mount.source}:{mount.target}{config.release.bind_options[mount.read_only]}"


def _merge_by_target(
    config: Config,
    identity: Identity,
    managed: list[Managed],
    protected: list[Managed],
    custom: list[Bind],
    roots: list[str],
    disk: Disk,
) -> list[str]:
    guarded = {paths.normalise(mount.target) for mount in protected}
    kept = {bind.place: bind.text for bind in custom if bind.place not in guarded}
    by_target = {paths.normalise(mount.target): mount for mount in managed + protected}
    targets = [*by_target, *kept]
    translates = config.gateway.mounts is not None and config.agent(identity.agent).sandbox.backend.translates_sources
    binds = {}
    for target, mount in by_target.items():
        if target not in kept:
            mount = mount._replace(target=target)
            for placed in _on_host(config.gateway, mount, targets, roots, disk) if translates else [mount]:
                binds[placed.target] = _spell(config, placed)
    return list((binds | kept).values())


def _on_host(gateway: Gateway, mount: Managed, targets: list[str], roots: list[str], disk: Disk) -> Iterator[Managed]:
    """A mount of a containerised gateway in the engine's terms, then the gateway's own mounts below it."""
    table = gateway.mounts or ()
    source = disk.real_path(mount.source)
    if not any(paths.is_inside(disk.real_path(root), source) for root in roots):
        raise Refusal("mount-source", f"{mount.source} leads out of the workspace")
    backing = _bind(covering_mount(table, source), source)
    if not (backing.writable or mount.read_only):
        raise Refusal("mount-source", f"{source} is read-only in the gateway's container; mount it writable")
    yield mount._replace(source=paths.rebase(source, backing.target, backing.source))

    shadows = [target for target in targets if target != mount.target and paths.is_inside(mount.target, target)]
    for nested in sorted(table, key=lambda nested: nested.target):
        if nested.target != source and paths.is_inside(source, nested.target):
            target = paths.rebase(nested.target, source, mount.target)
            if not any(paths.is_inside(shadow, target) for shadow in shadows):
                yield Managed(_bind(nested, nested.target).source, target, mount.read_only or not nested.writable)


def _bind(mount: EngineMount | None, path: str) -> EngineMount:
    if mount is None or mount.kind != "bind":
        held = f"lies on a {mount.kind}" if mount else "is not mounted from the host"
        raise Refusal("mount-source", f"{path} {held} in the gateway's container; bind-mount it from the host")
    return mount
