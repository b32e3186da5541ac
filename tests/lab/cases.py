"""The answers recorded from the gateway's own code, and the files that each case needs on disk."""

import json
import os
import re
import shutil
import uuid
from contextlib import contextmanager
from pathlib import Path

from tests.lab.stores import Stores, ms
from tests.lab.tools import exclusive

FOLDER = Path(__file__).parents[1] / "cases"
ROOT = Path("/tmp/golden")  # part of what was hashed, so it cannot move


def read(pattern):
    return [json.loads(line) for file in sorted(FOLDER.glob(pattern)) for line in file.read_text().split("\n") if line]


@contextmanager
def laid_out(case, *, with_sessions=True):
    """Yields the case's folder, which was the gateway's working directory."""
    assert re.fullmatch(r"\w[\w.-]*", case["id"]), "an id names a folder that is deleted"
    top = ROOT / case["id"]
    with exclusive(f"case-{case['id']}"):
        shutil.rmtree(top, ignore_errors=True)
        top.mkdir(parents=True)
        try:
            for item in case["tree"]:
                _make(item)
            if with_sessions:
                _store_sessions(case)
            yield top
        finally:
            shutil.rmtree(top, ignore_errors=True)


def options(case):
    """What stands in for the gateway's container and user."""
    mounts = [f"{m['Source']}:{m['Destination']}:{'rw' if m['RW'] else 'ro'}" for m in case.get("gatewayMounts", [])]
    return ["--release", case["release"], "--gateway-user", "0:0", *(f"--gateway-mount={mount}" for mount in mounts)]


def sessions_by_agent(case):
    stores = {}
    for key, entry in (case.get("sessions") or {}).items():
        agent = found[1].lower() if (found := re.match(r"agent:([^:]+):", key)) else case.get("agent", "main")
        stores.setdefault(agent, {})[key] = {"sessionId": str(uuid.uuid4()), "updatedAt": ms(), **entry}
    return stores


def _make(item):
    path = Path(item["path"])
    path.parent.mkdir(parents=True, exist_ok=True)
    if item["kind"] == "dir":
        path.mkdir(exist_ok=True)
    elif item["kind"] == "file":
        path.write_bytes(item.get("text", "").encode())
    else:
        path.symlink_to(item["target"])
    if os.geteuid() == 0:
        os.lchown(path, item.get("uid", -1), item.get("gid", -1))


def _store_sessions(case):
    env = case["env"]
    home = re.sub(r"^~(?=/|$)", env["HOME"], env.get("OPENCLAW_HOME") or "~")
    state = re.sub(r"^~(?=/|$)", home, env.get("OPENCLAW_STATE_DIR", "").strip() or "~/.openclaw")
    for agent, entries in sessions_by_agent(case).items():
        path = Path(case["store"].replace("{agentId}", agent)) if "store" in case else None
        Stores(Path(state), case["release"]).put_sessions(agent, entries, path)
