"""Writes files and folders so that a crash leaves nothing half done, and the gateway's user can use them."""

import os
import tempfile
from collections.abc import Mapping
from contextlib import suppress

from desired_state.gateway import Owner

FOLDER = "clawherd"  # ours, in the state folder


def write_atomically(contents: Mapping[str, bytes], owner: Owner, mode: int = 0o600) -> None:
    """All files are written before the first is put in place, so a full disk changes none."""
    ready: dict[str, str] = {}
    try:
        for path, content in contents.items():
            make_folder(os.path.dirname(path), owner, 0o700)
            handle, ready[path] = tempfile.mkstemp(dir=os.path.dirname(path), prefix=".clawherd-")
            with open(handle, "wb") as file:
                file.write(content)
                file.flush()
                os.fchmod(handle, mode)
                hand_over(handle, owner)
                os.fsync(handle)
        for path, temporary in ready.items():
            os.replace(temporary, path)
    finally:
        for temporary in ready.values():
            with suppress(FileNotFoundError):
                os.unlink(temporary)


def hand_over(handle: int, owner: Owner) -> None:
    if os.geteuid() == 0:
        os.fchown(handle, *owner)


def hand_over_path(path: str, owner: Owner) -> None:
    if os.geteuid() == 0:
        os.lchown(path, *owner)


def make_folder(path: str, owner: Owner, mode: int = 0o777) -> None:
    """Follows no symlink that appears meanwhile: a sandbox can write to some of these folders."""
    if os.path.isdir(path):
        return
    parent = os.open("/", os.O_PATH)
    try:
        for name in os.path.realpath(path).strip("/").split("/"):
            try:
                os.mkdir(name, mode, dir_fd=parent)
            except FileExistsError:
                child = os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
            else:
                child = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
                hand_over(child, owner)
            os.close(parent)
            parent = child
    finally:
        os.close(parent)
