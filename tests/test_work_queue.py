"""Who goes first, and who never has to wait."""

import threading
from collections import defaultdict

import pytest

from controller.work_queue import Lane, WorkQueue
from tests.lab.site import eventually

BUILD, REMOVE, HANGING = Lane("build", 2), Lane("remove", 4, yields=True), Lane("setup", 1, slow=True)


class Jobs:
    """Each one runs until it is released."""

    def __init__(self):
        self.gates, self.running = defaultdict(threading.Event), set()
        self.queue = WorkQueue(self._work, self.running.discard)

    def _work(self, key):
        self.running.add(key)
        self.gates[key].wait(30)

    def add(self, *batches):
        """Within a batch of (lane, count), a higher number is more urgent."""
        work = {f"{lane.name}{number}": (lane, number) for lane, count in batches for number in range(count)}
        self.gates.update({key: threading.Event() for key in work})
        self.queue.update(work)

    def release(self, *keys):
        for key in keys:
            self.gates[key].set()

    def expect(self, keys):
        eventually(lambda: self.running == set(keys.split()), 5)


@pytest.fixture
def jobs():
    jobs = Jobs()
    yield jobs
    jobs.release(*jobs.gates)
    jobs.queue.close(5)


def test_removals_wait_while_builds_are_queued_and_then_widen(jobs):
    jobs.add((REMOVE, 5), (BUILD, 3))
    jobs.expect("build2 build1")
    jobs.release("build2")
    jobs.expect("build1 build0 remove4")
    jobs.release("build1", "build0")
    jobs.expect("remove4 remove3 remove2 remove1")


def test_work_that_can_hang_holds_up_nothing_else(jobs):
    jobs.add((HANGING, 3), (REMOVE, 2))
    jobs.expect("setup2 remove1 remove0")


def test_old_containers_cannot_pile_up_behind_builds(jobs):
    jobs.add((BUILD, 3), (REMOVE, 100))
    jobs.expect("build2 build1 remove99 remove98 remove97 remove96")
