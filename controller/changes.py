"""Names the settings in which a real container differs from its record. A hash alone cannot say which."""

from collections.abc import Callable
from typing import Any, NamedTuple

from controller.masking import MASK, masked
from desired_state import flags
from desired_state.config import Config
from desired_state.container_spec import container_spec
from desired_state.errors import Refusal
from desired_state.record import Record
from observers.engine import Engine
from observers.facts import Container

_UNSET = "unset"


class Change(NamedTuple):
    field: str
    actual: str
    wanted: str

    def __str__(self) -> str:
        return f"{self.field}: {self.actual} → {self.wanted}" if self.wanted else self.field


def _size(amount: int | None) -> str | None:
    return str(amount) if amount == -1 else flags.spell_size(amount) if amount else None


def _swap(host: Any) -> str | None:
    """With a memory limit alone, the engine fills in twice that."""
    return None if host.get("MemorySwap") == 2 * (host.get("Memory") or 0) else _size(host.get("MemorySwap"))


def _security(host: Any, kind: str) -> list[str]:
    options = [option.partition("=")[2] for option in host.get("SecurityOpt") or [] if option.startswith(kind)]
    return ["a profile" if kind == "seccomp" else option for option in options]


_HOST_FIELDS: dict[str, Callable[[Any], object]] = {
    "readOnlyRoot": lambda host: str(host["ReadonlyRootfs"]).lower(),
    "network": lambda host: host["NetworkMode"].replace("default", "bridge"),
    "tmpfs": lambda host: sorted(f"{at}:{how}".rstrip(":") for at, how in (host.get("Tmpfs") or {}).items()),
    "capDrop": lambda host: flags.capabilities(host.get("CapDrop") or []),
    "memory": lambda host: _size(host.get("Memory")),
    "memorySwap": _swap,
    "cpus": lambda host: host.get("NanoCpus") and f"{host['NanoCpus'] / 1e9:g}",
    "pidsLimit": lambda host: host.get("PidsLimit"),
    "gpus": lambda host: [
        str(r["DeviceIDs"] or r["Count"]).replace("-1", "all") for r in host.get("DeviceRequests") or []
    ],
    "ulimits": lambda host: sorted("{Name}={Soft}:{Hard}".format(**limit) for limit in host.get("Ulimits") or []),
    "dns": lambda host: host.get("Dns"),
    "extraHosts": lambda host: host.get("ExtraHosts"),
    "seccompProfile": lambda host: _security(host, "seccomp"),
    "apparmorProfile": lambda host: _security(host, "apparmor"),
}
_REWRITTEN_BY_PODMAN = ("image", "tmpfs", "capDrop", "ulimits", "pidsLimit")


def changed_fields(engine: Engine, config: Config, record: Record, container: Container) -> list[Change]:
    details = engine.inspect(container.id)
    try:
        spec = container_spec(config, record)
    except Refusal:
        return []
    if details is None:
        return []
    image = engine.image_defaults(container.image_id)
    actual = _fields(details["Config"], details["HostConfig"])
    wanted = _fields(spec | {"User": spec["User"] or image.get("User")}, spec["HostConfig"])
    skipped = _REWRITTEN_BY_PODMAN * engine.is_podman + ("workdir",) * container.is_browser
    changes = [
        Change(key, actual[key], wanted[key]) for key in wanted if actual[key] != wanted[key] and key not in skipped
    ]

    had = {
        mount.target: f"{mount.source}{'' if mount.writable else ':ro'}"
        for mount in container.mounts
        if mount.kind == "bind"
    }
    wants = {bind.place: f"{bind.source}{':ro' * bind.read_only}" for bind in record.binds if bind.target}
    for target in sorted(had | wants):
        if had.get(target) != wants.get(target):
            changes.append(Change(f"mount {target}", had.get(target, _UNSET), wants.get(target, _UNSET)))

    had, wants = _variables(details["Config"]["Env"]), _variables(image.get("Env")) | _variables(spec["Env"])
    for name in sorted(had | wants):
        added_by_others = name.startswith("OPENCLAW_BROWSER_") or (
            engine.is_podman and name in ("container", "HOME", "HOSTNAME", "TERM")
        )
        if had.get(name) != wants.get(name) and not added_by_others:
            changes.append(Change(f"env.{name}", MASK if name in had else _UNSET, MASK if name in wants else _UNSET))

    secrets = [value for name, value in config.substituted.items() if config.release.is_secret_name(name)]
    changes = [Change(*(masked(text, secrets) for text in change)) for change in changes]
    return changes or [Change("setupCommand, or another setting that only the hash shows", "", "")]


def _fields(config: Any, host: Any) -> dict[str, str]:
    values = {"image": config["Image"], "user": config["User"], "workdir": config["WorkingDir"].rstrip("/") or "/"}
    values |= {key: read(host) for key, read in _HOST_FIELDS.items()}
    return {
        key: ", ".join(value) or _UNSET if isinstance(value, list) else str(value or _UNSET)
        for key, value in values.items()
    }


def _variables(pairs: list[str] | None) -> dict[str, str]:
    return dict(pair.partition("=")[::2] for pair in pairs or [])
