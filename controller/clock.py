"""Notices when someone sets the clock, which would make every sandbox look idle, old or unused."""

import logging
import time

_log = logging.getLogger(__name__)
_JUMP_SECONDS = 30.0


class Clock:
    def __init__(self) -> None:
        self.started_at = time.time()
        self.jumped_at = 0.0
        self._offset = _offset()

    def has_jumped(self) -> bool:
        """Since the last call."""
        before, self._offset = self._offset, _offset()
        if abs(self._offset - before) <= _JUMP_SECONDS:
            return False
        self.jumped_at = time.time()
        self.started_at = min(self.started_at, self.jumped_at)
        _log.warning("the clock jumped by %.0f s; every sandbox counts as just used", self._offset - before)
        return True


def _offset() -> float:
    """Boot time goes on through a suspend, which is no jump."""
    return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
