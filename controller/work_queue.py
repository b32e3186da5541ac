"""A keyed work queue: one worker at a time for each sandbox, and a bounded number in each lane.

Work that can hang has lanes of its own, so it never holds up work that cannot. Idle workers go away.
"""

import heapq
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

_MAX_SLOW_WORKERS = 32  # and as many again for lanes that have none yet
_MOST_HELD_BACK = 64  # work that yields still holds resources while it waits


class Lane(NamedTuple):
    name: str
    width: int
    slow: bool = False
    yields: bool = False  # to every lane that cannot hang


class WorkQueue:
    def __init__(self, work: Callable[[str], None], finished: Callable[[str], None]) -> None:
        self._work = work
        self._finished = finished
        self._idle = threading.Condition()
        self._heaps: dict[Lane, list[tuple[float, str]]] = {}
        self._queued: dict[str, Lane] = {}
        self._active: dict[str, Lane] = {}
        self._closed = False

    def __len__(self) -> int:
        with self._idle:  # a key is in neither for an instant as it moves on
            return len(self._queued) + len(self._active)

    def update(self, work: Mapping[str, tuple[Lane, float] | None]) -> None:
        """Each key's lane and priority, the highest first; or None if it needs no work after all.

        A key in hand is not queued again: it is planned anew when it is done.
        """
        with self._idle:
            for key, place in work.items():
                if place is None:
                    self._queued.pop(key, None)
                elif key not in self._active and self._queued.get(key) != place[0] and not self._closed:
                    self._queued[key] = place[0]
                    heapq.heappush(self._heaps.setdefault(place[0], []), (-place[1], key))
            self._start_workers()

    def close(self, seconds: float) -> None:
        with self._idle:
            self._closed = True
            self._queued.clear()
            self._idle.wait_for(lambda: not self._active, seconds)

    def _start_workers(self) -> None:
        while key := self._next():
            threading.Thread(target=self._serve, args=[key], daemon=True).start()

    def _next(self) -> str | None:
        busy = Counter(self._active.values())
        slow_workers = sum(count for lane, count in busy.items() if lane.slow)
        for lane, heap in sorted(self._heaps.items(), key=lambda item: item[0].yields):
            while heap and busy[lane] < self._width(lane, busy):
                if lane.slow and slow_workers >= _MAX_SLOW_WORKERS * (1 if busy[lane] else 2):
                    break
                _, key = heapq.heappop(heap)
                if self._queued.get(key) == lane:
                    self._active[key] = self._queued.pop(key)
                    return key
            if not heap:
                del self._heaps[lane]
        return None

    def _width(self, lane: Lane, busy: Counter[Lane]) -> int:
        def any_urgent(lanes: Iterable[Lane]) -> bool:
            return any(not (other.yields or other.slow) for other in lanes)

        if not lane.yields or len(self._heaps[lane]) > _MOST_HELD_BACK:
            return lane.width
        # One goes on beside urgent work that is under way, as the engine may be stuck on that.
        return 0 if any_urgent(self._heaps) else 1 if any_urgent(busy) else lane.width

    def _serve(self, key: str | None) -> None:
        while key:
            try:
                self._work(key)
            finally:
                with self._idle:
                    del self._active[key]
                    self._finished(key)
                    self._idle.notify_all()
            with self._idle:
                key = self._next()
                self._start_workers()
