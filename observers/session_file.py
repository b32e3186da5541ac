"""One session store: `sessions.json`, or an agent's SQLite database."""

import json
import os
import sqlite3
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal

from desired_state.errors import Refusal
from desired_state.releases import Release
from desired_state.session_keys import agent_in_key
from desired_state.sessions import NO_TRAITS, Session, Traits, Turn
from observers.facts import Unreadable
from observers.sqlite import read_only
from observers.store_file import StoreFile, read_json_object, seconds, text

_FIELDS = (
    *("updatedAt", "status", "startedAt", "activeWriterRunId", "lastRunId", "sandbox", "sandboxMode", "createdActor"),
    *("spawnedBy", "spawnedWorkspaceDir", "spawnedCwd", "worktree", "skillLibrarySelections", "archivedAt"),
)
# Entries hold whole prompts, and the database holds credentials: only these fields leave SQLite.
_EXTRACT = "json_extract(entry_json, {})".format(", ".join(f"'$.{name}'" for name in _FIELDS))
_ROWS = f"SELECT session_key, updated_at, entry_valid, {_EXTRACT} FROM session_nodes"
_ALWAYS_REREAD = 8  # the newest rows, in case a write left `updated_at` as it was
_FULL_READ_UP_TO = 32


class SessionFile(StoreFile[Session]):
    __slots__ = ("_agent", "_newest", "_read_whole_at", "_release", "_skipped", "_total", "partial", "running")

    def __init__(self, path: str, agent: str | None, release: Release) -> None:
        super().__init__(path)
        self.running: dict[str, Session] = {}
        self.partial = False  # changes were picked out by `updated_at` since it was last read whole
        self._agent = agent
        self._release = release
        self._skipped: dict[str, int] = {}  # `updated_at` of rows whose session does not hold it
        self._newest = self._total = 0
        self._read_whole_at = 0.0

    def refresh(self) -> list[tuple[Session | None, Session | None]]:
        changes = super().refresh()
        for old, new in changes:
            if new and new.running:
                self.running[new.key] = new
            elif old:
                self.running.pop(old.key, None)
        return changes

    def reread_whole(self) -> None:
        """Asks for a full read, no more often than keeps the cost of a large store small."""
        if self.partial and time.monotonic() - self._read_whole_at > len(self.rows) / 20:
            self._newest = 0
            self.distrust()

    def find(self, field: Literal["key", "sessionId"], value: str) -> list[Session]:
        """Reads just the matching rows, for a command that asks about one session. Raises `Unreadable`."""
        if not os.path.exists(self.path):
            return []
        if self._release.session_schema is None:
            entries = self._json_entries()
            found = [self._from_entry(k, e) for k, e in entries if value == (k if field == "key" else e.get(field))]
            return [session for session in found if session]
        column = "session_key" if field == "key" else "current_session_id"
        with self._database() as database:
            return list(
                self._sessions(
                    database.execute(f"{_ROWS} WHERE {column} = ?", [value.encode(errors="replace").decode()])
                ).values()
            )

    def read_changes(self) -> dict[str, Session | None]:
        if self._release.session_schema is None:
            found = [self._from_entry(key, entry) for key, entry in self._json_entries()]
            return self.replacing_all({session.key: session for session in found if session})
        try:
            with self._database() as database:
                return self._read_database(database)
        except Unreadable:
            self._newest = 0
            raise

    def _json_entries(self) -> list[tuple[str, dict[str, Any]]]:
        return [(key, entry) for key, entry in read_json_object(self.path).items() if isinstance(entry, dict)]

    def _from_entry(self, key: str, entry: dict[str, Any]) -> Session | None:
        return self._session(key, list(map(entry.get, _FIELDS)))

    def _database(self) -> AbstractContextManager[sqlite3.Connection]:
        return read_only(self.path, self._release.session_schema if self._release.known else None)

    def _read_database(self, database: sqlite3.Connection) -> dict[str, Session | None]:
        whole = not self._newest or len(self.rows) <= _FULL_READ_UP_TO
        # Modulo, so that the sum cannot overflow. With the count, it shows a deletion or a backdated row.
        query = "SELECT coalesce(sum(updated_at % 4294967291 + 1), 0), max(updated_at) FROM session_nodes"
        total, newest = database.execute(query).fetchone()
        changes: dict[str, Session | None]
        if whole:
            self._skipped, self._read_whole_at = {}, time.monotonic()
            changes = {**dict.fromkeys(self.rows), **self._sessions(database.execute(_ROWS))}
        else:
            keys = self._changed_keys(database, total)
            query = f"{_ROWS} WHERE session_key IN (SELECT value FROM json_each(?))"
            for key in keys:
                self._skipped.pop(key, None)
            changes = {**dict.fromkeys(keys), **self._sessions(database.execute(query, [json.dumps(list(keys))]))}
        self._total, self._newest, self.partial = total, newest or 0, not whole
        return changes

    def _changed_keys(self, database: sqlite3.Connection, total: int) -> set[str]:
        """Found from indexes alone, so that one session's change costs one row's JSON."""

        def held(key: str) -> int | None:
            return self._skipped.get(key, round(self.rows[key].updated_at * 1000) if key in self.rows else None)

        def weight(updated_at: int | None) -> int:
            return 0 if updated_at is None else updated_at % 4294967291 + 1

        index = "SELECT session_key, updated_at FROM session_nodes"
        stamps = dict(database.execute(f"{index} WHERE updated_at >= ?", [self._newest - 2000]))
        if self._total + sum(weight(at) - weight(held(key)) for key, at in stamps.items()) != total:
            stamps = dict.fromkeys([*self.rows, *self._skipped]) | dict(database.execute(index))
        keys = {key for key, at in stamps.items() if at != held(key)} | self.running.keys()
        for condition in ("WHERE status = 'running'", f"ORDER BY updated_at DESC LIMIT {_ALWAYS_REREAD}"):
            keys.update(key for (key,) in database.execute(f"SELECT session_key FROM session_nodes {condition}"))
        return keys

    def _sessions(self, rows: Iterable[Any]) -> dict[str, Session]:
        sessions = {}
        for key, updated_at, valid, fields in rows:
            if session := valid != -1 and self._session(key, json.loads(fields)):
                sessions[key] = session
            if not session or round(session.updated_at * 1000) != updated_at:
                self._skipped[key] = updated_at
        return sessions

    def _session(self, key: str, values: Sequence[Any]) -> Session | None:
        (
            updated,
            status,
            started,
            run,
            last_run,
            sandbox,
            mode,
            actor,
            parent,
            workspace,
            cwd,
            tree,
            skills,
            archived,
        ) = values
        try:
            agent = agent_in_key(key, self._release) or self._agent
        except Refusal:
            return None
        if ":internal-session-effects:" in key:
            return None
        by_profile = isinstance(actor, dict) and (actor.get("type"), actor.get("source")) == ("human", "profile")
        traits = Traits(
            required=sandbox == "required",
            opted_out=mode == "off",
            profile=text(actor.get("id")) if by_profile and sandbox == "required" else None,
            spawned=bool(text(parent)),
            spawned_workspace=text(workspace),
            spawned_cwd=text(cwd),
            run_time_sandbox=bool(tree or skills),
            archived=bool(archived),
        )
        # The run id is written before the gateway looks for the container; the status only after it has chosen one.
        turn = None
        if status == "running":
            turn = Turn(seconds(started or updated), running=True)
        elif run and run != last_run:
            turn = Turn(seconds(updated), running=True)
        elif started:
            turn = Turn(seconds(started), running=False)
        return Session(
            key, agent and sys.intern(agent), seconds(updated), turn, NO_TRAITS if traits == NO_TRAITS else traits
        )
