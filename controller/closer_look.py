"""A fresh look at one sandbox: its containers, their processes, its image and its sessions.

Every action is decided again on such a look, so a stale list or a lost event can waste a call but do no harm.
"""

import time

from controller.assessor import Assessment
from controller.decision import Decision, Verb
from controller.drift import matching_record
from controller.names import Role
from controller.world import World
from observers.engine import timestamp
from observers.facts import Container

# A process that starts after a look this recent is still safe: the old container is looked into before it goes.
_STILL_FRESH_SECONDS = 2.0


def relist(world: World, name: str, *, by_name: bool = True, built: str | None = None) -> set[tuple[str, str, str]]:
    """A list by name costs the engine a match against every container; one by id finds only those that we know of."""
    with world.lock:
        asked = [tracked.container.id for tracked in world.inventory.group(name)]
    asked += [built] if built else []
    listed = world.engine.containers_named(name) if by_name else world.engine.containers(id=asked) if asked else []
    with world.lock:
        world.take_containers(listed, asked)
        return _containers(world, name)


def look(world: World, name: str, *, built: str | None = None) -> Assessment:
    """`built` is the id of the build that has just finished. Raises `EngineDown` or `EngineRefused`."""
    by_name = False
    while True:
        seen = relist(world, name, by_name=by_name, built=built)
        first = world.assess(name)
        probed = probe(world, first, again=built is not None)
        with world.lock:
            world.observe_turns(first.desired.agent)
            assessment = world.assess(name)
            overwritten = _containers(world, name) != seen  # by another thread's list, which may be older than ours
        # A container that we have not heard of may hold the name. After a build, the rename itself shows that.
        if not (by_name or built or assessment.observed.live):
            by_name = True
            continue
        # What we just read may have made a target of a container that we had not looked into.
        target = _at_risk(assessment.decision)
        if not overwritten and not (target and _runs_commands(target) and target.id not in probed):
            return assessment


def _containers(world: World, name: str) -> set[tuple[str, str, str]]:
    return {(t.container.id, t.container.name, t.container.state) for t in world.inventory.group(name)}


def probe(world: World, assessment: Assessment, *, again: bool = False) -> set[str]:
    """Asks the engine what this decision turns on and its list does not say. Returns the ids that it looked into."""
    desired, observed, _, decision = assessment
    if decision is None or not (decision.action or decision.watches_processes):
        return set()
    with world.lock:
        group = world.inventory.group(desired.name)
    containers = [tracked.container for tracked in group if tracked.role is not Role.RETIRED]
    for record in desired.records:
        known = observed.images.get(record.docker["image"])
        if known is None or any(c.image_id != known and matching_record(desired, c) for c in containers):
            world.observe_images([record.docker["image"]])

    probed = set()
    for tracked in group:
        container = tracked.container
        watched = decision.watches_processes and tracked.role in (Role.LIVE, Role.RETIRED)
        if (watched or container == _at_risk(decision)) and _runs_commands(container):
            if not (
                again and tracked.processes and 0 <= time.time() - tracked.processes.seen_at < _STILL_FRESH_SECONDS
            ):
                tracked.processes = world.engine.processes(container.id)
            probed.add(container.id)
        elif desired.guest and container.state == "exited" and (details := world.engine.inspect(container.id)):
            tracked.stopped_at = timestamp(details["State"]["FinishedAt"])
    return probed


def _at_risk(decision: Decision | None) -> Container | None:
    action = decision and decision.action
    return action.target if action and action.verb in (Verb.REPLACE, Verb.DELETE, Verb.REMOVE) else None


def _runs_commands(container: Container) -> bool:
    return container.running and not container.is_browser
