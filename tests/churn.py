"""Turns on the real gateway while everything under them changes. `scripts/churn` runs the long version."""

import argparse
import json
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path

import docker

from tests.lab.gateway import LiveSite, TurnFailed
from tests.lab.site import eventually

USERS = 4
WITHOUT_SAFEGUARDS = """
from controller import executor, names, plan
plan._Planner._busy = plan._Planner._turn = lambda *_: None
rename = executor.Executor._rename
def remove_instead(self, container, name):
    if names.Role.RETIRED in name:
        self._remove(container.id)
    return rename(self, container, name)
executor.Executor._rename = remove_instead
from controller.cli import main
main()
"""


class Churn:
    def __init__(self, site, seed):
        self.site = site
        self.failures = []
        self.tally = Counter()
        self._seed = seed
        self._numbers = count()
        self._jobs = []
        self._over = threading.Event()

    def run(self, enough, *, safeguards=True):
        """`enough` is asked between turns, with this object."""
        site = self.site
        site.configure({"docker": {"image": site.image(), "setupCommand": "touch /tmp/ready"}})
        site.up()
        site.turn("agent:main:first", "true")
        usual = site.command
        site.command = usual if safeguards else [sys.executable, "-c", WITHOUT_SAFEGUARDS]
        self.controller = site.start(env={"CLAWHERD_HOT_WINDOW": "200ms"})
        site.command = usual
        with ThreadPoolExecutor(USERS + 1) as pool:
            operator = pool.submit(self._operate, random.Random(self._seed))
            try:
                list(pool.map(lambda user: self._chat(random.Random(f"{self._seed} {user}"), enough), range(USERS)))
            finally:
                self._over.set()
            operator.result()
        if safeguards:
            eventually(self._has_converged, 120)
            finished = {file.name for file in site.state.glob("sandboxes/*/job-*")}
            self.failures += [f"the background job {job} was killed" for job in self._jobs if job not in finished]
        return self

    @property
    def swaps(self):
        return sum(action == "replace" for action, _ in self.controller.actions())

    def _has_converged(self):
        rows = self.site.mine()
        return all(row["phase"] == "Ready" for row in rows) and len(rows) == len(self.site.containers())

    def _operate(self, dice):
        while not self._over.wait(dice.uniform(1, 4)):
            edition = next(self._numbers)
            if dice.random() < 0.2:
                self.site.configure({"docker": {"pidsLimit": 1000 + edition}})
                self.tally["config edits"] += 1
            else:
                self.site.image({"/edition": str(edition)})
                self.tally["image rebuilds"] += 1

    def _chat(self, dice, enough):
        key, last_job = None, None
        while not enough(self):
            if key is None:
                key = f"agent:main:chat-{next(self._numbers)}"
                self.tally["new sessions"] += 1
            last_job = self._turn(dice, key) or last_job
            roll = dice.random()
            if roll < 0.1 and not (last_job and not any(self.site.state.glob(f"sandboxes/*/{last_job}"))):
                with suppress(docker.errors.APIError):
                    self.site.api.kill(self.site.explain(key)["name"])
                    self.tally["stopped containers"] += 1
            elif roll > 0.95:
                self.site.rpc("sessions.delete", {"key": key})
                key = None
                self.tally["deleted sessions"] += 1
            # A swap may begin one second after a turn, so many turns start at about that moment.
            time.sleep(dice.choice([dice.uniform(0, 3), dice.uniform(0.9, 1.8)]))

    def _turn(self, dice, key):
        """Returns the background job that it started, if any."""
        mark = f"ok-{next(self._numbers)}"
        check, job = f"test -e /tmp/ready -o -e /workspace/seen && touch /workspace/seen && echo {mark}", f"job-{mark}"
        kind, script = dice.choice(
            [
                ("short", check),
                ("long", f"sleep 1.5 && {check}"),
                ("thinking", f"{check}\n#think 1.5\n{check}"),
                (
                    "background",
                    f"setsid sh -c 'sleep 3; touch /workspace/{job}' >/dev/null 2>&1 </dev/null & sleep 0.1; {check}",
                ),
            ]
        )
        try:
            outputs = self.site.turn(key, script)
        except TurnFailed as error:
            outputs = [f"the turn failed: {error}"]
        self.tally.update({"turns": 1, "tool calls": len(outputs)})
        # The gateway reports a turn as done even if its tool calls failed, so only their output tells.
        self.failures += [f"{time.strftime('%X')} {key}: {output}" for output in outputs if output != mark]
        if kind == "background":
            self._jobs.append(job)
            return job
        return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=500)
    parser.add_argument("--swaps", type=int, default=200)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--without-safeguards", action="store_true", help="no busy check and no rename aside")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        site, started = LiveSite(Path(home)), time.monotonic()
        try:
            churn = Churn(site, asked.seed).run(
                lambda churn: churn.tally["turns"] >= asked.turns and churn.swaps >= asked.swaps,
                safeguards=not asked.without_safeguards,
            )
            summary = {
                "seed": asked.seed,
                "seconds": round(time.monotonic() - started),
                **churn.tally,
                "swaps": churn.swaps,
            }
        finally:
            site.close()
    print(*churn.failures, json.dumps(summary | {"failures": len(churn.failures)}), sep="\n")
    return bool(churn.failures)


if __name__ == "__main__":
    sys.exit(main())
