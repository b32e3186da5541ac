"""Keeps the world's picture of the config and the stores current."""

import time
from collections import deque
from collections.abc import Callable

from controller.world import World
from observers.file_events import FolderWatch
from observers.stamps import SETTLE_SECONDS


class FileWatch:
    def __init__(self, world: World, wake: Callable[[], None]) -> None:
        self.reread_at = float("inf")  # on the monotonic clock
        self._world = world
        self._wake = wake
        # An edit should be acted on at once, but watchfiles wakes once a batch, which is half of our idle cost.
        # The stores can wait, as they are read again before every action.
        self._config = FolderWatch(self._on_config_files, recursive=False, batch_ms=40)
        self._stores = FolderWatch(self._on_store_files, recursive=True, batch_ms=250)
        self._config_touched = False
        self._written: deque[set[str] | None] = deque()
        self._started = False

    def start(self) -> None:
        self._started = True
        self._aim()

    def close(self) -> None:
        self._started = False
        self._config.close()
        self._stores.close()

    def observe(self, *, everything: bool) -> None:
        """Reads what the events since the last call point to. The caller holds the world's lock."""
        world, config, now = self._world, self._world.config, time.monotonic()
        batches = [self._written.popleft() for _ in range(len(self._written))]
        touched, self._config_touched = self._config_touched, False
        everything |= None in batches
        if touched:
            world.observe_config()
        if everything:
            world.observe_files(None)
        elif batches or now >= self.reread_at:
            world.observe_files({path for batch in batches for path in batch or ()})

        if not world.stores.unsettled and not any(file.unsettled for file in world.registry.files):
            self.reread_at = float("inf")
        elif not now < self.reread_at <= now + SETTLE_SECONDS:
            self.reread_at = now + SETTLE_SECONDS
        if self._started and (everything or touched or config is not world.config):
            self._aim()

    def _aim(self) -> None:
        world, state = self._world, self._world.inputs.disk.state_dir
        self._config.aim({*world.inputs.folders, state, world.memory.folder, f"{state}/sandbox"})
        registries = [f"{state}/{folder}" for folder in ("state", "sandbox/containers", "sandbox/browsers")]
        self._stores.aim({*world.stores.folders, *registries})

    def _on_config_files(self, paths: set[str] | None) -> None:
        self._config_touched = True
        if paths is None or any("/sandbox/" in path for path in paths):
            self._written.append(paths)
        self._wake()

    def _on_store_files(self, paths: set[str] | None) -> None:
        self._written.append(paths)
        self._wake()
