"""Which gateway release uses a state folder."""

import glob
import os
import re
from contextlib import suppress
from typing import NamedTuple

from desired_state.releases import NEWEST, RELEASES, VERSION, Release, release_for
from observers.config_error import ConfigError, read_bytes
from observers.facts import Lease, Unreadable
from observers.registry import FORMS, STATE_DATABASE, read_lease
from observers.sqlite import read_only

_GUESS_BY_REGISTRY = {"file-each": "2026.5.22", "one-file": "2026.2.26"}


class Detected(NamedTuple):
    release: Release
    evidence: str
    exact: bool = False  # the gateway says so itself
    by_registry: bool = False

    def contradicts(self, stated: Release) -> bool:
        if self.exact:
            return self.release.version != stated.version
        return self.by_registry and self.release.registry != stated.registry


class Signature(NamedTuple):
    """What a gateway has written about itself in its state database."""

    version: str | None = None
    lease: Lease | None = None
    schema: int | None = None


def read_signature(path: str) -> Signature:
    """Raises `Unreadable`."""
    if not os.path.exists(path):
        return Signature()
    with read_only(path, None) as database:
        [schema] = database.execute("PRAGMA user_version").fetchone()
        written = []
        if database.execute("SELECT 1 FROM pragma_table_info('schema_meta')").fetchone():
            written = database.execute("SELECT app_version FROM schema_meta ORDER BY updated_at DESC").fetchall()
        versions = [found[0] for (text,) in written if (found := VERSION.match(str(text)))]
        return Signature(next(iter(versions), None), read_lease(database), schema)


def detect_release(state_dir: str, signature: Signature, image_version: str | None) -> Detected:
    if signature.version:
        return Detected(release_for(signature.version), STATE_DATABASE, exact=True)
    if image_version and VERSION.fullmatch(image_version):
        return Detected(release_for(image_version), "the gateway's image", exact=True)
    stores = os.path.join(glob.escape(state_dir), "agents/*")
    for store in glob.iglob(f"{stores}/agent/openclaw-agent.sqlite"):
        with suppress(Unreadable):
            if version := read_signature(store).version:
                return Detected(release_for(version), "a session store")
        break

    form = next((form for form, (name, *_) in FORMS.items() if os.path.exists(os.path.join(state_dir, name))), None)
    touched = _last_touched_version(os.path.join(state_dir, "openclaw.json"))
    if touched and form in (None, touched.registry):
        return Detected(touched, "meta.lastTouchedVersion in the config", by_registry=form is not None)
    if form:
        by_schema = [row for row in RELEASES.values() if signature.schema and row.registry_schema == signature.schema]
        guess = by_schema[0] if by_schema else NEWEST if form == "sqlite" else RELEASES[_GUESS_BY_REGISTRY[form]]
        return Detected(guess, "the form of the registry", by_registry=True)
    if any(glob.iglob(f"{stores}/sessions/sessions.json")):
        return Detected(RELEASES[_GUESS_BY_REGISTRY["file-each"]], "the form of the session store")
    if os.path.exists(os.path.join(state_dir, "logs/config-health.json")):
        return Detected(RELEASES[_GUESS_BY_REGISTRY["file-each"]], "a gateway that ran without a state database")
    return Detected(NEWEST, "the newest known, as no gateway has left a trace")


def _last_touched_version(config: str) -> Release | None:
    with suppress(ConfigError):
        if found := re.search(rb"lastTouchedVersion\W+" + VERSION.pattern.encode(), read_bytes(config)):
            return release_for(b".".join(found.groups()[:3]).decode())
    return None
