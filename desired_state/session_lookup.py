"""The session that `openclaw agent --session-id` or `--to` lands in."""

import re

from desired_state import session_keys
from desired_state.config import Config
from desired_state.errors import Refusal
from desired_state.sessions import Session


def resolve(
    config: Config, agent: str | None, session_id: str | None, to: str | None, matches: list[Session]
) -> Session:
    """`matches` are the stored sessions that have this id, in the stores that the gateway would search."""
    release = config.release
    if to and not session_id and release.key_syntax == "strict" and to.lower().startswith("agent:"):
        return Session(to, agent)
    if agent and not (session_id and release.explicit_session_ids):
        return Session(f"agent:{agent}:main", agent)
    owner = agent or config.roster.owner
    proposed = Session(_key_for_peer(config, owner, to), owner) if to and owner else None
    if proposed and (not session_id or any(match.key == proposed.key for match in matches)):
        return proposed
    if found := _select(matches, session_id or "") or _select(
        [m for m in matches if m.agent == owner], session_id or ""
    ):
        return found
    if not owner:
        raise Refusal("agent-required", "the config has several agents and no default one; give --agent")
    return proposed or Session(f"agent:{owner}:explicit:{session_id}", owner)


def _key_for_peer(config: Config, agent: str, peer: str) -> str:
    if config.global_scope:
        return "global"
    if re.fullmatch(r"[^:]+:(group|channel):.+", peer, re.IGNORECASE):
        return f"agent:{agent}:{peer.lower()}"
    if peer.lower().endswith("@g.us"):
        return f"agent:{agent}:whatsapp:group:{peer.lower()}"
    return f"agent:{agent}:main"


def _select(matches: list[Session], session_id: str) -> Session | None:
    by_age = sorted(matches, key=lambda match: match.updated_at)
    distinct = list({session_keys.without_agent(match.key): match for match in by_age}.values())
    named = [match for match in distinct if match.key.lower().endswith(f":{session_id.lower()}")]
    ranked = sorted(named or distinct, key=lambda match: -match.updated_at)
    tied = len(ranked) > 1 and ranked[0].updated_at == ranked[1].updated_at
    return ranked[0] if ranked and not tied else None
