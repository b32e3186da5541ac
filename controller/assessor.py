"""Gathers what is known about one sandbox, and asks `plan()`."""

import time
from typing import TYPE_CHECKING, NamedTuple

from controller.crowd import Member
from controller.decision import Decision
from controller.desire import Desires
from controller.drift import matching_record
from controller.inventory import Tracked
from controller.names import Role
from controller.plan import plan
from controller.situation import Cause, Desired, Observed, Ownership
from controller.turns import TurnClock
from controller.verdict import DISPUTED, PASSED_OVER, same_config_since
from desired_state import labels
from desired_state.javascript import sha256
from desired_state.record import Record
from desired_state.session_keys import main_key
from observers.disk import GatewayDisk
from observers.facts import RegistryEntry

if TYPE_CHECKING:
    from controller.world import World

# A turn that found the old container just before its rename shows in its row well within this.
_DRAIN_SECONDS = 1.0
_GATEWAY_BUILD_SECONDS = 5.0
_FIRST_TURN_SECONDS = 5.0  # a cold gateway can take seconds from a new row to its run id
_UNINSTALLING = Cause("Uninstalling", "clawherd was uninstalled, and the gateway never used this sandbox")


class Assessment(NamedTuple):
    desired: Desired
    observed: Observed
    members: list[Member]  # those that bear on the decision
    decision: Decision | None


def sources_mark(record: Record, disk: GatewayDisk) -> str:
    """Changes when a mounted file or folder is replaced. A running container keeps the old inode from being reused."""
    statuses = [disk.status(source) for source in record.mounts.sources.values()]
    return sha256(str([status and status.st_ino for status in statuses]))[:16]


class Assessor:
    """Valid for one moment, and only while the world's lock is held."""

    def __init__(self, world: "World") -> None:
        now = time.time()
        world.check_clock()
        inputs = world.inputs
        self._world = world
        self._config = inputs.loaded.config
        self._now = now
        self._reloaded_at = inputs.reloaded_at
        self._gateway_runs = inputs.gateway_runs
        in_force_at = max(self._reloaded_at, inputs.changed_at)
        self._clock = TurnClock(
            self._config, inputs.lease, in_force_at, world.clock.jumped_at, world.clock.started_at, now
        )
        inputs.disk.forget()
        self._desires = Desires(
            self._config, inputs.disk, world.stores, world.demand, self._clock, world.engine.is_podman
        )

    def outline(self, name: str) -> tuple[Desired, list[Member]]:
        group = self._world.inventory.group(name)
        live = self._world.inventory.live(name)
        container = live.container if live else group[0].container if group else None
        return self._desires.outline(name, container, self._world.registry.get(name))

    def assess(self, name: str) -> Assessment:
        world = self._world
        desired, members = self.outline(name)
        live, entry = world.inventory.live(name), world.registry.get(name)
        observed = self._containers(desired, members, live, entry)
        desired.admitted = live is not None or name in world.admission.admitted
        wanted = self._now < desired.active_until
        if live and not live.container.is_sandbox and not wanted:
            return Assessment(desired, observed, members, None)

        ours = live is not None and observed.ownership is not Ownership.FOREIGN
        if members and not desired.unmanaged and (ours or (not live and wanted and desired.admitted)):
            self._desires.add_records(desired, members, live.container.config_hash if live else None)
            self._compare(desired, observed)
        if live and ours:
            desired.last_used = max(desired.last_used, live.last_exec)
        self._turns(desired, observed, members, live)
        self._restraints(desired, observed, entry)
        decision = plan(desired, observed, self._now)
        if (
            wanted
            and desired.records
            and not desired.refusal
            and decision
            and (desired.guest or decision.reason != "UpToDate")
        ):
            self._desires.check_buildable(desired)
            decision = plan(desired, observed, self._now) if desired.refusal else decision
        if desired.refusal and decision and decision.reason == "UpToDate":
            desired.warnings += (desired.refusal.message,)
        return Assessment(desired, observed, members, decision)

    def weigh_evidence(self, assessment: Assessment) -> None:
        """Tells the verdict what this sandbox shows about our hash."""
        desired, observed, members, _ = assessment
        world, live = self._world, observed.live
        entry = world.registry.get(desired.name)
        passed_over = world.memory.findings.passed_over
        if desired.name in passed_over and (not members or (entry and entry.last_used_at > passed_over[desired.name])):
            del passed_over[desired.name]
        if not live or observed.blind or desired.browser or desired.unmanaged:
            return
        if observed.ownership is Ownership.BUILT_BY_GATEWAY and labels.OWNER not in live.labels:
            agrees = self._desires.reproduces(desired, live)
            unreached = desired.unreached
            if (
                agrees
                or desired.records
                or (unreached and unreached.kind == "gone" and unreached.reason != "SessionGone")
            ):
                since = same_config_since(world.inputs.changed_at, self._reloaded_at, world.inputs.known_start)
                world.verdict.judge(self._config.release, desired.agent, live.built_at, agrees, since)
        elif self._is_unused(observed, entry) and matching_record(desired, live):
            since = max(live.built_at, self._reloaded_at, world.inputs.changed_at)
            turns = [member.session.last_turn for member in members if member.needs]
            if any(turn and not turn.running and since < turn.started_at <= self._now for turn in turns):
                passed_over.setdefault(desired.name, self._now)

    @staticmethod
    def _is_unused(observed: Observed, entry: RegistryEntry | None) -> bool:
        live = observed.live
        return (
            live is not None
            and observed.ownership is Ownership.BUILT_BY_US
            and (not entry or entry.last_used_at < live.built_at)
        )

    def _containers(
        self, desired: Desired, members: list[Member], live: Tracked | None, entry: RegistryEntry | None
    ) -> Observed:
        world, herd = self._world, self._config.herd
        observed = Observed(
            adopted=entry is not None,
            reloaded_at=self._reloaded_at,
            clock_jumped_at=world.clock.jumped_at,
            hot_window=herd["hotWindow"],
            leftover_limit=herd["leftoverProcessLimit"],
            pulls_images=herd["pullImages"],
            refuses_other_mounts=self._config.release.plans_mounts and not desired.browser,
        )
        group = world.inventory.group(desired.name)
        for tracked in group:
            container = tracked.container
            if tracked.role is Role.RETIRED:
                observed.retired += ((container, tracked.since + _DRAIN_SECONDS * self._gateway_runs),)
            elif tracked.role is Role.STAGED or container.name in world.inventory.finished:
                observed.staged += (container,)
            elif tracked.role is Role.BUILDING and container.name not in world.inventory.in_hand:
                observed.abandoned += (container,)
        observed.processes = {tracked.container.id: tracked.processes for tracked in group if tracked.processes}
        if live:
            workspaces = [member.identity.workspace for member in members[:8]]
            workspaces += [self._config.agent(desired.agent).workspace] if desired.agent else []
            observed.live, observed.stopped_at = live.container, live.stopped_at
            observed.ownership = world.territory.ownership(live.container, entry, world.memory.owner, workspaces)
            live.ownership = observed.ownership
        return observed

    def _compare(self, desired: Desired, observed: Observed) -> None:
        inventory, disk = self._world.inventory, self._world.inputs.disk
        references = [record.docker["image"] for record in desired.records]
        observed.images = {
            ref: (image.id if (image := inventory.images[ref]) else None)
            for ref in references
            if ref in inventory.images
        }
        replaced = set()
        for tracked in inventory.group(desired.name):
            if tracked.container.running and (record := matching_record(desired, tracked.container)):
                mark = sources_mark(record, disk)
                # The gateway's containers carry no mark, so theirs is what we saw first.
                tracked.sources = tracked.sources or tracked.container.labels.get(labels.SOURCES) or mark
                if tracked.sources != mark or not all(map(disk.status, record.mounts.folders)):
                    replaced.add(tracked.container.id)
        observed.replaced_sources = frozenset(replaced)
        if observed.live and observed.live.image_id in self._world.memory.findings.lacks_python and references:
            desired.warnings += (f"the image {references[0]} has no python3, which the gateway's file tools need",)

    def _turns(self, desired: Desired, observed: Observed, members: list[Member], live: Tracked | None) -> None:
        clock, world = self._clock, self._world
        own = [member.session for member in members]
        turn = next((session for session in own if clock.in_progress(session)), None)
        # A turn that cannot be tied to one sandbox may be in any that is not another stored session's alone.
        is_exclusive = bool(members) and members[0].identity.is_private and members[0].session.agent is not None
        if not turn and not is_exclusive:
            untied = [s for s in world.stores.running(desired.agent) if not clock.is_tied(s)]
            turn = next((session for session in untied if clock.in_progress(session)), None)
        observed.turn = turn.key if turn else None
        for tracked in world.inventory.group(desired.name):
            tracked.in_turn = turn is not None
        if self._gateway_runs:
            if desired.agent and not is_exclusive:
                main = world.stores.get(desired.agent, main_key(desired.agent, self._config.global_scope))
                own += [main] if main else []
            written_at = max((clock.plausible(session.updated_at) for session in own), default=0.0)
            is_new = not live and not any(session.last_turn for session in own)
            observed.quiet_at = written_at + max(self._config.release.turn_lead, _FIRST_TURN_SECONDS * is_new)
            if live and observed.ownership is not Ownership.BUILT_BY_US:
                observed.quiet_at = max(
                    observed.quiet_at, clock.plausible(live.container.built_at) + _GATEWAY_BUILD_SECONDS
                )

    def _restraints(self, desired: Desired, observed: Observed, entry: RegistryEntry | None) -> None:
        world, name, live = self._world, desired.name, observed.live
        requests, findings = world.requests, world.memory.findings
        observed.blind = world.blind(desired.agent)
        observed.doubt = world.verdict.doubt(self._config.release.version, desired.agent)
        observed.disputed = observed.doubt is DISPUTED
        unused = self._is_unused(observed, entry)
        if requests.uninstalling and (not live or (unused and not entry)):
            observed.withdraw = _UNINSTALLING
        elif name in findings.passed_over and (unused or not live):
            observed.withdraw = PASSED_OVER
        elif unused and world.verdict.disputes(desired.agent):
            observed.withdraw = DISPUTED
        observed.suspended = requests.suspend_all or name in requests.suspended
        observed.suspended |= requests.uninstalling and not observed.withdraw and not observed.retired
        observed.rebuild_requested = live is not None and requests.rebuild.get(name) == live.id
        failure = findings.failures.get(name)
        is_due = failure and not world.retry_at <= failure.at <= self._now
        observed.failure = failure._replace(retry_at=0.0) if failure and is_due else failure
