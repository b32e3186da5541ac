"""The planner's output as JSON: what `status`, `plan`, `recreate` and the rest show and select from."""

import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from controller.assessor import Assessment, Assessor
from controller.board import kind_of
from controller.changes import changed_fields
from controller.closer_look import probe
from controller.conditions import Condition, conditions
from controller.decision import Phase
from controller.drift import expires_at, matching_record
from controller.review import review
from controller.situation import Ownership
from controller.world import World
from observers.engine import EngineDown, EngineRefused

_THREADS = 16


def survey(world: World, *, stats: bool = False) -> dict[str, Any]:
    """The report of a process that has no loop to look into containers for it."""
    with world.lock:
        assessments = dict(review(world))
    in_question = [a for a in assessments.values() if a.observed.live or a.observed.retired]
    with suppress(EngineDown, EngineRefused), ThreadPoolExecutor(_THREADS) as pool:
        list(pool.map(lambda a: probe(world, a), [a for a in in_question if a.decision and a.decision.action]))
    return report(world, assessments, conditions(world), stats=stats)


def report(world: World, names: Iterable[str], current: list[Condition], *, stats: bool = False) -> dict[str, Any]:
    rows, detailed = [], []
    with world.lock:
        assessor = Assessor(world)
        for assessment in map(assessor.assess, sorted(names)):
            if assessment.decision:
                rows.append(row := _row(world, assessment))
                if assessment.observed.live and (stats or row["reason"] == "ConfigChanged"):
                    detailed.append((row, assessment))
    if not world.engine_problem:
        with suppress(EngineDown, EngineRefused), ThreadPoolExecutor(_THREADS) as pool:
            list(pool.map(lambda pair: _add_details(world, *pair, stats=stats), detailed))
    return {
        "release": world.config.release.version,
        "config": world.inputs.loaded.file,
        "controller": world.memory.acting,
        "sandboxes": rows,
        "conditions": [condition._asdict() for condition in current],
    }


def _row(world: World, assessment: Assessment) -> dict[str, Any]:
    desired, observed, members, decision = assessment
    assert decision
    live, action = observed.live, decision.action
    record = (live and matching_record(desired, live)) or next(iter(desired.records), None)
    members = members and (world.demand.everyone(members[0].identity.name) or members)
    warnings = list(desired.warnings)
    prunes_itself = observed.adopted and not world.inputs.loaded.links
    if live and prunes_itself and decision.waiting_for and time.time() > expires_at(desired, live):
        warnings.append("the gateway's own pruning may remove it in mid-command; `clawherd link` hands pruning over")
    return {
        "name": desired.name,
        "phase": decision.phase,
        "reason": decision.reason,
        "message": decision.message + (f"; waiting for {decision.waiting_for}" if decision.waiting_for else ""),
        "configHash": record
        and (live.config_hash if live and record.accepts(live.config_hash) else record.config_hash),
        "observedHash": live and live.config_hash,
        "sessions": [member.session.key for member in members if member.session.agent or member.identity.is_private],
        "kind": kind_of(assessment) if kind_of(assessment) in ("sandbox", "browser") else "remote",
        "backend": desired.backend,
        "agent": None if decision.reason == "NotOurs" else desired.agent,
        "scopeKey": desired.scope_key,
        "image": record and record.docker["image"],
        "containerId": live and live.id,
        "state": live and live.state,
        "builtBy": observed.ownership.value if live else None,
        "lastUsedAt": desired.last_used or None,
        "action": action and action.verb,
        "waitingFor": decision.waiting_for,
        "waitingUntil": decision.waiting_until,
        "settling": decision.settling,
        "adopted": observed.adopted,
        "turn": observed.turn,
        "draining": len(observed.retired),
        "leftoverProcesses": _leftovers(assessment),
        "changes": [],
        "warnings": warnings,
    }


def _leftovers(assessment: Assessment) -> dict[str, float] | None:
    started = [at for seen in assessment.observed.processes.values() for at in seen.started]
    if not started or assessment.observed.turn:
        return None
    return {"count": len(started), "oldestSeconds": round(time.time() - min(started))}


def _add_details(world: World, row: dict[str, Any], assessment: Assessment, *, stats: bool) -> None:
    desired, observed, _, _ = assessment
    live = observed.live
    if live is None or row["phase"] is Phase.FOREIGN or observed.ownership is Ownership.FOREIGN:
        return
    if row["reason"] == "ConfigChanged" and desired.records:
        changes = changed_fields(world.engine, world.config, desired.records[0], live)
        row["changes"] = [change._asdict() | {"text": str(change)} for change in changes]
    if stats and live.running:
        if not live.is_browser:
            observed.processes = {**observed.processes, live.id: world.engine.processes(live.id)}
            row["leftoverProcesses"] = _leftovers(assessment)
        row["cpuPercent"], row["memoryBytes"] = world.engine.usage(live.id)
