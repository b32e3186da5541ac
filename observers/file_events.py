"""Wakes the loop when files change.

It watches folders, never files: a watch on a file dies with the first atomic rename, and a ConfigMap swap names
only `..data`.
"""

import logging
import os
import threading
from collections.abc import Callable, Iterable

from watchfiles import watch

_log = logging.getLogger(__name__)


class FolderWatch:
    """`deliver` gets the changed paths, or None when anything may have changed."""

    def __init__(self, deliver: Callable[[set[str] | None], None], *, recursive: bool, batch_ms: int) -> None:
        self._deliver = deliver
        self._recursive = recursive
        self._batch_ms = batch_ms
        self._watched: dict[str, int] = {}
        self._stop = threading.Event()
        self._threads: list[threading.Thread] = []

    def aim(self, folders: Iterable[str]) -> None:
        """Starts afresh if the set of folders is another, or one of them was made or replaced."""
        wanted = {}
        for folder in folders:
            try:
                wanted[folder] = os.stat(folder).st_ino
            except OSError:
                continue
        if wanted != self._watched:
            self._stop.set()
            self._watched, self._stop = wanted, threading.Event()
            self._threads = [thread for thread in self._threads if thread.is_alive()]
            if wanted:
                self._threads.append(threading.Thread(target=self._run, args=[list(wanted), self._stop], daemon=True))
                self._threads[-1].start()

    def close(self) -> None:
        """Waits for the watchers, whose native threads would abort an interpreter that is exiting."""
        self._stop.set()
        for thread in self._threads:
            thread.join(2)

    def _run(self, folders: list[str], stop: threading.Event) -> None:
        batches = watch(
            *folders,
            watch_filter=None,
            recursive=self._recursive,
            step=self._batch_ms,
            debounce=self._batch_ms,
            stop_event=stop,
            rust_timeout=1000,
            yield_on_timeout=True,
            raise_interrupt=False,
            ignore_permission_denied=True,
        )
        try:
            for count, changes in enumerate(batches):
                if count == 0:
                    self._deliver(None)  # for whatever happened before the watch stood
                if changes:
                    paths = {path for _, path in changes}
                    if not paths.isdisjoint(folders) and not stop.is_set():
                        self._watched = {}  # a new folder can have the old one's inode
                        self._deliver(None)
                    self._deliver(paths)
        except (OSError, RuntimeError) as error:
            self._watched = {}
            _log.warning("cannot watch files (%s); changes are noticed at the next resync", error)
