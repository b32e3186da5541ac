"""Scope keys, and the folder and container names that the gateway makes of them."""

import re

from desired_state.javascript import sha256
from desired_state.releases import Release

SHARED = "shared"
_LONGEST_NAME = 63
_WORKSPACE_SUFFIX = re.compile(r":workspace:[0-9a-f]{32}$")


def digest(text: str) -> str:
    return sha256(text)[:32]


def scope_key(base: str, workspace: str, release: Release) -> str:
    return f"{base}:workspace:{digest(workspace)}" if release.naming == "digest" else base


def base_of(scope_key: str) -> str:
    """The scope key without its workspace digest: a session key, `agent:<id>`, or that and a subject."""
    return _WORKSPACE_SUFFIX.sub("", scope_key)


def slug(scope_key: str, release: Release) -> str:
    if release.naming == "digest" and scope_key != SHARED:
        return f"workspace-{digest(scope_key)}"
    readable = re.sub(r"[^a-z0-9._-]+", "-", scope_key.lower()).strip("-")[:32] or "session"
    return f"{readable}-{sha256(scope_key)[:8]}"


def container_name(prefix: str, scope_key: str, shared: bool, release: Release) -> str:
    ending = SHARED if shared else slug(scope_key, release)
    full = prefix + ending
    if len(full) <= _LONGEST_NAME or release.naming == "readable":
        return full[:_LONGEST_NAME]
    tail = f"-{sha256(full)[:12]}" if shared else f"-{ending}-{sha256(full)[:12]}"
    return (full if shared else prefix)[: _LONGEST_NAME - len(tail)] + tail
