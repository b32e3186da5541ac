"""Cron runs and subagents of the real gateway are never mistaken for orphans."""

import pytest

from tests.lab.site import eventually

pytestmark = pytest.mark.gateway
PARENT = "agent:main:parent"
SLOW = "echo one >first\n#think 4\necho two >second"


def test_a_cron_run_and_a_subagent(live):
    live.configure({"docker": {"image": live.image({"/edition": "1"})}}, tools={"toolSearch": False})
    live.up()
    controller = live.start(env={"CLAWHERD_HOT_WINDOW": "0s"})
    live.turn(PARENT, "true")

    def finished(count):
        return len(list(live.state.glob("sandboxes/*/second"))) >= count

    message = {"kind": "agentTurn", "message": f"<run>{SLOW}</run>"}
    job = {
        "name": "job",
        "schedule": {"kind": "every", "everyMs": 86_400_000},
        "sessionTarget": "isolated",
        "payload": message,
    }
    added = live.rpc("cron.add", job | {"delivery": {"mode": "none"}})
    live.rpc("cron.run", {"id": added["id"], "mode": "force"})
    eventually(lambda: finished(1), 90)

    task = f"<run>{SLOW}</run>".replace("<", "\\u003c").replace("\n", "\\n")
    live.turn(PARENT, f'#tool sessions_spawn {{"task": "{task}"}}')
    eventually(lambda: len(list(live.state.glob("sandboxes/*/first"))) >= 2, 90)
    live.image({"/edition": "2"})
    eventually(lambda: finished(2))

    [cron] = [row for row in live.mine() if ":cron:" in row["scopeKey"]]
    [subagent] = [row for row in live.mine() if ":subagent:" in row["scopeKey"]]
    assert cron["phase"] == "Unmanaged"
    eventually(lambda: live.row(subagent["name"])["builtBy"] == "clawherd")
    assert "delete" not in dict(controller.actions())
    eventually(lambda: not any(row["turn"] for row in live.mine()))
    assert all(condition["status"] for condition in live.json("status")["conditions"])
