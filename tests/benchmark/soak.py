"""Half an hour of churn: memory, threads, open files and metric series must stay flat."""

import random
import time
from contextlib import suppress
from statistics import median

import docker

from tests.benchmark.measuring import resources, scratch_site


def soak(minutes=30):
    dice, sessions, samples = random.Random(0), [], []
    with scratch_site() as site:
        site.configure({"docker": {"image": site.image()}}, herd={"hotWindow": "1s", "resyncInterval": "10s"})
        controller, started = site.start(), time.monotonic()
        for step in range(minutes * 60):
            roll = dice.random()
            if roll < 0.3:
                sessions.append(f"agent:main:{step}")
                site.session(sessions[-1])
                if len(sessions) > 8:
                    site.delete_session(sessions.pop(0))
            elif roll < 0.35:
                site.configure(
                    {"docker": {"pidsLimit": 100 + step, "setupCommand": dice.choice(["", "true", "false"])}}
                )
            elif roll < 0.37:
                site.image({"/edition": str(step)})
            elif roll < 0.45:
                site.cli("status")
            elif roll < 0.55 and (containers := list(site.containers().values())):
                with suppress(docker.errors.APIError):
                    site.api.kill(dice.choice(containers))
            elif sessions:
                site.session(dice.choice(sessions), used=0, status=dice.choice(["running", "done", "done"]))
            if step % 10 == 0:
                series = sum(not line.startswith("#") for line in controller.get("/metrics")[1].splitlines())
                samples.append(resources(controller) | {"series": series})
            time.sleep(max(started + step - time.monotonic(), 0))
        for part in range(6):
            window = samples[part * len(samples) // 6 : (part + 1) * len(samples) // 6]
            medians = ", ".join(f"{median(sample[key] for sample in window):.1f} {key}" for key in window[0])
            print(f"minutes {part * minutes // 6} to {(part + 1) * minutes // 6}: {medians}")
        print(f"{len(controller.actions())} actions, and {len(controller.actions('failure'))} that were made to fail")
