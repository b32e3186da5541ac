"""Puts together what one sandbox should be, from the sessions and registry entries that lead to it."""

from dataclasses import dataclass

from controller.crowd import Member
from controller.demand import Demand, member_for
from controller.situation import Cause, Desired
from controller.turns import TurnClock
from desired_state import naming, paths
from desired_state.backends import backend_named
from desired_state.config import Config
from desired_state.container_spec import container_spec
from desired_state.errors import Refusal
from desired_state.exec_target import escape_route
from desired_state.identity import Identity, sandbox_name, sandbox_rule
from desired_state.record import Record, check_creatable, derive, derive_browser, has_browser
from desired_state.scope_keys import Unreached, agent_in, trace
from desired_state.sessions import Session
from observers.disk import GatewayDisk
from observers.facts import Container, RegistryEntry
from observers.session_stores import SessionStores


def cause_of(refusal: Refusal) -> Cause:
    return Cause(refusal.kind.title().replace("-", ""), str(refusal))


@dataclass(slots=True)
class Desires:
    config: Config
    disk: GatewayDisk
    stores: SessionStores
    demand: Demand
    clock: TurnClock
    engine_is_podman: bool

    def outline(
        self, name: str, container: Container | None, entry: RegistryEntry | None
    ) -> tuple[Desired, list[Member]]:
        """All but the records, which cost far more and which most sandboxes never need."""
        config = self.config
        scope_key = (container and container.scope_key) or (entry and entry.scope_key) or None
        desired = Desired(name=name, browser=container.is_browser if container else bool(entry and entry.browser))
        desired.agent, desired.scope_key = scope_key and agent_in(config, scope_key), scope_key
        members = self.demand.deciding(name, self.clock.now)
        if scope_key and not members:
            members, desired.unreached = self._traced(desired, scope_key)

        if members:
            identity = members[0].identity
            desired.scope_key, desired.guest = identity.scope_key, identity.guest
            desired.agent = None if identity.scope == "shared" else identity.agent
            desired.keep_warm = any(member.keep_warm for member in members)
            desired.needed = members[0].needs
        used = [member.session.updated_at for member in members] + [entry.last_used_at if entry else 0.0]
        desired.last_used = self.clock.plausible(max(used))
        settings = config.settings(desired.agent)
        desired.idle_hours, desired.max_age_days = settings.idle_hours, settings.max_age_days

        agent = members[0].identity.agent if members else desired.agent
        desired.backend = entry.backend if entry and not container else config.settings(agent).backend.name
        desired.unmanaged = self._unmanaged(desired, agent, entry, exists=container is not None)
        return desired, members

    def add_records(self, desired: Desired, members: list[Member], config_hash: str | None) -> None:
        """`config_hash` is that of the container in place; sharers are tried until one wants it."""
        records: list[Record] = []
        sharers = dict.fromkeys(member.identity for member in members)
        try:
            for identity in sharers:
                record: Record | None = derive(self.config, identity, self.disk)
                record = derive_browser(self.config, record, self.disk) if record and desired.browser else record
                if record and not any(record.config_hash == other.config_hash for other in records):
                    records.append(record)
                if len(records) > 1 and (config_hash is None or any(r.accepts(config_hash) for r in records)):
                    break
        except Refusal as refusal:
            desired.refusal = cause_of(refusal)
        desired.records = tuple(records)
        if records and not desired.browser:
            desired.warnings = self._warnings(records)

    def check_buildable(self, desired: Desired) -> None:
        """Kept apart from `add_records`, since a container that runs as it should needs none of this."""
        try:
            for record in desired.records[:1] if not desired.browser else ():
                check_creatable(self.config, record, self.disk)
                container_spec(self.config, record)
                self._check_guests_stay_apart(record)
        except Refusal as refusal:
            desired.refusal = cause_of(refusal)

    def reproduces(self, desired: Desired, container: Container) -> bool:
        """Whether we get this container's hash, even if no session leads to it any more."""
        records = desired.records
        if not records and desired.scope_key and (agent_id := desired.agent or self.config.roster.owner):
            agent = self.config.agent(agent_id)
            settings = agent.sandbox
            identity = Identity(
                desired.name, desired.scope_key, agent.id, agent.workspace, settings.scope, settings.access
            )
            try:
                records = (derive(self.config, identity, self.disk),)
            except Refusal:
                return False
        return any(record.accepts(container.config_hash) for record in records)

    def _traced(self, desired: Desired, scope_key: str) -> tuple[list[Member], Unreached | None]:
        config, shared = self.config, scope_key == naming.SHARED
        agent = config.agent(desired.agent or config.agents()[0].id)
        members = self.demand.deciding(sandbox_name(config, agent, scope_key, shared), self.clock.now)
        if not members:
            found = trace(config, scope_key, self.stores, self.disk)
            if isinstance(found, Unreached):
                return [], found
            base = naming.base_of(scope_key)
            if stored := self.stores.get(found.agent, base):
                members = [member_for(stored, found, sandbox_rule(config, config.agent(found.agent), stored))]
            else:
                members = [Member(Session(base), found, needs=True)]
        agent = config.agent(members[0].identity.agent)
        if desired.browser and not has_browser(config, agent):
            return [], Unreached("gone", "BrowserOff", "its sandbox no longer gets a browser")
        is_local = agent.sandbox.backend.kind == "container"
        if is_local and sandbox_name(config, agent, scope_key, shared, browser=desired.browser) != desired.name:
            return [], Unreached("gone", "Renamed", "the prefix or the backend changed, and with it the name")
        return members, None

    def _unmanaged(
        self, desired: Desired, agent: str | None, entry: RegistryEntry | None, *, exists: bool
    ) -> Cause | None:
        backend = backend_named(desired.backend)
        if key := self.config.novel_key(agent):
            return Cause("UnknownKey", f"clawherd does not know what {key} does in {self.config.release.version}")
        if backend.kind == "container":
            if backend.runtime_tag and not self.engine_is_podman and not exists:
                return Cause("OtherEngine", "its backend is podman; point DOCKER_HOST at Podman's socket to manage it")
            return None
        if exists:  # a container from before its agent moved to this backend
            desired.backend = entry.backend if entry else "docker"
            desired.unreached = Unreached("gone", "BackendChanged", f"its agent now uses the backend {backend.name}")
            desired.needed = desired.keep_warm = False
            return None
        if entry is None and backend.kind == "remote":
            desired.needed = desired.keep_warm = False  # it has another name there, which the registry shows
        if backend.kind == "unknown":
            return Cause("UnknownBackend", f"clawherd does not know the backend {backend.name}, and leaves it alone")
        if self.clock.now > desired.idle_at:
            return Cause("RemoteStale", f"unused for over {desired.idle_hours} hours; only the gateway removes it")
        return Cause("RemoteBackend", f"it lives on the {backend.name} backend, which clawherd only observes")

    def _check_guests_stay_apart(self, record: Record) -> None:
        if not record.identity.guest or len(self.demand.guests) < 2:
            return
        own_folder = self.disk.real_path(record.mounts.workspace)
        writable = {bind.place for bind in record.binds if not bind.read_only}
        for target, source in record.mounts.sources.items():
            real = self.disk.real_path(source)
            if not paths.is_inside(own_folder, real) and (target in writable or paths.is_inside(real, own_folder)):
                raise Refusal(
                    "guests-would-share",
                    f"guests would share {source} through the mount at {target}, so clawherd builds none of their "
                    "sandboxes; make the bind read-only, and keep workspaceRoot outside what is mounted",
                )

    def _warnings(self, records: list[Record]) -> tuple[str, ...]:
        first, warnings = records[0], []
        if route := escape_route(self.config, self.config.agent(first.identity.agent)):
            warnings.append(f"agent {first.identity.agent} is not confined by this container: {route}")
        for other in records[1:][-1:]:
            one, two = first.identity, other.identity
            fields = [key for key in ("workspace", "access", "scope_key") if getattr(one, key) != getattr(two, key)]
            pairs = [f"{key.replace('_', ' ')} {getattr(one, key)} and {getattr(two, key)}" for key in fields]
            difference = ", ".join(pairs) or f"folder {first.mounts.workspace} and {other.mounts.workspace}"
            warnings.append(f"agents {one.agent} and {two.agent} want different containers of this name: {difference}")
        return tuple(warnings)
