"""Turns and commands, against the real gateway alone."""

import time
from statistics import median

from tests.benchmark.large_fleet import write_steadily
from tests.benchmark.measuring import core_share, scratch_site, show, timed
from tests.lab.gateway import LiveSite
from tests.lab.site import eventually

KEYS = [f"agent:main:{number}" for number in range(20)]


def turns_and_commands():
    with scratch_site(LiveSite) as site:
        site.up()
        for key in KEYS:
            site.turn(key, "true")
        _commands(site)
        _warm_turns(site)
        _first_turns(site)
        site.api.kill(site.gateway_id)
        controller = site.start()
        time.sleep(3)
        databases = [site.stores.session_file("main")]
        show(
            "50 writes a second to the gateway's own database",
            core_share(controller, lambda: write_steadily(databases, 20)),
            "% of a core",
        )


def _commands(site):
    peers = {
        "list": median(timed(site.gateway_cli, "sandbox", "list", "--json") for _ in range(3)),
        "explain": median(
            timed(site.gateway_cli, "sandbox", "explain", "--session", KEYS[0], "--json") for _ in range(3)
        ),
    }
    commands = {
        "status": "list",
        "plan": "list",
        f"explain --session {KEYS[0]}": "explain",
        f"where --session {KEYS[0]} out": "explain",
    }
    for state in ("no controller", "controller running"):
        controller = state != "no controller" and site.start()
        for command, peer in commands.items():
            took = median(timed(site.cli, *command.split()) for _ in range(11))
            show(f"{command.split()[0]}, 20 sandboxes, {state}", took, **{f"openclaw_sandbox_{peer}": peers[peer]})
    controller.stop()


def _warm_turns(site):
    alone, beside, shares = [], [], []
    for _ in range(3):
        alone += [timed(site.turn, key, "true") for key in KEYS]
        controller = site.start()
        shares.append(core_share(controller, lambda: beside.extend(timed(site.turn, key, "true") for key in KEYS)))
        controller.stop()
    show("a warm turn", median(beside), the_gateway_alone=median(alone))
    show("beside turns that follow each other at once", median(shares), "% of a core")


def _first_turns(site):
    def first_turns(edition, controller):
        site.configure({"docker": {"setupCommand": f"sleep 5 # {edition}"}})
        if controller:
            eventually(lambda: controller.actions().count(("remove", "Drained")) == len(KEYS), 120)
        else:
            for key in KEYS[:5]:
                site.api.kill(site.explain(key)["name"])  # the gateway rebuilds a stopped one as it does a cold one
            time.sleep(4)
        return median(timed(site.turn, key, "true") for key in KEYS[: len(KEYS) if controller else 5])

    alone = first_turns(1, None)
    controller = site.start(env={"CLAWHERD_HOT_WINDOW": "1s"})
    eventually(lambda: all(row["phase"] == "Ready" and not row["draining"] for row in site.mine()), 120)
    controller.stop()
    controller = site.start(env={"CLAWHERD_HOT_WINDOW": "1s"})
    after_edit = first_turns(2, controller)
    warm = median(timed(site.turn, key, "true") for key in KEYS)
    show("the first turn after an edit, with a 5 s setupCommand", after_edit, the_gateway_alone=alone, a_warm_turn=warm)
    for container in site.containers().values():
        site.api.kill(container)
    eventually(lambda: controller.actions().count(("start", "Stopped")) == len(KEYS))
    after_stop = median(timed(site.turn, key, "true") for key in KEYS)
    show("the first turn after all containers stopped, as in a reboot", after_stop, a_warm_turn=warm)
    controller.stop()
