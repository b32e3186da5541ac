"""Plans every sandbox that is in question, and keeps what depends on all of them: admission and the verdict."""

import time
from collections.abc import Iterator

from controller.assessor import Assessment, Assessor
from controller.situation import Ownership
from controller.world import World
from desired_state import labels


def review(world: World) -> Iterator[tuple[str, Assessment]]:
    """The caller holds the world's lock. Of a name that comes twice, the last counts."""
    sighting, findings = world.inputs.sighting, world.memory.findings
    if not sighting.from_memory:
        findings.gateway = sighting.to_remember() if sighting.container else {}
    _take_stock(world)
    while world.dirty:
        assessor = Assessor(world)
        names, world.dirty = world.dirty, set()
        names |= {browser for name in list(names) if (browser := _note_demand(world, assessor, name))}
        names |= world.admission.settle(world.config.herd["maxSandboxes"])
        for name in names:
            assessment, passed_over = assessor.assess(name), name in findings.passed_over
            assessor.weigh_evidence(assessment)
            if passed_over != (name in findings.passed_over):
                world.dirty.add(name)
            yield name, assessment
        _take_stock(world)


def _note_demand(world: World, assessor: Assessor, name: str) -> str | None:
    """Returns the name of this sandbox's browser, which shares its fate."""
    desired, _ = assessor.outline(name)
    live = world.inventory.live(name)
    if live and name not in world.demand.names:
        world.traced.setdefault(desired.agent, set()).add(name)
    ours = live and (live.container.labels.get(labels.OWNER, "") == world.memory.owner or world.registry.get(name))
    buildable = not (live or desired.browser or desired.unmanaged or name in world.memory.findings.passed_over)
    priority = float("inf") if desired.keep_warm else desired.last_used
    is_missing = buildable and time.time() < desired.active_until
    world.admission.note(name, present=bool(ours) and not desired.browser, priority=priority if is_missing else None)
    return world.inventory.browsers.get(desired.scope_key)


def _take_stock(world: World) -> None:
    """Puts every container in question when something that bears on all of them has changed."""
    world.check_clock()
    release, inputs, verdict = world.config.release, world.inputs, world.verdict
    verdict.note_release(release.version, inputs.known_start or time.time())
    verdict.stated_wrongly = None
    if inputs.detected.contradicts(release):
        verdict.stated_wrongly = (
            f"--release says {release.version}, but {inputs.detected.evidence} shows "
            f"{inputs.detected.release.version}, so clawherd only observes; drop or correct --release"
        )
    if (not verdict.trusts(release.version) or verdict.stated_wrongly) and not world.blind_to_all():
        verdict.meet(release.version, known=release.known, gateway_has_built=_gateway_has_built(world))
    outlook = (
        world.blind_to_all(),
        frozenset(world.stores.problems),
        inputs.reloaded_at,
        verdict.trusts(release.version),
        verdict.disputed_agents(),
        len(world.demand.guests) > 1,
    )
    if outlook != world.outlook:
        world.outlook = outlook
        world.doubt_containers()


def _gateway_has_built(world: World) -> bool:
    assessor = Assessor(world)
    theirs = [t for t in world.inventory.by_id.values() if labels.OWNER not in t.container.labels]
    registered = (assessor.assess(t.sandbox) for t in theirs if world.registry.get(t.container.name))
    return any(a.observed.ownership is Ownership.BUILT_BY_GATEWAY and not a.desired.browser for a in registered)
