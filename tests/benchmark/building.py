"""Creating and rebuilding, against bare engine calls, Compose and the CLI."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from tests.benchmark.measuring import clear, scratch_site, show, time_of, timed
from tests.lab import images, tools
from tests.lab.proxy import EngineProxy
from tests.lab.site import eventually

_TMPFS = ["/tmp", "/var/tmp", "/run"]


def _keys(count):
    return [f"agent:main:{number}" for number in range(count)]


def _binds(site, number):
    folder = site.home / f"peers/{number}"
    (folder / "skills").mkdir(parents=True, exist_ok=True)
    return [f"{folder}:/workspace:z", f"{folder}/skills:/workspace/skills:ro,z"]


def _bare(site, count, threads):
    def build(number):
        host = {"Binds": _binds(site, number), "NetworkMode": "none", "ReadonlyRootfs": True, "Init": True}
        host |= {"Tmpfs": dict.fromkeys(_TMPFS, ""), "CapDrop": ["ALL"], "SecurityOpt": ["no-new-privileges"]}
        spec = {"Image": images.sandbox(), "Cmd": ["sleep", "infinity"], "WorkingDir": "/workspace", "HostConfig": host}
        site.api.start(site.api.create_container_from_config(spec, f"{site.prefix}{number}")["Id"])

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(build, range(count)))


def _one_at_a_time(site, count):
    """The gateway's own four calls for each."""
    docker = tools.program("docker")
    flags = ["--init", "--read-only", "--network=none", "--cap-drop=ALL", "--security-opt=no-new-privileges"]
    flags += ["--workdir=/workspace", *(f"--tmpfs={path}" for path in _TMPFS)]
    for number in range(count):
        name, binds = f"{site.prefix}{number}", [f"-v={bind}" for bind in _binds(site, number)]
        subprocess.run([docker, "inspect", name], capture_output=True)
        create = ["create", "--name", name, *flags, *binds, images.sandbox(), "sleep", "infinity"]
        for call in ["image", "inspect", images.sandbox()], create, ["start", name]:
            subprocess.run([docker, *call], check=True, capture_output=True)


def _compose(site, count, pids):
    service = {"image": images.sandbox(), "command": ["sleep", "infinity"], "init": True, "read_only": True}
    service |= {"network_mode": "none", "tmpfs": _TMPFS, "cap_drop": ["ALL"], "security_opt": ["no-new-privileges"]}
    service |= {"working_dir": "/workspace", "pids_limit": pids}
    services = {
        f"s{n}": service | {"container_name": f"{site.prefix}{n}", "volumes": _binds(site, n)} for n in range(count)
    }
    (site.home / "compose.json").write_text(json.dumps({"name": site.prefix + "peer", "services": services}))
    command = [tools.program("docker-compose"), "-f", site.home / "compose.json", "--progress=quiet", "up", "-d"]
    subprocess.run(command, check=True, capture_output=True)


def _ours(count):
    with scratch_site() as site:
        site.configure(herd={"maxSandboxes": count})
        controller = site.start()
        started = time.time()
        site.configure(herd={"keepWarm": _keys(count)})
        return time_of(controller, "create", count) - started


def _peer(work, *arguments):
    with scratch_site() as site:
        return timed(work, site, *arguments)


def create():
    best = 8
    for count, rounds in (5, 3), (50, 3), (500, 1):
        choices = (4, 8, 16) if rounds > 1 else (best,)
        runs = [
            [_ours(count), _peer(_compose, count, 100), _peer(_one_at_a_time, count)]
            + [_peer(_bare, count, threads) for threads in choices]
            for _ in range(rounds)
        ]
        ours, compose, cli, *bare = map(median, zip(*runs, strict=True))
        best = choices[bare.index(min(bare))]
        show(f"{count} from nothing", ours, **{f"bare_calls_on_{best}_threads": min(bare)}, Compose=compose, CLI=cli)


def rebuild(count=50):
    runs = []
    for _ in range(3):
        with scratch_site() as site:
            _compose(site, count, 100)
            compose = timed(_compose, site, count, 101)
            clear(site)
            built, cleared = timed(_bare, site, count, 8), timed(clear, site)
            site.configure(herd={"keepWarm": _keys(count)})
            controller = site.start()
            time_of(controller, "create", count)
            started = time.time()
            site.configure({"docker": {"pidsLimit": 101}})
            serving, removed = (time_of(controller, action, count) - started for action in ("replace", "remove"))
            runs.append((serving, removed, compose, built, built + cleared))
    serving, removed, compose, built, cleared = map(median, zip(*runs, strict=True))
    show(f"{count} rebuilt, all serving", serving, Compose=compose, bare_calls=built)
    show(f"{count} rebuilt, the old removed", removed, Compose=compose, bare_calls=cleared)


def react(rounds=15):
    """Through a proxy, which notes when each call arrives."""
    proxy, calls = EngineProxy().up(), []
    proxy.before = lambda call: calls.append((time.time(), call))

    def delay(since, mark):
        return 1000 * (eventually(lambda: [at for at, call in calls if at > since and mark in call])[0] - since)

    with scratch_site() as site:
        site.configure(herd={"keepWarm": _keys(1)})
        controller = site.start(env=proxy.env)
        time_of(controller, "create", 1)
        edits, deaths = [], []
        for number in range(1, rounds + 1):
            time.sleep(0.5)
            site.configure({"docker": {"pidsLimit": 100 + number}})
            saved_at = site.config_file.stat().st_ctime
            edits.append((delay(saved_at, ""), delay(saved_at, "/create")))
            time_of(controller, "remove", number)
            events = site.api.events(decode=True, filters={"event": "die", "container": site.only_container()})
            site.api.kill(site.only_container())
            died_at = next(events)["timeNano"] / 1e9
            events.close()
            deaths.append((delay(died_at, ""), delay(died_at, "/start")))
            time_of(controller, "start", number)
    proxy.close()
    for what, call, delays in ("a saved edit", "create", edits), ("a dead container", "start", deaths):
        show(f"from {what} to the first engine call", median(first for first, _ in delays), "ms")
        show(f"from {what} to the {call} call", median(acting for _, acting in delays), "ms")
