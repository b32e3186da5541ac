"""Lets a command ask the running controller for its view, which alone knows the last good config.

The socket lies in the state folder and only its owner can connect. It changes nothing.
"""

import json
import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from controller.files import hand_over_path
from desired_state.gateway import Owner

_NAME = "status.sock"
_ANSWER_SECONDS = 120


@contextmanager
def _address(folder: str) -> Iterator[str]:
    """A socket's path may be about 100 bytes at most, and a state folder's may be longer."""
    handle = os.open(folder, os.O_PATH)
    try:
        yield f"/proc/self/fd/{handle}/{_NAME}"
    finally:
        os.close(handle)


def ask(folder: str, question: dict[str, Any]) -> Any:
    """None if no controller answers."""
    with suppress(OSError, ValueError), _address(folder) as address, socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_ANSWER_SECONDS)
        connection.connect(address)
        connection.sendall(json.dumps(question).encode() + b"\n")
        return json.load(connection.makefile("rb"))
    return None


@contextmanager
def serving(folder: str, user: Owner, answer: Callable[[dict[str, Any]], Any]) -> Iterator[None]:
    """The caller holds the controller's lock, so a socket that is already there is a dead one's."""

    def reply(connection: socket.socket) -> None:
        with suppress(OSError, ValueError), connection:
            connection.settimeout(_ANSWER_SECONDS)
            connection.sendall(json.dumps(answer(json.loads(connection.makefile("rb").readline(1 << 16)))).encode())

    def accept() -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=reply, args=[listener.accept()[0]], daemon=True).start()

    path = os.path.join(folder, _NAME)
    with socket.socket(socket.AF_UNIX) as listener:
        with suppress(FileNotFoundError):
            os.unlink(path)
        # Some shared folders cannot hold a socket. Commands then work the status out for themselves.
        with suppress(OSError), _address(folder) as address:
            os.fchmod(listener.fileno(), 0o600)
            listener.bind(address)
            hand_over_path(path, user)
            listener.listen()
            threading.Thread(target=accept, daemon=True).start()
        try:
            yield
        finally:
            with suppress(OSError):
                os.unlink(path)
