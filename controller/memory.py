"""The little that is ours alone: a few small, versioned files in `clawherd/` under the state folder."""

import fcntl
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from typing import Any

from controller.files import FOLDER, hand_over, make_folder, write_atomically
from controller.situation import Failure
from desired_state.errors import Refusal
from desired_state.gateway import Owner
from observers.facts import Unreadable
from observers.store_file import read_json_object

_VERSION = 1


class AlreadyRunning(Refusal):
    pass


@dataclass
class Requests:
    """What operators have asked for. Commands write this; the controller reads it."""

    suspend_all: bool = False
    suspended: list[str] = field(default_factory=list)
    rebuild: dict[str, str] = field(default_factory=dict)  # name to the id of the container that is to go
    retry_at: float = 0.0  # failures from before this are tried again at once
    uninstalling: bool = False


@dataclass
class Findings:
    """What the controller has learnt, and could not see again after a restart."""

    failures: dict[str, Failure] = field(default_factory=dict)
    release: str | None = None
    upgraded_at: float = 0.0
    trusted_release: str | None = None
    judged: dict[str, tuple[float, bool]] = field(default_factory=dict)  # by agent: its newest build, and if we agree
    passed_over: dict[str, float] = field(default_factory=dict)
    lacks_python: list[str] = field(default_factory=list)  # image ids
    gateway: dict[str, Any] = field(default_factory=dict)


class Memory:
    """Reading raises `Unreadable`, and writing `OSError`."""

    def __init__(self, state_dir: str, user: Owner) -> None:
        self.folder = os.path.join(state_dir, FOLDER)
        self._user = user
        self._lock: int | None = None
        self.owner: str | None = self._read("owner").get("id")
        self.findings = self._read_findings()
        self.write_problem: str | None = None
        self._saved = deepcopy(self.findings)

    def take_lock(self) -> None:
        """Makes this process the one that acts, for as long as it lives."""
        handle = self._open_lock("lock")
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(handle)
            raise AlreadyRunning(
                "locked", f"another clawherd is acting on {os.path.dirname(self.folder)}; stop it first"
            ) from None
        self._lock = handle
        self.owner = self._read("owner").get("id")
        if self.owner is None:
            self._write("owner", {"id": (owner := secrets.token_hex(8))})
            self.owner = owner

    @property
    def acting(self) -> bool:
        return self._lock is not None

    def requests(self) -> Requests:
        try:
            return Requests(**self._read("requests"))
        except TypeError:
            raise Unreadable(
                f"{self._path('requests')} is damaged; delete it, and suspend again what should be"
            ) from None

    @contextmanager
    def changing_requests(self) -> Iterator[Requests]:
        handle = self._open_lock("requests.lock")
        try:
            fcntl.flock(handle, fcntl.LOCK_EX)
            requests = self.requests()
            yield requests
            self._write("requests", asdict(requests))
        finally:
            os.close(handle)

    def save_findings(self) -> None:
        """A full disk must not stop the controller, so a failure is only kept in `write_problem`."""
        if self.acting and self.findings != self._saved:
            try:
                self._write("findings", asdict(self.findings))
            except OSError as error:
                self.write_problem = f"cannot write to {self.folder}: {error.strerror}"
            else:
                self._saved, self.write_problem = deepcopy(self.findings), None

    def _read_findings(self) -> Findings:
        try:
            findings = Findings(**self._read("findings"))
            findings.failures = {name: Failure(*failure) for name, failure in findings.failures.items()}
            findings.judged = {agent: (at, agrees) for agent, (at, agrees) in findings.judged.items()}
        except (TypeError, ValueError, AttributeError):
            raise Unreadable(f"{self._path('findings')} is damaged; it is safe to delete") from None
        return findings

    def _path(self, name: str) -> str:
        return os.path.join(self.folder, f"{name}.json")

    def _read(self, name: str) -> dict[str, Any]:
        if not os.path.exists(self._path(name)):
            return {}
        content = read_json_object(self._path(name))
        if content.pop("version", None) != _VERSION:
            raise Unreadable(f"{self._path(name)} was written by a newer clawherd; upgrade this one")
        return content

    def _write(self, name: str, content: dict[str, Any]) -> None:
        write_atomically({self._path(name): json.dumps({"version": _VERSION, **content}).encode()}, self._user)

    def _open_lock(self, name: str) -> int:
        make_folder(self.folder, self._user, 0o700)
        handle = os.open(os.path.join(self.folder, name), os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        hand_over(handle, self._user)
        return handle
