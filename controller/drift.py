"""How a container differs from the one that its sandbox should have."""

from typing import NamedTuple

from controller.situation import Desired, Observed
from desired_state import paths
from desired_state.record import Record
from observers.facts import Container


class Drift(NamedTuple):
    reason: str
    message: str
    urgent: bool = False  # waiting for it to cool helps nobody
    flag_only: bool = False  # a rebuild could lose work, and the gateway would not do one either


def matching_record(desired: Desired, container: Container) -> Record | None:
    return next((record for record in desired.records if record.accepts(container.config_hash)), None)


def expires_at(desired: Desired, container: Container) -> float:
    return container.built_at + desired.max_age_days * 86400 if desired.max_age_days else float("inf")


def drift_of(desired: Desired, observed: Observed, container: Container, now: float) -> Drift | None:
    record = matching_record(desired, container)
    requested = observed.rebuild_requested and container is observed.live
    if record is None and desired.records:
        blocks_turns = observed.refuses_other_mounts and not any(_has_mounts(container, r) for r in desired.records)
        if blocks_turns:
            return Drift("ConfigChanged", "its mounts changed, and the gateway fails turns in it", urgent=True)
        return Drift("ConfigChanged", "the config changed", urgent=requested)
    if requested:
        return Drift("RecreateRequested", "an operator asked for a rebuild", urgent=True)
    if now >= expires_at(desired, container):
        return Drift("MaxAgeReached", f"it is older than {desired.max_age_days} days")
    if record is None:
        return None

    keeps_work = not record.docker["readOnlyRoot"] or any(mount.kind == "volume" for mount in container.mounts)
    flag_only = keeps_work and container is observed.live
    image = record.docker["image"]
    if observed.images.get(image) not in (None, container.image_id):
        return Drift("ImageChanged", f"{image} now names another image", flag_only=flag_only)
    if container.id in observed.replaced_sources:
        return Drift("MountSourceReplaced", "a folder that it mounts was deleted or replaced", flag_only=flag_only)
    return None


def _has_mounts(container: Container, record: Record) -> bool:
    actual = {(paths.normalise(m.source), m.target, m.writable) for m in container.mounts if m.kind == "bind"}
    return actual == {(paths.normalise(b.source), b.place, not b.read_only) for b in record.binds if b.target}
