"""Writes session stores and registries as the gateway does, for tests that run without it.

The tables have the gateway's names, and those of its columns and indexes that a reader can meet.
"""

import hashlib
import json
import sqlite3
import time
import uuid
from contextlib import closing, contextmanager

from desired_state.releases import release_for

_META = "CREATE TABLE IF NOT EXISTS schema_meta (meta_key TEXT PRIMARY KEY, app_version TEXT, updated_at INTEGER);"
_SESSIONS = """
CREATE TABLE IF NOT EXISTS session_nodes (session_key TEXT PRIMARY KEY, current_session_id TEXT NOT NULL,
  entry_json TEXT NOT NULL, entry_valid INTEGER NOT NULL, updated_at INTEGER NOT NULL, status TEXT);
CREATE INDEX IF NOT EXISTS by_update ON session_nodes(updated_at DESC, session_key);
CREATE INDEX IF NOT EXISTS by_status ON session_nodes(status, session_key) WHERE status IS NOT NULL;
CREATE INDEX IF NOT EXISTS by_id ON session_nodes(current_session_id);
"""
_STATE = """
CREATE TABLE IF NOT EXISTS sandbox_registry_entries (registry_kind TEXT, container_name TEXT, session_key TEXT,
  backend_id TEXT, created_at_ms INTEGER, last_used_at_ms INTEGER, config_hash TEXT, entry_json TEXT,
  PRIMARY KEY (registry_kind, container_name));
CREATE TABLE IF NOT EXISTS state_leases (scope TEXT PRIMARY KEY, expires_at INTEGER, payload_json TEXT,
  created_at INTEGER);
"""


def ms(seconds_ago=0.0):
    return int((time.time() - seconds_ago) * 1000)


@contextmanager
def _database(path, tables, schema, version):
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path if path.exists() else path.with_name("draft")
    with closing(sqlite3.connect(draft, timeout=10)) as database:
        database.execute("PRAGMA synchronous = OFF")
        if draft != path:
            database.executescript(f"PRAGMA journal_mode = WAL; PRAGMA user_version = {schema}; {_META} {tables}")
            database.execute("INSERT INTO schema_meta VALUES ('primary', ?, ?)", [version, ms()])
        yield database
        database.commit()
    draft.rename(path)


def _write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".tmp").write_text(json.dumps(content))
    path.with_suffix(".tmp").rename(path)


class Stores:
    def __init__(self, state, version):
        self.state = state
        self.release = release_for(version)

    def session_file(self, agent):
        leaf = "agent/openclaw-agent.sqlite" if self.release.session_schema else "sessions/sessions.json"
        return self.state / "agents" / agent / leaf

    def put_sessions(self, agent, entries, path=None):
        """An entry of None deletes the session."""
        path = path or self.session_file(agent)
        entries = {
            key: entry if entry is None else {"sessionId": str(uuid.uuid4()), "updatedAt": ms(), **entry}
            for key, entry in entries.items()
        }
        if not self.release.session_schema:
            stored = (json.loads(path.read_text()) if path.exists() else {}) | entries
            _write_json(path, {key: entry for key, entry in stored.items() if entry is not None})
            return
        with _database(path, _SESSIONS, self.release.session_schema, self.release.version) as database:
            for key, entry in entries.items():
                database.execute("DELETE FROM session_nodes WHERE session_key = ?", [key])
                if entry is not None:
                    row = [key, entry["sessionId"], json.dumps(entry), entry["updatedAt"], entry.get("status")]
                    database.execute("INSERT INTO session_nodes VALUES (?, ?, ?, 1, ?, ?)", row)

    def state_database(self):
        return _database(
            self.state / "state/openclaw.sqlite", _STATE, self.release.registry_schema, self.release.version
        )

    def register(self, name, scope_key, *, used=0.0, config_hash=None, backend="docker", kind="container"):
        entry = {"containerName": name, "sessionKey": scope_key, "backendId": backend, "configHash": config_hash}
        entry |= {"createdAtMs": ms(used), "lastUsedAtMs": ms(used)}
        if self.release.registry == "sqlite":
            with self.state_database() as database:
                row = [kind, name, scope_key, backend, ms(used), ms(used), config_hash, json.dumps(entry)]
                database.execute("INSERT OR REPLACE INTO sandbox_registry_entries VALUES (?,?,?,?,?,?,?,?)", row)
        elif self.release.registry == "file-each":
            _write_json(self.state / f"sandbox/{kind}s/{hashlib.sha256(name.encode()).hexdigest()}.json", entry)
        else:
            path = self.state / f"sandbox/{kind}s.json"
            entries = json.loads(path.read_text())["entries"] if path.exists() else []
            _write_json(path, {"entries": [*(e for e in entries if e["containerName"] != name), entry]})

    def lease(self, *, started=3600.0, expires_in=300.0):
        with self.state_database() as database:
            row = [ms(-expires_in), json.dumps({"owner": {"host": "elsewhere"}}), ms(started)]
            database.execute("INSERT OR REPLACE INTO state_leases VALUES ('gateway-owner', ?, ?, ?)", row)
