"""Finds the gateway: its environment, its user and, if it runs in a container, its mount table.

All three go into the hash. They come from the gateway's container where the engine shows it, then from what the
operator states, and are otherwise taken to be our own.
"""

import os
import re
import socket
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from desired_state import paths
from desired_state.gateway import EngineMount, Gateway, Owner, covering_mount
from observers.config_error import ConfigError
from observers.disk import GatewayDisk
from observers.engine import Engine, mount_table, timestamp
from observers.facts import Container, Lease
from observers.options import NO_CONTAINER, Options
from observers.registry import STATE_DATABASE

_PLACE_VARIABLES = re.compile(r"HOME|LANG|LC_\w+|OPENCLAW_(HOME|PROFILE|\w+_(DIR|PATH|ROOTS))")
# Files that only a gateway makes, so their owner is its user.
_FOOTPRINTS = (STATE_DATABASE, "identity/device.json", "logs/config-health.json")


@dataclass(frozen=True)
class Sighting:
    gateway: Gateway
    own_mounts: tuple[EngineMount, ...] | None = None
    container: str | None = None
    hostname: str | None = None
    image_version: str | None = None
    from_memory: bool = False  # its container is gone, and its other variables with it
    running: bool | None = field(default=None, compare=False)
    started_at: float | None = field(default=None, compare=False)

    def disk(self) -> GatewayDisk:
        return GatewayDisk(self.gateway, self.own_mounts)

    def to_remember(self) -> dict[str, Any]:
        """Enough to compute names while the container is away, and no secret."""
        gateway = self.gateway
        env = {name: value for name, value in gateway.env.items() if _PLACE_VARIABLES.fullmatch(name)}
        facts = {"env": env, "cwd": gateway.cwd, "mounts": [list(mount) for mount in gateway.mounts or ()]}
        own_mounts = self.own_mounts and [list(mount) for mount in self.own_mounts]
        return facts | {"container": self.container, "hostname": self.hostname, "ownMounts": own_mounts}


def native_gateway(options: Options) -> Gateway:
    """A gateway with our own environment. Its `state_dir` is where we find the state folder."""
    env = {"HOME": os.path.expanduser("~"), **os.environ}
    if options.profile and options.profile.lower() != "default":
        env["OPENCLAW_PROFILE"] = options.profile
        env.setdefault("OPENCLAW_STATE_DIR", f"~/.openclaw-{options.profile}")
    gateway = Gateway(env, os.getcwd(), Owner(os.getuid(), os.getgid()))
    if options.state_dir:
        gateway = _with_state(gateway, os.path.abspath(os.path.expanduser(options.state_dir)))
    elif not gateway.variable("OPENCLAW_STATE_DIR") and not os.path.exists(gateway.state_dir):
        legacy = paths.join(gateway.home, ".clawdbot")
        gateway = replace(gateway, default_state_dir=legacy) if os.path.exists(legacy) else gateway
    return gateway


def has_run(state_dir: str) -> bool:
    return any(os.path.exists(os.path.join(state_dir, name)) for name in _FOOTPRINTS)


def find_gateway(
    options: Options, engine: Engine, others: list[Container] | None, lease: Lease | None, remembered: dict[str, Any]
) -> Sighting:
    """`others` are the engine's containers that are not sandboxes; None if the engine was not or could not be asked."""
    native = native_gateway(options)
    state_dir = native.state_dir
    native = replace(native, user=gateway_user(options, native))
    ourselves = _own_container(others or [])
    own_mounts = ourselves.mounts if ourselves else None
    host_state = replace(native, mounts=own_mounts).host_path(os.path.realpath(state_dir)) or state_dir
    live_host = lease.host if lease and lease.expires_at > time.time() else None

    found = None
    if options.gateway_mounts:
        found = _as_stated(options, native, own_mounts)
    elif options.gateway_container != NO_CONTAINER:
        candidates = [container for container in others or [] if container is not ourselves]
        found = _in_container(options, engine, candidates, host_state, native.user, live_host)
        found = found and replace(found, own_mounts=own_mounts)
        if not found and remembered and (others is None or live_host in (None, remembered["hostname"])):
            found = _from_memory(remembered, native.user, state_dir)
        if not found and options.gateway_container:
            found = Sighting(native, own_mounts, options.gateway_container, from_memory=True)
    if not found:
        if own_mounts:
            native = _with_state(native, options.gateway_state_dir or host_state, move_home=True)
        found = Sighting(native, own_mounts)
    return replace(found, gateway=replace(found.gateway, env={**found.gateway.env, **dict(options.gateway_env)}))


def gateway_user(options: Options, native: Gateway) -> Owner:
    for name in (*_FOOTPRINTS, "."):
        with suppress(OSError):
            status = os.stat(os.path.join(native.state_dir, name))
            return options.gateway_user or Owner(status.st_uid, status.st_gid)
    return options.gateway_user or native.user


def _with_state(gateway: Gateway, state_dir: str, *, move_home: bool = False) -> Gateway:
    if move_home and os.path.basename(state_dir) == ".openclaw" and gateway.home != os.path.dirname(state_dir):
        gateway = replace(gateway, env={**gateway.env, "HOME": os.path.dirname(state_dir)})
    if gateway.state_dir == state_dir:
        return gateway
    return replace(gateway, env={**gateway.env, "OPENCLAW_STATE_DIR": state_dir})


def _own_container(containers: list[Container]) -> Container | None:
    with suppress(OSError), open("/proc/self/mountinfo") as mounts:
        ids = re.findall(r"containers/([0-9a-f]{64})/\S*hostname /etc/hostname ", mounts.read())
        return next((container for container in containers if container.id in ids), None)
    return None


def _state_inside(mounts: tuple[EngineMount, ...], host_state: str) -> list[str]:
    """The paths at which a container sees the host's state folder."""
    sources = [(os.path.realpath(mount.source), mount.target) for mount in mounts if mount.source]
    return [
        paths.rebase(host_state, source, target) for source, target in sources if paths.is_inside(source, host_state)
    ]


def _as_stated(options: Options, native: Gateway, own_mounts: tuple[EngineMount, ...] | None) -> Sighting:
    mounts = options.gateway_mounts
    seen_at = _state_inside(mounts, os.path.realpath(native.state_dir))
    state_dir = options.gateway_state_dir or next(iter(seen_at), native.state_dir)
    gateway = replace(_with_state(native, state_dir, move_home=True), mounts=mounts)
    host_state = gateway.host_path(state_dir)
    if host_state is None:
        raise ConfigError("--gateway-mount", None, f"no mount holds the gateway's state folder, {state_dir}")
    if own_mounts is None and not seen_at:
        own_mounts = (*mounts, EngineMount(host_state, native.state_dir))[::-1]
    return Sighting(gateway, own_mounts)


def _in_container(
    options: Options, engine: Engine, containers: list[Container], host_state: str, user: Owner, live_host: str | None
) -> Sighting | None:
    ranked = []
    for container in containers:
        named = options.gateway_container in (container.name, container.id, container.id[:12])
        places = _state_inside(container.mounts, host_state)
        if not places or (options.gateway_container and not named) or not (details := engine.inspect(container.id)):
            continue
        config = details["Config"]
        env = dict(pair.partition("=")[::2] for pair in config["Env"] or [])
        # The engine sets HOME from the image's passwd file, and does not show it.
        homes = [os.path.dirname(place) for place in places if place.endswith("/.openclaw")]
        env.setdefault("HOME", next(iter(homes), "/root" if user.uid == 0 else "/home/node"))
        gateway = Gateway(env, config["WorkingDir"] or "/", user, mount_table(details))
        command = " ".join([config["Image"], *(config["Entrypoint"] or []), *(config["Cmd"] or [])])
        holds_lease = config["Hostname"] == live_host
        looks_like_it = "openclaw" in f"{command} {env}".lower() and gateway.state_dir in places
        lease_is_elsewhere = live_host and (live_host == socket.gethostname() or not container.running)
        if "clawherd" in (config["Entrypoint"] or []) or not (
            named or holds_lease or (looks_like_it and not lease_is_elsewhere)
        ):
            continue
        sighting = Sighting(
            gateway if gateway.state_dir in places else _with_state(gateway, places[0]),
            container=container.name,
            hostname=config["Hostname"],
            image_version=(config["Labels"] or {}).get("org.opencontainers.image.version"),
            running=container.running,
            started_at=timestamp(details["State"]["StartedAt"]),
        )
        ranked.append(((holds_lease, container.running, "gateway" in command, -container.built_at), sighting))
    return max(ranked, key=lambda pair: pair[0])[1] if ranked else None


def _from_memory(remembered: dict[str, Any], user: Owner, state_dir: str) -> Sighting:
    mounts = tuple(EngineMount(*mount) for mount in remembered["mounts"])
    gateway = Gateway(remembered["env"], remembered["cwd"], user, mounts)
    own_mounts = None
    if os.path.realpath(gateway.host_path(gateway.state_dir) or "") != os.path.realpath(state_dir):
        own_mounts = tuple(EngineMount(*mount) for mount in remembered["ownMounts"] or [])
        if not covering_mount(own_mounts, state_dir):
            own_mounts += (EngineMount(gateway.host_path(gateway.state_dir) or "", state_dir),)
    return Sighting(gateway, own_mounts, remembered["container"], remembered["hostname"], from_memory=True)
