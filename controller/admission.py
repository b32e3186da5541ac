"""Which missing sandboxes are created ahead of need: the most recently used, up to `maxSandboxes`."""

import heapq


class Admission:
    def __init__(self) -> None:
        self.admitted: set[str] = set()
        self._missing: dict[str, float] = {}
        self._present: set[str] = set()
        self._limit = 0
        self._stale = False

    def note(self, name: str, *, present: bool, priority: float | None) -> None:
        """`priority` is None unless the sandbox is wanted and has no container."""
        self._stale |= present != (name in self._present) or priority != self._missing.get(name)
        (self._present.add if present else self._present.discard)(name)
        if priority is None:
            self._missing.pop(name, None)
        else:
            self._missing[name] = priority

    def names(self) -> list[str]:
        return list(self._missing)

    def settle(self, limit: int) -> set[str]:
        """Returns the names that were let in or put out."""
        if not self._stale and limit == self._limit:
            return set()
        room, before = max(limit - len(self._present), 0), self.admitted
        self.admitted = set(heapq.nlargest(room, self._missing, key=self._missing.__getitem__) if room else ())
        self._stale, self._limit = False, limit
        return before ^ self.admitted
