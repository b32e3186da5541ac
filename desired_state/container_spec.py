"""The Engine API request that makes the same container as the gateway's `docker create`."""

import re
from typing import Any

from desired_state import flags, labels
from desired_state.collation import sort_key
from desired_state.config import Config
from desired_state.errors import Refusal
from desired_state.javascript import object_order, trim
from desired_state.record import Record

KEEP_ALIVE = ["sleep", "infinity"]


def container_spec(config: Config, record: Record, *, seccomp: str | None = None, rootless: bool = False) -> Any:
    """The body of `POST /containers/create`, less the time of creation.

    `seccomp` replaces the profile's path: Docker wants the file's content. Raises `Refusal` for a value that the
    engine's CLI would not take.
    """
    release, docker = config.release, record.docker
    profiles = {"seccomp": seccomp or docker.get("seccompProfile"), "apparmor": docker.get("apparmorProfile")}
    host: dict[str, Any] = {
        "Binds": [bind.text for bind in record.binds if bind.target],
        "NetworkMode": docker["network"] or "default",
        "ReadonlyRootfs": docker["readOnlyRoot"],
        "Tmpfs": dict(entry.partition(":")[::2] for entry in docker["tmpfs"]),
        "CapDrop": flags.capabilities(docker["capDrop"]) or None,
        "SecurityOpt": ["no-new-privileges", *(f"{kind}={value}" for kind, value in profiles.items() if value)],
        "Dns": [trim(entry) for entry in docker.get("dns", []) if trim(entry)],
        "ExtraHosts": [flags.extra_host(entry) for entry in docker.get("extraHosts", []) if trim(entry)] or None,
        "PidsLimit": docker.get("pidsLimit"),
        "Memory": flags.size("memory", docker.get("memory", "")),
        "MemorySwap": flags.size("memorySwap", docker.get("memorySwap", "")),
        "NanoCpus": flags.nano_cpus(docker.get("cpus", 0)),
        "DeviceRequests": [flags.gpu_request(docker["gpus"])] if "gpus" in docker else None,
        "Ulimits": flags.ulimits(docker.get("ulimits", {})),
        "Init": release.init or None,
        "RestartPolicy": {"Name": "no"},
    }
    if record.settings.backend.runtime_tag:
        _adapt_to_podman(host, record, rootless)
    marks = {
        labels.SANDBOX: 1,
        labels.SCOPE_KEY: record.identity.scope_key,
        labels.MOUNT_FORMAT: release.mount_format,
        labels.CREATE_ARGS_EPOCH: release.create_args_epoch,
        labels.CONFIG_HASH: record.config_hash,
    }
    return {
        "Image": docker["image"],
        "Cmd": KEEP_ALIVE,
        "User": docker.get("user", ""),
        "WorkingDir": docker["workdir"],
        "Env": _environment(config, docker["env"]),
        "Labels": {name: str(value) for name, value in marks.items() if value is not None},
        "Volumes": {bind.source: {} for bind in record.binds if not bind.target} or None,
        "AttachStdout": True,
        "AttachStderr": True,
        "HostConfig": host,
    }


def _environment(config: Config, configured: dict[str, str]) -> list[str]:
    release = config.release
    env = {trim(name): configured[name] for name in object_order(configured) if "\0" not in configured[name]}
    env = {n: v for n, v in env.items() if n and (release.passes_secret_env or not release.is_secret_name(n))}
    if release.marks_env:
        env["OPENCLAW_CLI"] = "1"
    names = sorted(env, key=sort_key(config.gateway.language)) if release.env_file else object_order(env)
    return [f"{name}={env[name]}" for name in names]


def _adapt_to_podman(host: dict[str, Any], record: Record, rootless: bool) -> None:
    if not record.settings.tmpfs_configured:
        del host["Tmpfs"]["/run"]
    if not rootless:
        return
    host["UsernsMode"] = "keep-id"
    if user := trim(record.docker.get("user", "")):
        ids = re.fullmatch(r"0*([1-9][0-9]*)(?::0*([1-9][0-9]*))?", user)
        if not ids:
            raise Refusal("invalid-value", "under rootless Podman, docker.user must be a uid or uid:gid other than 0")
        host["UsernsMode"] += f":uid={ids[1]}" + (f",gid={ids[2]}" if ids[2] else "")
