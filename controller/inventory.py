"""The engine's containers as last seen, grouped by the sandbox that each belongs to."""

from collections.abc import Iterable
from dataclasses import dataclass

from controller import names
from controller.names import Role
from controller.situation import Ownership
from observers.facts import Container, Image, Processes


@dataclass(slots=True)
class Tracked:
    """A container, and what we have learnt about it that the engine's list does not say."""

    container: Container
    sandbox: str
    role: Role
    since: float  # when we first saw it in this role
    ownership: Ownership | None = None
    processes: Processes | None = None
    in_turn: bool = False
    stopped_at: float | None = None
    sources: str | None = None
    last_exec: float = 0.0  # of the gateway's
    disturbed_at: float = 0.0  # by anyone's exec


class Inventory:
    def __init__(self) -> None:
        self.by_id: dict[str, Tracked] = {}
        self.by_sandbox: dict[str, dict[str, Tracked]] = {}
        self.browsers: dict[str | None, str] = {}  # scope key to name
        self.images: dict[str, Image | None] = {}
        self.in_hand: set[str] = set()  # the names of builds that a worker of ours is busy with
        self.finished: set[str] = set()  # those of them that are ready for the name

    def group(self, sandbox: str) -> list[Tracked]:
        return list(self.by_sandbox.get(sandbox, {}).values())

    def live(self, sandbox: str) -> Tracked | None:
        return next((t for t in self.by_sandbox.get(sandbox, {}).values() if t.role is Role.LIVE), None)

    def others(self) -> list[Container]:
        return [tracked.container for tracked in self.by_id.values() if not tracked.container.is_sandbox]

    def apply(self, listed: list[Container], asked: Iterable[str], owner: str | None, now: float) -> set[str]:
        """`asked` are the ids that would be in `listed` if they still existed. Returns the sandboxes that changed."""
        changed = set()
        present = {container.id for container in listed}
        for container_id in [container_id for container_id in asked if container_id not in present]:
            if gone := self._take(container_id):
                changed.add(gone.sandbox)
        for container in listed:
            known = self.by_id.get(container.id)
            if known is None or known.container != container:
                changed.update([self._put(container, owner, now), *([known.sandbox] if known else [])])
        return changed

    def _take(self, container_id: str) -> Tracked | None:
        tracked = self.by_id.pop(container_id, None)
        if tracked:
            del self.by_sandbox[tracked.sandbox][container_id]
            if not self.by_sandbox[tracked.sandbox]:
                del self.by_sandbox[tracked.sandbox]
                if self.browsers.get(tracked.container.scope_key) == tracked.sandbox:
                    del self.browsers[tracked.container.scope_key]
        return tracked

    def _put(self, container: Container, owner: str | None, now: float) -> str:
        sandbox, role = names.parse(container.name, owner)
        tracked = self._take(container.id)
        if tracked is None or (tracked.role, tracked.container.state) != (role, container.state):
            tracked = Tracked(container, sandbox, role, now, last_exec=tracked.last_exec if tracked else 0.0)
        tracked.container, tracked.sandbox = container, sandbox
        if role is Role.LIVE and (displaced := self.live(sandbox)):
            self._take(displaced.container.id)  # one name, one container: an event of its own will say where it went
        self.by_id[container.id] = self.by_sandbox.setdefault(sandbox, {})[container.id] = tracked
        if container.is_browser:
            self.browsers[container.scope_key] = sandbox
        return sandbox
