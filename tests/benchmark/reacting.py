"""From an edit or a death to the engine, through a proxy that notes when each call arrives."""

import time
from itertools import product
from statistics import median

from tests.benchmark.large_fleet import populate, start
from tests.benchmark.measuring import scratch_site, show, time_of
from tests.lab.proxy import EngineProxy
from tests.lab.site import eventually


def react():
    for scope, (agents, each) in product(("agent", "session"), [(1, 10), (20, 1000), (2000, 10)]):
        proxy = EngineProxy().up()
        with scratch_site() as site:
            populate(site, agents, each, active_share=0.02, limit=1, scope=scope)
            site.configure(herd={"keepWarm": ["agent:a0:warm"]})
            edits, deaths = _delays(site, proxy)
        proxy.close()
        for what, call, delays in ("a saved edit", "create", edits), ("a dead container", "start", deaths):
            what = f"scope {scope}, {agents} agents with {each} stored sessions each: from {what}"
            show(f"{what} to the first engine call", median(first for first, _ in delays), "ms")
            show(f"{what} to the {call} call", median(acting for _, acting in delays), "ms")


def _delays(site, proxy, rounds=15):
    calls, edits, deaths = [], [], []
    proxy.before = lambda call: calls.append((time.time(), call))

    def delay(since, mark):
        return 1000 * (eventually(lambda: [at for at, call in calls if at > since and mark in call])[0] - since)

    controller = start(site, **proxy.env)
    time_of(controller, "create", 1)
    for number in range(1, rounds + 1):
        time.sleep(0.5)
        site.configure({"docker": {"memory": f"{100 + number}m"}})
        saved_at = site.config_file.stat().st_ctime
        edits.append((delay(saved_at, ""), delay(saved_at, "/create")))
        time_of(controller, "remove", number)
        events = site.api.events(decode=True, filters={"event": "die", "container": site.only_container()})
        site.api.kill(site.only_container())
        died_at = next(events)["timeNano"] / 1e9
        events.close()
        deaths.append((delay(died_at, ""), delay(died_at, "/start")))
        time_of(controller, "start", number)
    return edits, deaths
