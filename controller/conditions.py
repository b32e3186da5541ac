"""The state of the controller as a whole. A condition is true when all is well."""

import logging
import time
from typing import NamedTuple

from controller.verdict import DISPUTED, PASSED_OVER
from controller.world import World
from desired_state.session_keys import is_main

_log = logging.getLogger(__name__)


class Condition(NamedTuple):
    type: str
    status: bool
    reason: str
    message: str


def conditions(world: World) -> list[Condition]:
    inputs, verdict, config = world.inputs, world.verdict, world.config
    version, sighting = config.release.version, inputs.sighting

    def condition(kind: str, well: str, reason: str, problem: str | None) -> Condition:
        return Condition(kind, problem is None, reason if problem else "OK", problem or well)

    invalid = inputs.error and f"{inputs.error}; the last good config stays in force"
    unreadable = world.requests_problem or world.registry.problem or next(iter(world.stores.problems.values()), None)
    place = f"in the container {sighting.container}" if sighting.container else "with clawherd's own environment"
    away = world.blind(None) if sighting.from_memory and not world.engine_problem else None
    doubt = None if verdict.trusts(version) or world.blind_to_all() else verdict.unverified(version)
    if not doubt and (agents := verdict.disputed_agents()):
        doubt = DISPUTED._replace(message=f"{DISPUTED.message} (agents: {', '.join(agents[:5])})")
    unused = sorted(name for name in world.memory.findings.passed_over if not _yields_to_direct_messages(world, name))
    cold = [f"keepWarm: {problem}" for problem in world.demand.unusable_keep_warm.values()]
    restart = "gateway.reload.mode is off; restart the gateway" if inputs.reloaded_at == float("inf") else None
    return [
        condition("ConfigValid", inputs.loaded.file, "ConfigInvalid", invalid),
        condition(
            "ConfigInForce",
            "nothing holds it back",
            "NotInForce",
            inputs.publish_error or restart or next(iter(cold), None),
        ),
        condition("EngineUp", "the engine answers", "EngineDown", world.engine_problem),
        condition("StoresReadable", "sessions and registry are read", "StoreUnreadable", unreadable),
        condition("GatewayKnown", f"release {version}, {place}", "GatewayAway", away.message if away else None),
        condition(
            "HashVerified",
            "nothing contradicts our hash",
            doubt.reason if doubt else "",
            doubt.message if doubt else None,
        ),
        condition(
            "SandboxesUsed",
            "no turn passed ours over",
            "PassedOver",
            f"{unused[0]}: {PASSED_OVER.message}" if unused else None,
        ),
        condition("StateWritable", "no write has failed", "WriteFailed", world.memory.write_problem),
    ]


def log_changes(before: list[Condition], now: list[Condition]) -> None:
    were_false = {condition.type for condition in before if not condition.status}
    for condition in now:
        extra = {"fields": {"condition": condition.type, "reason": condition.reason}}
        if not condition.status and condition not in before:
            _log.error("%s", condition.message, extra=extra)
        elif condition.status and condition.type in were_false:
            _log.info("%s is true again: %s", condition.type, condition.message, extra=extra)


def _yields_to_direct_messages(world: World, name: str) -> bool:
    """Under scope session, the main session's own sandbox goes unused by direct messages as a matter of course."""
    members = world.demand.deciding(name, time.time())[:1]
    return any(
        m.identity.is_private and is_main(m.session.key, m.identity.agent, world.config.global_scope) for m in members
    )
