"""Path arithmetic as the gateway does it: on text, without following symlinks."""

import posixpath

from desired_state.javascript import trim


def normalise(path: str) -> str:
    collapsed = posixpath.normpath(path)
    return collapsed[1:] if collapsed.startswith("//") else collapsed


def join(*parts: str) -> str:
    return normalise("/".join(parts))


def is_inside(root: str, path: str) -> bool:
    """Whether `path` is `root` or lies below it. Both are normalised."""
    return path == root or path.startswith(root.rstrip("/") + "/")


def rebase(path: str, old_root: str, new_root: str) -> str:
    return join(new_root, path[len(old_root) :])


def starts_with_tilde(path: str) -> bool:
    return path == "~" or path.startswith(("~/", "~\\"))


def expand(path: str, home: str, cwd: str) -> str:
    path = trim(path)
    if starts_with_tilde(path):
        path = home + path[1:]
    return normalise(posixpath.join(cwd, path))
