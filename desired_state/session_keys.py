"""Session keys and agent ids."""

import re

from desired_state.errors import Refusal
from desired_state.javascript import trim
from desired_state.releases import Release

_AGENT_ID = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
_DIRECT_MESSAGE = re.compile(r"agent:[^:]+:[^:]+:[^:]+:direct:.+", re.DOTALL)
# Runs whose sandbox key is new each time, or is never written down.
_UNSTORED = re.compile(r"(^|:)(cron:|incognito-|internal-session-effects:|required-session:)|:heartbeat$")


def normalise_agent_id(text: str) -> str:
    text = trim(text).lower()
    if _AGENT_ID.fullmatch(text):
        return text
    return re.sub(r"[^a-z0-9_-]+", "-", text).strip("-")[:64] or "main"


def agent_in_key(key: str, release: Release) -> str | None:
    pieces = key.lower().split(":")
    if release.key_syntax == "lenient":
        pieces = [piece for piece in pieces if piece]
    if len(pieces) >= 3 and pieces[0] == "agent" and trim(pieces[1]) and pieces[2]:
        return normalise_agent_id(pieces[1])
    if release.key_syntax == "strict" and key.lower().startswith("agent:"):
        raise Refusal("malformed-session-key", f"{key} is not a session key; one looks like agent:main:main")
    return None


def without_agent(key: str) -> str:
    return re.sub(r"^agent:[^:]+:", "", key.lower())


def main_key(agent: str, global_scope: bool) -> str:
    """The row that a direct message lands in."""
    return "global" if global_scope else f"agent:{agent}:main"


def is_main(key: str, agent: str, global_scope: bool) -> bool:
    return key in ("main", f"agent:{agent}:main", main_key(agent, global_scope))


def is_direct_message(key: str) -> bool:
    """The key under which a direct message to the main session is sandboxed."""
    return _DIRECT_MESSAGE.fullmatch(key) is not None


def is_unstored(key: str) -> bool:
    return _UNSTORED.search(key) is not None
