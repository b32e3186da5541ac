"""The gateway's registry of sandboxes, in each of its three forms, and its lease."""

import json
import os
import sqlite3
from typing import Any

from desired_state.releases import Release
from observers.facts import Lease, RegistryEntry, Unreadable
from observers.sqlite import read_only
from observers.store_file import StoreFile, read_json_object, seconds, text

STATE_DATABASE = "state/openclaw.sqlite"
FORMS = {
    "sqlite": [STATE_DATABASE],
    "file-each": ["sandbox/containers", "sandbox/browsers"],
    "one-file": ["sandbox/containers.json", "sandbox/browsers.json"],
}
_ROWS = """
SELECT container_name, registry_kind, session_key, backend_id, created_at_ms, last_used_at_ms, config_hash, entry_json
FROM sandbox_registry_entries
"""
_COLUMNS = ("sessionKey", "backendId", "createdAtMs", "lastUsedAtMs", "configHash")


class RegistryFile(StoreFile[RegistryEntry]):
    __slots__ = ("_raw", "_release", "lease")

    def __init__(self, path: str, release: Release) -> None:
        super().__init__(path)
        self.lease: Lease | None = None
        self._release = release
        self._raw: dict[int, RegistryEntry] = {}

    def read_changes(self) -> dict[str, RegistryEntry | None]:
        if self._release.registry == "sqlite":
            entries = self._read_database()
        else:
            browser = "browsers" in os.path.basename(self.path)
            entries = [_entry(entry, browser) for entry in self._read_json() if isinstance(entry, dict)]
        return self.replacing_all({entry.name: entry for entry in entries})

    def _read_json(self) -> list[Any]:
        if self._release.registry == "one-file":
            entries = read_json_object(self.path).get("entries")
            if not isinstance(entries, list):
                raise Unreadable(f"{self.path} has no list of entries")
            return entries
        try:
            names = [name for name in os.listdir(self.path) if name.endswith(".json")]
        except OSError as error:
            raise Unreadable(f"{self.path} cannot be read: {error.strerror}") from None
        return [read_json_object(os.path.join(self.path, name)) for name in names]

    def _read_database(self) -> list[RegistryEntry]:
        with read_only(self.path, self._release.registry_schema if self._release.known else None) as database:
            rows = database.execute(_ROWS).fetchall()
            self.lease = read_lease(database)
        try:
            self._raw = {(mark := hash(row)): self._raw.get(mark) or _database_entry(row) for row in rows}
        except (ValueError, TypeError):
            raise Unreadable(f"{self.path} has a registry entry that is not a JSON object") from None
        return list(self._raw.values())


class Registry:
    def __init__(self, state_dir: str, release: Release) -> None:
        self.files = [RegistryFile(os.path.join(state_dir, name), release) for name in FORMS[release.registry]]
        self._one_folder_each = release.registry == "file-each"

    def refresh(self, *, written: bool = False) -> list[str]:
        """The names whose entries changed. `written`: a file inside was, which a folder's stamp need not show."""
        for file in self.files if written and self._one_folder_each else []:
            file.distrust()
        return [entry.name for file in self.files for old, new in file.refresh() if (entry := new or old)]

    def get(self, name: str) -> RegistryEntry | None:
        return self.files[0].rows.get(name) or self.files[-1].rows.get(name)

    def names(self) -> list[str]:
        return [name for file in self.files for name in file.rows]

    @property
    def problem(self) -> str | None:
        return self.files[0].problem or self.files[-1].problem

    @property
    def lease(self) -> Lease | None:
        return self.files[0].lease


def read_lease(database: sqlite3.Connection) -> Lease | None:
    if not database.execute("SELECT 1 FROM pragma_table_info('state_leases')").fetchone():
        return None
    query = """SELECT json_extract(payload_json, '$.owner.host'), created_at, expires_at
               FROM state_leases WHERE scope = 'gateway-owner'"""
    row = database.execute(query).fetchone()
    return Lease(str(row[0]), seconds(row[1]), seconds(row[2])) if row else None


def _database_entry(row: tuple[Any, ...]) -> RegistryEntry:
    name, kind, *values, entry_json = row
    columns = {key: value for key, value in zip(_COLUMNS, values, strict=True) if value is not None}
    return _entry(json.loads(entry_json or "{}") | columns | {"containerName": name}, kind == "browser")


def _entry(entry: dict[str, Any], browser: bool) -> RegistryEntry:
    return RegistryEntry(
        name=str(entry.get("containerName")),
        scope_key=text(entry.get("sessionKey")) or "",
        backend=(text(entry.get("backendId")) or "docker").lower(),
        browser=browser,
        created_at=seconds(entry.get("createdAtMs")),
        last_used_at=seconds(entry.get("lastUsedAtMs")),
        config_hash=text(entry.get("configHash")),
        workspace=text(entry.get("workspaceDir")),
    )
