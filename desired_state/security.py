"""The gateway's refusals. It does not validate a container that it adopts, so each of them is ours to make."""

import re
from collections.abc import Mapping

from desired_state import paths
from desired_state.binds import Bind
from desired_state.errors import InvalidConfig, KeyPath, Refusal
from desired_state.gateway import Disk, Gateway
from desired_state.javascript import trim
from desired_state.releases import Release
from desired_state.schema import Browser, Docker

_SYSTEM_PATHS = "/etc /private/etc /proc /sys /dev /root /boot /run /var/run /private/var/run"
_HOME_SECRETS = (".aws", ".cargo", ".config", ".docker", ".gnupg", ".netrc", ".npm", ".ssh")
_PODMAN_INIT = "/run/podman-init"
_RESERVED_TARGETS = ("/workspace", "/agent")


def check_block(path: KeyPath, block: Docker | Browser, docker: Docker, release: Release) -> None:
    """What makes one `docker` or `browser` block, taken alone, invalid."""
    for index, bind in enumerate(block.get("binds", [])):
        if not (trim(bind) if release.trims_binds else bind).startswith("/"):
            raise InvalidConfig((*path, "binds", index), "must be /absolute/source:/target, with :ro if read-only")
    if fault := _network_fault(block.get("network", ""), docker):
        raise InvalidConfig((*path, "network"), fault)
    for key in ("seccompProfile", "apparmorProfile"):
        if trim(str(block.get(key, ""))).lower() == "unconfined":
            raise InvalidConfig((*path, key), "the gateway does not allow unconfined")


def env_file_fault(env: Mapping[str, str]) -> tuple[str, str] | None:
    """The first variable that an env file cannot carry, and why."""
    for name, value in env.items():
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            return name, "a variable's name takes letters, digits and underscores, and starts with no digit"
        if re.search(r"[\r\n\0]", value):
            return name, "a variable's value must be a single line"
    return None


def check_create(docker: Docker, roots: tuple[str, ...], gateway: Gateway, release: Release, disk: Disk) -> None:
    """What the gateway checks on the merged settings, just before it creates a container."""
    for text in docker.get("binds", []):
        _check_bind(Bind.parse(text), docker, roots, gateway, release, disk)
    if fault := _network_fault(docker["network"], docker):
        raise Refusal("network-blocked", f"docker.network: {fault}")


def check_podman_init(targets: list[str]) -> None:
    for target in map(paths.normalise, targets):
        if paths.is_inside(target, _PODMAN_INIT) or paths.is_inside(_PODMAN_INIT, target):
            raise Refusal("invalid-value", f"the mount at {target} would hide Podman's init process")


def _network_fault(network: str, docker: Docker) -> str | None:
    network = trim(network).lower()
    if network == "host":
        return "the gateway does not allow the host's network; use bridge or none"
    if network.startswith("container:") and not docker.get("dangerouslyAllowContainerNamespaceJoin"):
        return "joining a container's network needs dangerouslyAllowContainerNamespaceJoin"
    return None


def _check_bind(
    bind: Bind, docker: Docker, roots: tuple[str, ...], gateway: Gateway, release: Release, disk: Disk
) -> None:
    written = paths.normalise(trim(bind.source))
    forms = (written, disk.real_path(written))
    blocked = _SYSTEM_PATHS.split()
    if release.blocks_home_secrets:
        homes = {gateway.home, gateway.os_home}
        homes |= {disk.real_path(home) for home in homes}
        blocked += [paths.join(home, name) for home in sorted(homes) for name in _HOME_SECRETS]
    for source in forms:
        for path in blocked:
            covers = paths.is_inside(source, path) and (release.blocks_parents or source == "/")
            if covers or paths.is_inside(path, source):
                raise Refusal("bind-blocked", f"the bind of {bind.source} would expose {path}; no setting allows that")

    reserved = any(paths.is_inside(target, paths.normalise(trim(bind.target))) for target in _RESERVED_TARGETS)
    if reserved and not docker.get("dangerouslyAllowReservedContainerTargets"):
        raise Refusal(
            "bind-reserved-target",
            f"the bind at {bind.target} covers a path of the gateway's own; "
            "choose another target, or set dangerouslyAllowReservedContainerTargets",
        )

    allowed = [*roots, *map(disk.real_path, roots)]
    outside = not all(any(paths.is_inside(root, source) for root in allowed) for source in forms)
    if outside and not docker.get("dangerouslyAllowExternalBindSources"):
        raise Refusal(
            "bind-outside-roots",
            f"the bind source {bind.source} lies outside the agent's workspace; "
            "move it there, or set dangerouslyAllowExternalBindSources",
        )
    for source in filter(disk.is_hidden, forms):
        raise Refusal("path-hidden", f"clawherd cannot see the bind source {source} to check it; mount it read-only")
