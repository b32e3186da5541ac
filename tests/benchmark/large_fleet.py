"""What the controller costs with many agents and sessions."""

import random
import sqlite3
import time
from itertools import product
from statistics import median

from tests.benchmark.measuring import core_share, cpu_seconds, resources, scratch_site, show, time_of, timed
from tests.lab.site import eventually
from tests.lab.stores import ms

DAY = 86400


def populate(site, agents, sessions_each, *, active_share, limit, scope="session", entry_bytes=200):
    """Every agent has settings of its own."""
    dice = random.Random(0)
    entries = {f"a{number}": {"sandbox": {"docker": {"pidsLimit": 100 + number}}} for number in range(agents)}
    site.configure({"scope": scope}, herd={"maxSandboxes": limit}, agents={"ownership": "explicit", "entries": entries})
    for agent in entries:
        if not site.stores.session_file(agent).exists():
            ages = [
                dice.uniform(600, DAY / 2) if dice.random() < active_share else dice.uniform(2 * DAY, 30 * DAY)
                for _ in range(sessions_each)
            ]
            rows = {
                f"agent:{agent}:telegram:group:{n}": {"updatedAt": ms(age), "prompt": "x" * entry_bytes}
                for n, age in enumerate(ages)
            }
            site.stores.put_sessions(agent, rows)


def start(site, **variables):
    controller = site.start(env=variables, ready=False)
    eventually(lambda: "/metrics" in controller.log, 300)
    eventually(lambda: controller.get("/readyz")[0] == 200, 300)
    return controller


def idle():
    cases = (50, "agent", 0.02), (50, "session", 0.02), (50, "session", 1), (500, "agent", 0.02), (500, "session", 0.02)
    for agents, scope, active_share in cases:
        with scratch_site() as site:
            populate(site, agents, 400, active_share=active_share, limit=50, scope=scope)
            time.sleep(2)  # stores that were written this instant are read twice
            controller = start(site)
            time_of(controller, "create", 50)
            time.sleep(5)
            what = f"idle, 50 containers, scope {scope}, {agents * 400} stored sessions, {active_share:.0%} active"
            show(what, core_share(controller, lambda: time.sleep(60)), "% of a core")
            show(what, resources(controller)["MiB"], "MiB")


def full_pass(containers=500):
    with scratch_site() as site:
        for agents in 2000, 20_000:
            populate(site, agents, 10, active_share=1, limit=containers, scope="agent")
            what, begun = (
                f"{agents} agents, {agents * 10} active sessions, {containers} containers",
                time.perf_counter(),
            )
            controller = start(site, CLAWHERD_RESYNC_INTERVAL="5s")
            show(f"{what}: start", time.perf_counter() - begun)
            eventually(lambda c=controller: c.metric("clawherd_sandboxes", phase="Ready") == containers, 600)
            time.sleep(6)
            _measure_passes(controller, what)
            show(f"{what}: a scrape", 1000 * median(timed(controller.get, "/metrics") for _ in range(15)), "ms")
            show(f"{what}: memory", resources(controller)["MiB"], "MiB")
            show(f"{what}: status", median(timed(site.cli, "status") for _ in range(3)))
            show(f"{what}: explain", median(timed(site.cli, "explain", "--agent", "a7") for _ in range(3)))
            controller.stop()


def _measure_passes(controller, what):
    def totals():
        samples = [line.rpartition(" ") for line in controller.get("/metrics")[1].splitlines()]
        calls = sum(
            float(value) for name, _, value in samples if name.startswith("clawherd_engine_call_duration_seconds_count")
        )
        lists = controller.metric("clawherd_engine_call_duration_seconds_count", call="list")
        return lists, calls, controller.metric("clawherd_reconcile_duration_seconds_sum"), cpu_seconds(controller)

    before = totals()
    time.sleep(30)
    passes, calls, planning, cpu = (after - then for after, then in zip(totals(), before, strict=True))
    show(f"{what}: a full pass ({calls / passes:.1f} engine calls)", 1000 * planning / passes, "ms")
    show(f"{what}: all CPU for each full pass, the list's parsing included", 1000 * cpu / passes, "ms")


def write_steadily(files, seconds):
    """Fifty writes a second, each a transaction that moves one session's `updatedAt`, as a turn's do."""
    dice, databases = random.Random(0), [sqlite3.connect(file, isolation_level=None) for file in files]
    keys = {
        database: [key for (key,) in database.execute("SELECT session_key FROM session_nodes")]
        for database in databases
    }
    update = """UPDATE session_nodes SET updated_at = ?1, entry_json = json_set(entry_json, '$.updatedAt', ?1)
                WHERE session_key = ?2"""
    started = time.monotonic()
    for number in range(50 * seconds):
        database = dice.choice(databases)
        database.execute(update, [ms(), dice.choice(keys[database])])
        time.sleep(max(started + number / 50 - time.monotonic(), 0))
    for database in databases:
        database.close()


def busy_stores():
    for scope, (agents, each) in product(("agent", "session", "shared"), [(10, 10), (2000, 10), (1, 20_000)]):
        with scratch_site() as site:
            populate(site, agents, each, active_share=1, limit=10, scope=scope)
            controller = start(site)
            time.sleep(8)
            files = [site.stores.session_file(f"a{number}") for number in range(min(agents, 5))]
            share = core_share(controller, lambda files=files: write_steadily(files, 15))
            show(f"50 writes a second, scope {scope}, {agents} agents with {each} sessions each", share, "% of a core")
