"""The config in force, and the gateway and release that it is read for. A bad edit leaves the last good one."""

import logging
import os
import time
from contextlib import suppress

from controller.publish import publish
from desired_state.releases import release_for
from observers.config_error import EMPTY, ConfigError
from observers.config_files import Loaded, Loader
from observers.facts import Lease, Unreadable
from observers.gateway import Sighting, has_run
from observers.linked_yaml import published_file
from observers.options import Options
from observers.registry import STATE_DATABASE
from observers.release import Signature, detect_release, read_signature

_log = logging.getLogger(__name__)
# The gateway applies an edit after 1 to 3 seconds.
RELOAD_SECONDS = 3.5


def signature_in(state_dir: str, last_known: Signature | None = None) -> Signature:
    with suppress(Unreadable):
        return read_signature(os.path.join(state_dir, STATE_DATABASE))
    return last_known or Signature()


class Inputs:
    """Raises `ConfigError` if there is no good config to start from."""

    def __init__(self, options: Options, sighting: Sighting, signature: Signature, *, preview: bool = False) -> None:
        self.sighting = sighting
        self.signature = signature
        self.lease: Lease | None = signature.lease
        self.error: str | None = None
        self.publish_error: str | None = None
        self.publishes = False
        self._options = options
        self._preview = preview
        self._began_at = time.time()
        self._detect()
        self.disk = sighting.disk()
        self._loader = Loader(self.disk, self.release, options.config, preview=preview)
        self.loaded: Loaded = self._loader.load()
        self._loaded_for = self._tried_for = (sighting, self.release)
        self._dotenv = self._loader.dotenv
        self._dotenv_of = self.gateway_started_at
        published = [published_file(self.loaded.gateway_file or "", name) for name in self.loaded.sections]
        read = [file for file in self._loader.sources.contents if not (published and file == self.loaded.yaml_file)]
        # By ctime, as a file that is moved into place keeps its old mtime.
        written = [os.path.getctime(file) for file in [*read, *published] if os.path.exists(file)]
        self.changed_at = min(max(written, default=0.0), self._began_at)

    @property
    def folders(self) -> set[str]:
        files = [form for file in self._loader.sources.contents for form in (file, os.path.realpath(file))]
        return set(map(os.path.dirname, files))

    @property
    def is_for_another_gateway(self) -> bool:
        """Whether the last good config was read for a gateway or release that has since changed."""
        return self._loaded_for != (self.sighting, self.release)

    @property
    def gateway_runs(self) -> bool:
        """True unless we know that it does not."""
        if self.sighting.running or (self.lease and self.lease.expires_at > time.time()):
            return True
        return self.sighting.running is None and not self.release.leases and self._has_run

    @property
    def known_start(self) -> float | None:
        return self.lease.started_at if self.lease else self.sighting.started_at

    @property
    def gateway_started_at(self) -> float:
        return self.known_start or self._began_at

    @property
    def reloaded_at(self) -> float:
        """From when the gateway uses the config that we have."""
        if not self.gateway_runs or self.gateway_started_at > self.changed_at + RELOAD_SECONDS:
            return 0.0
        if self.loaded.config.reloads:
            return self.changed_at + RELOAD_SECONDS
        return 0.0 if self.gateway_started_at > self.changed_at else float("inf")

    def redetect(self) -> None:
        self.signature = signature_in(self.disk.state_dir, self.signature)
        self._detect()

    def refresh(self) -> bool:
        """Whether the config in force is another one now."""
        restarted = self._dotenv_of != self.gateway_started_at
        retry = restarted or self.publish_error or self._tried_for != (self.sighting, self.release)
        if not retry and not self._loader.sources.changed():
            return False
        self._tried_for, self._dotenv_of = (self.sighting, self.release), self.gateway_started_at
        disk = self.sighting.disk()
        self._loader = Loader(disk, self.release, self._options.config, preview=self._preview)
        try:
            loaded = self._loader.load(self._dotenv if self.gateway_runs and not restarted else None)
            if self.loaded.tree and not loaded.tree:
                raise ConfigError(loaded.file, 1, EMPTY)
        except ConfigError as error:
            self.error = str(error)
            return False
        before = self.loaded
        if not self.publish(loaded):
            return False
        self.loaded, self.disk, self.error, self._dotenv = loaded, disk, None, self._loader.dotenv
        self._loaded_for = self._tried_for
        if any(before.config.document.get(key) != loaded.config.document.get(key) for key in ("agents", "session")):
            self.changed_at = time.time()
        _log.info("read %s", loaded.file)
        return True

    def publish(self, loaded: Loaded) -> bool:
        """False if the gateway could not be given this config, which then is not in force either."""
        try:
            changed = publish(loaded) if self.publishes else []
        except OSError as error:
            self.publish_error = f"cannot write the files that the gateway includes: {error.strerror}"
            return False
        self.publish_error = None
        if changed:
            self.changed_at = time.time()
            _log.info("published %s to the gateway", loaded.file)
        return True

    def _detect(self) -> None:
        state_dir = self.sighting.disk().state_dir
        self.detected = detect_release(state_dir, self.signature, self.sighting.image_version)
        self.release = release_for(self._options.release) if self._options.release else self.detected.release
        self._has_run = has_run(state_dir)
