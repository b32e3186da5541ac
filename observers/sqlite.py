"""Opens one of the gateway's databases without leaving a trace, and without holding it up."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from urllib.parse import quote

from observers.facts import NotYetMade, Unreadable
from observers.stamps import stamp

_LOCK_WAIT_SECONDS = 0.25


def database_files(path: str) -> tuple[str, str]:
    return path, f"{path}-wal"


@contextmanager
def read_only(path: str, newest_schema: int | None) -> Iterator[sqlite3.Connection]:
    """One short read transaction. Raises `Unreadable`."""
    try:
        with open(path, "rb") as file:
            header = file.read(20)
        if not header:
            raise Unreadable(f"{path} is empty")
        # With no writer, a plain read would create the -wal and -shm files, under our uid.
        before = stamp(database_files(path))
        at_rest = header[18:] == b"\2\2" and not os.path.exists(f"{path}-wal")
        address = f"file:{quote(path)}?{'immutable=1' if at_rest else 'mode=ro'}"
        with closing(sqlite3.connect(address, uri=True, timeout=_LOCK_WAIT_SECONDS)) as database:
            database.text_factory = lambda raw: raw.decode(errors="replace")
            database.execute("BEGIN")
            [schema] = database.execute("PRAGMA user_version").fetchone()
            if newest_schema is not None and schema > newest_schema:
                raise Unreadable(f"{path} has schema version {schema}, and this release's is {newest_schema}")
            if schema == 0 and not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                raise NotYetMade(f"{path} has no tables")
            yield database
        if at_rest and stamp(database_files(path)).marks != before.marks:
            raise Unreadable(f"{path} changed while it was read")
    except (sqlite3.Error, OSError) as error:
        raise Unreadable(f"{path} cannot be read: {getattr(error, 'strerror', error)}") from None
