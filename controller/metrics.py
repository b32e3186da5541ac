"""Prometheus metrics. A scrape reads the last decisions, and never asks the engine.

No label carries a session key or a container name: they hold phone numbers and chat ids.
"""

import time
from collections import Counter as Tally
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from controller import __version__
from controller.decision import Action, Phase, Verb
from controller.names import Role
from controller.situation import Ownership
from desired_state.backends import BACKENDS

if TYPE_CHECKING:
    from controller.loop import Controller

_STATES = ("created", "running", "paused", "restarting", "removing", "exited", "dead")
_USUAL_REASONS = {
    Verb.CREATE: "Missing",
    Verb.START: "Stopped",
    Verb.REPLACE: "ConfigChanged ImageChanged MaxAgeReached MountSourceReplaced RecreateRequested",
    Verb.DELETE: "Idle SessionGone AgentGone ModeOff ScopeChanged Renamed NamingChanged NotWanted",
    Verb.RESTORE: "WantedAgain",
    Verb.REMOVE: "Drained",
    Verb.DISCARD: "Interrupted NotNeeded",
}
_QUICK = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 60)
_SLOW = (0.25, 1, 2.5, 5, 15, 60, 300, 900, 3600, 14400)


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()
        self.registry = registry = CollectorRegistry()
        self.last_success = 0.0
        self.reclaimable_bytes = 0
        self.removals = 0
        self._actions = Counter("clawherd_actions", "Actions tried", ["action", "reason", "result"], registry=registry)
        self._restarts = Counter("clawherd_container_restarts", "Stopped sandboxes started again", registry=registry)
        self._oom_kills = Counter("clawherd_oom_kills", "Out-of-memory kills in sandboxes", registry=registry)
        self._passes = Histogram(
            "clawherd_reconcile_duration_seconds", "One pass of the loop", buckets=_QUICK, registry=registry
        )
        self._convergence = Histogram(
            "clawherd_convergence_seconds", "From a sandbox's drift to its end", buckets=_SLOW, registry=registry
        )
        self._calls = Histogram(
            "clawherd_engine_call_duration_seconds", "Engine calls", ["call"], buckets=_QUICK, registry=registry
        )
        ProcessCollector(registry=registry)
        for verb, reasons in _USUAL_REASONS.items():
            for reason in reasons.split():
                for result in ("success", "failure"):
                    self._actions.labels(verb, reason, result)

    def count_action(self, action: Action, result: str) -> None:
        self._actions.labels(action.verb, action.reason, result).inc()
        if action.verb is Verb.START:
            self._restarts.inc()
        self.removals += action.verb is Verb.REMOVE

    def count_pass(self, seconds: float | None, *, clear_sighted: bool) -> None:
        if seconds is not None:
            self._passes.observe(seconds)
        if clear_sighted:
            self.last_success = time.time()

    def count_convergence(self, seconds: float) -> None:
        self._convergence.observe(seconds)

    def count_engine_call(self, call: str, seconds: float) -> None:
        self._calls.labels(call).observe(seconds)

    def count_oom_kill(self) -> None:
        self._oom_kills.inc()


class FleetCollector(Collector):
    """Builds the gauges at each scrape, so that none outlives what it counts."""

    def __init__(self, controller: "Controller", metrics: Metrics) -> None:
        self._controller = controller
        self._metrics = metrics

    def collect(self) -> Iterator[GaugeMetricFamily]:
        controller, world, now = self._controller, self._controller.world, time.time()
        entries = list(controller.board.entries.values())
        phases = Tally((entry.kind, entry.phase, entry.reason) for entry in entries)
        for kind in ("sandbox", "browser"):
            counts = {(p,): sum(n for (k, phase, _), n in phases.items() if (k, phase) == (kind, p)) for p in Phase}
            yield _gauge(
                "sandboxes" if kind == "sandbox" else "browsers",
                f"{kind.title()} containers by phase",
                ["phase"],
                counts,
            )
        remote = Tally(
            {(name, stale): 0 for name, row in BACKENDS.items() if row.kind == "remote" for stale in ("false", "true")}
        )
        for (kind, _, reason), count in phases.items():
            if kind not in ("sandbox", "browser"):
                remote[kind if kind in BACKENDS else "unknown", str(reason == "RemoteStale").lower()] += count
        yield _gauge(
            "remote_sandboxes", "Sandboxes on backends that clawherd only observes", ["backend", "stale"], remote
        )
        over_limit = phases["sandbox", Phase.PENDING, "LimitReached"]
        yield _single("sandboxes_over_limit", "Pending sandboxes that maxSandboxes leaves to the gateway", over_limit)
        waiting = [entry.since for entry in entries if entry.phase is Phase.REBUILD_PENDING]
        yield _single(
            "rebuild_pending_oldest_seconds", "How long the oldest rebuild has waited", now - min(waiting, default=now)
        )

        ours = [
            tracked
            for tracked in list(world.inventory.by_id.values())
            if tracked.role is not Role.LIVE or tracked.ownership not in (None, Ownership.FOREIGN)
            if not tracked.container.is_browser
        ]
        states = Tally(dict.fromkeys([(state,) for state in _STATES], 0))
        states.update((tracked.container.state,) for tracked in ours)
        yield _gauge("containers", "This gateway's sandbox containers by state", ["state"], states)
        yield _single(
            "containers_draining", "Retired containers that are not idle yet", sum(t.role is Role.RETIRED for t in ours)
        )
        leftovers = [
            at for tracked in ours if tracked.processes and not tracked.in_turn for at in tracked.processes.started
        ]
        yield _single("leftover_processes", "Processes in sandboxes with no turn behind them", len(leftovers))
        yield _single(
            "leftover_process_oldest_seconds", "The age of the oldest of them", now - min(leftovers, default=now)
        )

        yield _single("queue_depth", "Sandboxes queued or being worked on", len(controller.queue))
        yield _single(
            "reclaimable_bytes", "Size of the folders that `clawherd gc` lists", self._metrics.reclaimable_bytes
        )
        yield _single(
            "last_success_timestamp_seconds", "The last pass that could read every input", self._metrics.last_success
        )
        yield _single("config_valid", "1 if the config on disk is valid", world.inputs.error is None)
        yield _single("engine_up", "1 if the engine answers", world.engine_problem is None)
        conditions = {(condition.type,): condition.status for condition in controller.conditions}
        yield _gauge("condition", "1 if the condition of that name in `clawherd status` is true", ["type"], conditions)
        yield _gauge("build_info", "Versions", ["version", "release"], {(__version__, world.config.release.version): 1})


def _single(name: str, meaning: str, value: float) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"clawherd_{name}", meaning, value)


def _gauge(name: str, meaning: str, labels: list[str], values: Mapping[Any, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"clawherd_{name}", meaning, labels=labels)
    for label_values, value in values.items():
        family.add_metric(label_values, value)
    return family
