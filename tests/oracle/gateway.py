"""The gateway's answer to a case. It runs against a stand-in for `docker`, so no engine is contacted."""

import json
import os
import select
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from desired_state.releases import release_for
from tests.lab import cases
from tests.lab.tools import LAB, gateway_package, program

HERE = Path(__file__).parent
_ANSWER_SECONDS = 180


class NoAnswer(Exception):
    """The gateway's code failed in a way that the oracle does not know."""


class Oracle(ExitStack):
    """One Node process serves consecutive cases that share an environment, since starting it takes seconds."""

    def __init__(self, version):
        super().__init__()
        self._package = gateway_package(version)
        self._writes_sessions = bool(release_for(version).session_schema)  # it reads no database but its own
        self._serves = None
        self.said = ""  # what the gateway logged during its last answer

    def ask(self, case):
        if "tree" not in case:
            return self._ask({"item": case}, None, None)
        with cases.laid_out(case, with_sessions=not self._writes_sessions) as top:
            stores = cases.sessions_by_agent(case) if self._writes_sessions else {}
            question = {"item": case, "stores": stores, "cwd": str(top)}
            return self._ask(question, case["env"], case.get("gatewayMounts"))

    def database_schemas(self):
        """Newer packages state the `user_version` of their `state` and `agent` databases."""
        return json.loads((self._package / "package.json").read_text()).get("openclaw", {}).get("schemaVersions", {})

    def _ask(self, question, env, mounts):
        if self._serves != (env, mounts):
            self.close()
            self._exchange = self.enter_context(self._process(env, mounts))
            self._serves = env, mounts
        return self._exchange(question)

    @contextmanager
    def _process(self, env, mounts):
        with tempfile.TemporaryDirectory(prefix="oracle-") as work, open(f"{work}/log", "a+", errors="replace") as log:
            for name in ("docker", "podman"):
                shutil.copy(HERE / "engine.sh", f"{work}/{name}")
            Path(work, "mounts.json").write_text(json.dumps(mounts))
            env = (env or {"HOME": work, "SHELL": "/bin/sh"}) | {
                "PATH": f"{work}:/usr/bin:/bin",
                "DOCKER_HOST": f"unix://{work}/none.sock",  # should a real docker ever run, it reaches nothing
                "NODE_COMPILE_CACHE": str(LAB / "node-compile-cache"),
            }
            reading, writing = os.pipe()
            command = [program("node"), HERE / "answer.mjs", self._package, work, str(writing)]
            streams = {"stdin": subprocess.PIPE, "stdout": log, "stderr": log, "pass_fds": [writing]}
            node = subprocess.Popen(command, env=env, cwd=work, text=True, **streams)
            os.close(writing)

            def exchange(question):
                log.truncate(0)
                print(json.dumps({"cwd": work} | question), file=node.stdin, flush=True)
                line = select.select([answers], [], [], _ANSWER_SECONDS)[0] and answers.readline()
                log.seek(0)
                answer, self.said = json.loads(line or '{"failure": "no answer"}'), log.read()
                if "failure" in answer or "skill sync failed" in self.said:  # that would silently drop a mount
                    self._serves = None
                    raise NoAnswer(f"{answer.get('failure', '')}\n{self.said}".strip())
                return answer

            with node, open(reading, "rb") as answers:
                try:
                    yield exchange
                finally:
                    self._serves = None
                    node.kill()
