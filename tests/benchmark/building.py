"""Creating and rebuilding, against the peers, and what the engine's own calls cost."""

import time
from collections import defaultdict
from statistics import median

from tests.benchmark import peers
from tests.benchmark.measuring import cpu_seconds, machine_seconds, scratch_site, show, time_of, timed


def _keys(count):
    return [f"agent:main:{number}" for number in range(count)]


def _create_by_us(count):
    with scratch_site() as site:
        site.configure(herd={"maxSandboxes": count})
        controller = site.start()
        started = time.time()
        site.configure(herd={"keepWarm": _keys(count)})
        return time_of(controller, "create", count) - started


def _create_by_bare_calls(count, threads):
    with scratch_site() as site:
        bare = peers.Bare(site, count, threads)
        return timed(bare.each, bare.create, bare.start)


def _create_by(peer, count):
    with scratch_site() as site:
        return timed(peer, site, count)


def create():
    best = 8
    for count, rounds in (5, 15), (50, 5), (500, 1):
        choices = (4, 8, 16) if rounds > 1 else (best,)
        runs = [
            [_create_by(peers.compose, count), _create_by(peers.one_at_a_time, count), _create_by_us(count)]
            + [_create_by_bare_calls(count, threads) for threads in choices]
            for _ in range(rounds)
        ]
        compose, cli, ours, *bare = map(median, zip(*runs, strict=True))
        best = choices[bare.index(min(bare))]
        show(f"{count} from nothing", ours, **{f"bare_calls_on_{best}_threads": min(bare)}, Compose=compose, CLI=cli)


def _rebuild_by_us(count):
    with scratch_site() as site:
        site.configure(herd={"keepWarm": _keys(count)})
        controller = site.start()
        time_of(controller, "create", count)
        started, cpu = time.time(), cpu_seconds(controller)
        site.configure({"docker": {"pidsLimit": 101}})
        serving, removed = (time_of(controller, action, count) - started for action in ("replace", "remove"))
        return serving, removed, cpu_seconds(controller) - cpu


def _rebuild_by_bare_calls(count):
    """The calls that no safe swap can do without."""
    with scratch_site() as site:
        bare = peers.Bare(site, count, 8)
        from_nothing = timed(bare.each, bare.create, bare.start)
        serving = timed(bare.each, bare.create, bare.start, bare.top, bare.swap)
        return from_nothing, serving, serving + timed(bare.each, bare.top, bare.remove)


def _rebuild_by_compose(count):
    with scratch_site() as site:
        peers.compose(site, count)
        return timed(peers.compose, site, count, 101)


def rebuild(count=50):
    runs = [(*_rebuild_by_us(count), *_rebuild_by_bare_calls(count), _rebuild_by_compose(count)) for _ in range(5)]
    serving, removed, cpu, from_nothing, swapped, cleared, compose = map(median, zip(*runs, strict=True))
    show(f"{count} rebuilt, all serving", serving, Compose=compose, bare_swap=swapped, bare_creation=from_nothing)
    show(f"{count} rebuilt, the old removed", removed, Compose=compose, bare_swap=cleared)
    show("CPU for each sandbox rebuilt", 1000 * cpu / count, "ms")


def floor(count=50):
    """The whole machine's CPU for each kind of call: dockerd, containerd, runc, the kernel and the client."""
    costs = defaultdict(list)
    for _ in range(3):
        with scratch_site() as site:
            bare = peers.Bare(site, count, 8)
            bare.each(bare.create, bare.start)
            for step in bare.create, bare.start, bare.top, bare.swap, bare.remove:
                before = machine_seconds()
                bare.each(step)
                costs[step.__name__].append([now - then for now, then in zip(machine_seconds(), before, strict=True)])
    for name, runs in costs.items():
        busy, idle = map(median, zip(*runs, strict=True))
        print(f"{name}: {1000 * busy / count:.0f} ms of CPU a container; cores {100 * busy / (busy + idle):.0f}% busy")
