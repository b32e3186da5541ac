"""Whose container is it? A name, a prefix or the `openclaw.sandbox` label proves nothing."""

import os

from controller.situation import Ownership
from desired_state import labels, paths
from desired_state.config import Config
from desired_state.gateway import Disk
from observers.facts import Container, RegistryEntry


class Territory:
    """The host folders from which this gateway's sandboxes mount their workspace."""

    def __init__(self, config: Config, disk: Disk, earlier: "Territory | None") -> None:
        self._config = config
        self._disk = disk
        agents = config.agents()
        roots = {agent.sandbox.workspace_root for agent in agents} | {f"{config.gateway.state_dir}/sandboxes"}
        self._workdirs = {paths.normalise(agent.sandbox.docker["workdir"]) for agent in agents} | {"/workspace"}
        self._roots = {form for root in roots for form in self._on_host(root)}
        self._state = self._on_host(config.gateway.state_dir)
        self._proven: set[str] = earlier._proven if earlier else set()  # an edit may move a workspace afterwards

    def ownership(
        self, container: Container, entry: RegistryEntry | None, owner: str | None, workspaces: list[str]
    ) -> Ownership:
        """`workspaces` are the agent workspaces that runs in this sandbox would have."""
        label = container.labels.get(labels.OWNER)
        if owner and label == owner:
            return Ownership.BUILT_BY_US
        if not container.is_sandbox:
            return Ownership.FOREIGN
        if container.id not in self._proven:
            known = [*workspaces, *([entry.workspace] if entry and entry.workspace else [])]
            if not self._mounts_our_workspace(container, known, in_state_only=label is not None):
                return Ownership.FOREIGN
            self._proven.add(container.id)
        return Ownership.BUILT_BY_GATEWAY if entry else Ownership.UNREGISTERED

    def keep_only(self, container_ids: set[str]) -> None:
        self._proven &= container_ids

    def _mounts_our_workspace(self, container: Container, workspaces: list[str], *, in_state_only: bool) -> bool:
        binds = [mount for mount in container.mounts if mount.kind == "bind"]
        for mount in [mount for mount in binds if mount.target in self._workdirs] or binds:
            source = paths.normalise(mount.source)
            parent, name = os.path.split(source)
            if in_state_only and not any(paths.is_inside(state, source) for state in self._state):
                continue  # another controller built it, and two gateways may share a workspace
            if (
                source in self._roots
                or parent in self._roots
                or (parent in self._state and name.startswith("workspace"))
            ):
                return True
            if any(source in self._on_host(workspace) for workspace in workspaces):
                return True
        return False

    def _on_host(self, path: str) -> set[str]:
        forms = {self._config.gateway.host_path(form) for form in (path, self._disk.real_path(path))}
        return {form for form in forms if form}
