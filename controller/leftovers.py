"""Processes that outlive their turn. Counting them takes one engine call a container, so it is done sparingly."""

from contextlib import suppress

from controller.inventory import Tracked
from controller.names import Role
from controller.situation import Ownership
from controller.world import World
from observers.engine import EngineDown, EngineRefused

_AT_A_TIME = 10


def count_leftovers(world: World) -> None:
    with suppress(EngineDown, EngineRefused):  # the engine's watch reports that
        for tracked in _due_for_a_count(world)[:_AT_A_TIME]:
            tracked.processes = world.engine.processes(tracked.container.id)


def _due_for_a_count(world: World) -> list[Tracked]:
    """Running containers in which something may have started or ended since we looked, longest ago first."""

    def looked_at(tracked: Tracked) -> float:
        return tracked.processes.seen_at if tracked.processes else 0.0

    with world.lock:
        used = [
            tracked
            for tracked in world.inventory.by_id.values()
            if tracked.role is Role.LIVE and tracked.container.running and not tracked.container.is_browser
            if tracked.ownership in (Ownership.BUILT_BY_US, Ownership.BUILT_BY_GATEWAY)
            if tracked.disturbed_at or world.registry.get(tracked.sandbox)
        ]
    due = [t for t in used if not t.processes or t.processes.started or t.disturbed_at > t.processes.seen_at]
    return sorted(due, key=looked_at)
