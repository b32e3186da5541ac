"""All of a gateway's session stores: where they are, and what they say about each agent."""

import glob
import os
import re
from collections.abc import Iterable, Iterator

from desired_state.config import Config
from desired_state.sessions import Session
from observers.disk import GatewayDisk
from observers.session_file import SessionFile

Change = tuple[Session | None, Session | None]


class SessionStores:
    def __init__(self) -> None:
        self.files: dict[str, SessionFile] = {}
        self.folders: set[str] = set()
        self.unsettled: set[SessionFile] = set()
        self.problems: dict[str, str] = {}
        self._by_agent: dict[str, list[SessionFile]] = {}

    def locate(self, config: Config, disk: GatewayDisk, only: str | None = None) -> list[Change]:
        """Finds the stores, also those of agents that left the config: a turn of theirs may still run."""
        agents_folder = os.path.join(disk.state_dir, "agents")
        on_disk = sorted(glob.glob("*", root_dir=agents_folder))
        known, self.files, self._by_agent, self.folders = self.files, {}, {}, {agents_folder}
        for agent in [only] if only else dict.fromkeys([*(a.id for a in config.agents()), *on_disk]):
            for path in _store_paths(config, disk, agent):
                if path not in self.files:
                    owner = agent if config.release.key_syntax == "strict" else config.roster.owner
                    self.files[path] = known.pop(path) if path in known else SessionFile(path, owner, config.release)
                self._by_agent.setdefault(agent, []).append(self.files[path])
                if not path.startswith(agents_folder + "/"):
                    self.folders.add(os.path.dirname(path))
        self.unsettled = {file for file in self.files.values() if file.unsettled}
        self.problems = {path: problem for path, problem in self.problems.items() if path in self.files}
        return [(session, None) for file in known.values() for session in file.rows.values()]

    def refresh(self, files: Iterable[SessionFile]) -> list[Change]:
        changes = []
        for file in files:
            changes += file.refresh()
            (self.unsettled.add if file.unsettled else self.unsettled.discard)(file)
            if file.problem:
                self.problems[file.path] = file.problem
            else:
                self.problems.pop(file.path, None)
        return changes

    def of(self, agent: str | None) -> list[SessionFile]:
        return self._by_agent.get(agent, []) if agent else list(self.files.values())

    def knows(self, agent: str) -> bool:
        return agent in self._by_agent

    def __iter__(self) -> Iterator[Session]:
        return (session for file in self.files.values() for session in file.rows.values())

    def problem(self, agent: str | None) -> str | None:
        return next((file.problem for file in self.of(agent) if file.problem), None) if self.problems else None

    def running(self, agent: str | None) -> list[Session]:
        return [s for file in self.of(agent) for s in file.running.values() if agent in (None, s.agent)]

    def has_store(self, agent: str | None) -> bool:
        return any(file.exists for file in self.of(agent))

    def has_sessions(self, agent: str | None) -> bool:
        return any(agent in (None, session.agent) for file in self.of(agent) for session in file.rows.values())

    def get(self, agent: str | None, key: str) -> Session | None:
        return next((file.rows[key] for file in self.of(agent) if key in file.rows), None)


def _store_paths(config: Config, disk: GatewayDisk, agent: str) -> list[str]:
    sqlite = config.release.session_schema is not None
    template = config.document.get("session", {}).get("store", "").strip()
    if not template:
        leaf = "agent/openclaw-agent.sqlite" if sqlite else "sessions/sessions.json"
        return [f"{disk.state_dir}/agents/{agent}/{leaf}"]
    stated = config.gateway.expand(template.replace("{agentId}", agent))
    path = disk.local(stated) or stated
    if not sqlite or path.endswith(".sqlite"):
        return [path]
    if usual := re.fullmatch(r"(.*/agents/[^/]+)/sessions/sessions\.json", path):
        return [f"{usual[1]}/agent/openclaw-agent.sqlite"]
    folder, name = os.path.split(path)
    base = os.path.join(folder, "openclaw-agent" if name == "sessions.json" else os.path.splitext(name)[0])
    return [
        f"{base}.{agent}.sqlite",
        *sorted(glob.glob(glob.escape(f"{base}.{agent}.") + "*.sqlite")),
        f"{base}.sqlite",
    ]
