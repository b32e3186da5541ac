"""Everything that has been observed, and the sandboxes that it has put in question since they were last planned.

Engine calls are made outside the lock, so that a slow engine holds up neither edits nor other sandboxes.
"""

import os
import threading
import time
from collections.abc import Iterable

from controller.admission import Admission
from controller.assessor import Assessment, Assessor
from controller.clock import Clock
from controller.demand import Demand
from controller.inputs import Inputs, signature_in
from controller.inventory import Inventory
from controller.memory import Memory, Requests
from controller.ownership import Territory
from controller.situation import Cause
from controller.verdict import Verdict
from desired_state.config import Config
from observers.engine import Engine, EngineDown, EngineRefused
from observers.facts import Container, Unreadable
from observers.gateway import find_gateway, gateway_user, native_gateway
from observers.options import Options
from observers.registry import Registry
from observers.session_file import SessionFile
from observers.session_stores import Change, SessionStores


class World:
    """Raises `ConfigError` or `Unreadable` if there is nothing to start from. An engine that is down is no error."""

    def __init__(self, options: Options, engine: Engine, *, act: bool = False, preview: bool = False) -> None:
        self.options = options
        self.engine = engine
        self.lock = threading.RLock()
        self.clock = Clock()
        self.engine_problem: str | None = None
        self.requests = Requests()
        self.requests_problem: str | None = None
        self.inventory = Inventory()
        self.admission = Admission()
        self.stores = SessionStores()
        self.dirty: set[str] = set()
        self.outlook: object = None  # what bore on all sandboxes when they were last reviewed
        # By agent: containers that no active session leads to, and whose fate any of its sessions may change.
        self.traced: dict[str | None, set[str]] = {}

        native = native_gateway(options)
        self.memory = Memory(native.state_dir, gateway_user(options, native))
        self.verdict = Verdict(self.memory.findings)
        try:
            listed = engine.containers()
        except (EngineDown, EngineRefused) as error:
            listed, self.engine_problem = [], str(error)
        others = None if self.engine_problem else [container for container in listed if not container.is_sandbox]
        signature = signature_in(native.state_dir)
        sighting = find_gateway(options, engine, others, signature.lease, self.memory.findings.gateway)
        self.inputs = Inputs(options, sighting, signature, preview=preview)
        if act:
            self.memory.take_lock()
            self.inputs.publishes = True
            self.inputs.publish(self.inputs.loaded)
        self.inventory.apply(listed, [], self.memory.owner, self.clock.started_at)
        self.registry = Registry(self.inputs.disk.state_dir, self.config.release)
        self.territory = Territory(self.config, self.inputs.disk, None)
        self.demand = Demand(self.config, self.inputs.disk, (), time.time())
        self._stores_are_for = self.config.release, self.inputs.disk.state_dir
        self._adopt_config()
        self.observe_files(None)
        if not self.engine_problem:
            self.observe_images(self.images_in_use())

    @property
    def config(self) -> Config:
        return self.inputs.loaded.config

    @property
    def retry_at(self) -> float:
        """Failures from before this are due again."""
        asked_at = self.requests.retry_at if self.requests.retry_at <= time.time() else 0.0
        return max(self.clock.started_at if self.memory.acting else 0.0, self.clock.jumped_at, asked_at)

    def blind(self, agent: str | None) -> Cause | None:
        """What cannot be read, of all that this agent's sandboxes depend on; for None, any agent's."""
        problem = self.stores.problem(agent)
        return self.blind_to_all() or (Cause("StoreUnreadable", problem) if problem else None)

    def blind_to_all(self) -> Cause | None:
        if self.engine_problem:
            return Cause("EngineDown", self.engine_problem)
        if self.inputs.sighting.from_memory:
            name = self.inputs.sighting.container
            return Cause(
                "GatewayAway",
                f"the gateway's container {name} is not on the engine; if for good, set --gateway-container none",
            )
        if self.inputs.is_for_another_gateway:
            return Cause("ConfigInvalid", f"the gateway changed, and its config cannot be read: {self.inputs.error}")
        problem = self.requests_problem or self.registry.problem
        return Cause("StoreUnreadable", problem) if problem else None

    # Files

    def observe_config(self) -> None:
        with self.lock:
            if self.inputs.refresh():
                self._adopt_config()
            try:
                requests, self.requests_problem = self.memory.requests(), None
            except Unreadable as error:
                self.requests_problem = str(error)
            else:
                if requests != self.requests:
                    self.requests = requests
                    self.doubt_everything()

    def observe_files(self, paths: set[str] | None) -> None:
        """`paths` are files in the gateway's stores that were written; None to look at everything."""
        with self.lock:
            if paths is None:
                self.inputs.redetect()
                self.observe_config()
                files: Iterable[SessionFile] = self._locate_stores()
            else:
                files = self._stores_among(paths)
            self._take_in(self.stores.refresh(files))
            # After the sessions, or a finished turn would seem to have left no entry.
            self._observe_registry(written=paths is None or any("/sandbox/" in path for path in paths))

    def observe_turns(self, agent: str | None) -> None:
        """The last look before an action, so the sessions are read last."""
        with self.lock:
            self.observe_config()
            self._observe_registry(written=False)
            self._take_in(self.stores.refresh(self.stores.of(agent)))

    def _stores_among(self, paths: set[str]) -> Iterable[SessionFile]:
        agents = os.path.join(self.inputs.disk.state_dir, "agents/")
        named = {path.removeprefix(agents).partition("/")[0] for path in paths if path.startswith(agents)}
        elsewhere = any(not path.startswith(agents) and os.path.dirname(path) in self.stores.folders for path in paths)
        if elsewhere or not all(map(self.stores.knows, named)):
            return self._locate_stores()
        return {*self.stores.unsettled, *(file for agent in named for file in self.stores.of(agent))}

    def _locate_stores(self) -> list[SessionFile]:
        self._take_in(self.stores.locate(self.config, self.inputs.disk))
        return self.stores.of(None)

    def _take_in(self, changes: list[Change]) -> None:
        self.inputs.disk.forget()
        now = time.time()
        for old, new in changes:
            self.dirty.update(self.demand.update(old, new, now))
            if (old is None or new is None) and (session := new or old):
                self.dirty.update(self.traced.pop(session.agent, ()), self.traced.pop(None, ()))

    def _observe_registry(self, *, written: bool) -> None:
        self.dirty.update(self.registry.refresh(written=written))
        before, lease = self.inputs.lease, self.registry.lease
        if self.config.release.registry == "sqlite" and not self.registry.problem:
            self.inputs.lease = lease
        if self.registry.problem or (before and before.started_at) != (lease and lease.started_at):
            self.inputs.redetect()
            self.observe_config()

    def _adopt_config(self) -> None:
        config, disk = self.config, self.inputs.disk
        if moved := self._stores_are_for != (config.release, disk.state_dir):
            self._stores_are_for = config.release, disk.state_dir
            self.dirty.update(self.registry.names())
            self.stores, self.registry = SessionStores(), Registry(disk.state_dir, config.release)
        changes = self.stores.locate(config, disk) + self.stores.refresh(self.stores.of(None))
        self.dirty.update(self.registry.refresh())
        self.territory = Territory(config, disk, self.territory)
        if not moved and self.demand.carry_over(config, disk):
            self._take_in(changes)
            self.doubt_everything()
        else:
            self.reindex()

    def reindex(self) -> None:
        del self.demand  # first, or the memory of both would stay with the process
        self.demand = Demand(self.config, self.inputs.disk, self.stores, time.time())
        self.doubt_everything()

    def doubt_everything(self) -> None:
        self.dirty.update(self.demand.names, self.admission.names())
        self.doubt_containers()

    def doubt_containers(self) -> None:
        self.dirty.update(self.inventory.by_sandbox, self.registry.names(), self.admission.admitted)

    # The engine

    def observe_engine(self, ids: set[str] | None = None) -> None:
        """Lists the containers with these ids, or all. Raises `EngineDown` or `EngineRefused`."""
        with self.lock:
            asked = list(self.inventory.by_id) if ids is None else list(ids)
            was_not_a_sandbox = any(not t.container.is_sandbox for i in asked if (t := self.inventory.by_id.get(i)))
        listed = self.engine.containers() if ids is None else self.engine.containers(id=asked)
        if ids is None or was_not_a_sandbox or not all(container.is_sandbox for container in listed):
            with self.lock:
                others = [container for container in self.inventory.others() if container.id not in asked]
            self._observe_gateway({c.id: c for c in [*others, *listed] if not c.is_sandbox}.values())
        with self.lock:
            self.take_containers(listed, asked)
            if ids is None:
                self.engine_problem = None
                self.territory.keep_only(set(self.inventory.by_id))

    def take_containers(self, listed: list[Container], asked: Iterable[str]) -> None:
        self.dirty.update(self.inventory.apply(listed, asked, self.memory.owner, time.time()))

    def images_in_use(self) -> set[str]:
        with self.lock:
            settings = {agent.sandbox for agent in self.config.agents() if agent.sandbox.backend.kind == "container"}
        browsers = {s.browser["image"] for s in settings if s.browser["enabled"]}
        return {s.docker["image"] for s in settings} | browsers

    def observe_images(self, references: Iterable[str]) -> None:
        for reference in references:
            image = self.engine.image(reference)
            with self.lock:
                if self.inventory.images.get(reference, "not looked up") != image:
                    self.inventory.images[reference] = image
                    self.doubt_containers()

    def _observe_gateway(self, others: Iterable[Container]) -> None:
        remembered = self.memory.findings.gateway
        sighting = find_gateway(self.options, self.engine, list(others), self.inputs.lease, remembered)
        with self.lock:
            self.inputs.sighting = sighting
            self.inputs.redetect()
            self.observe_config()

    # Planning

    def check_clock(self) -> None:
        if self.clock.has_jumped():
            self.inputs.changed_at = self.clock.jumped_at
            for tracked in self.inventory.by_id.values():
                tracked.since, tracked.processes, tracked.last_exec = self.clock.jumped_at, None, 0.0
            self.reindex()

    def assess(self, name: str) -> Assessment:
        with self.lock:
            return Assessor(self).assess(name)
