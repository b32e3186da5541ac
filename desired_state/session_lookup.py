"""The session that `openclaw agent --session-id` or `--to` lands in."""

import re

from desired_state import session_keys
from desired_state.config import Config
from desired_state.errors import Refusal
from desired_state.javascript import trim
from desired_state.sessions import Session


def resolve(
    config: Config, agent: str | None, session_id: str | None, to: str | None, matches: list[Session]
) -> Session:
    """`matches` are the stored sessions that have this id, in the stores that the gateway would search."""
    release, session_id, to = config.release, trim(session_id or ""), trim(to or "")
    if release.peer_may_be_key and not session_id and (named := re.fullmatch(r"(?i)agent:([^:]+):[^:].*", to)):
        return _stated(config, session_keys.normalise_agent_id(named[1]), to)
    if agent and not (session_id and release.explicit_session_ids):
        return _stated(config, agent, f"agent:{agent}:main")

    owner = (agent or config.roster.owner) if release.explicit_session_ids else "main"
    first_store = owner or next(iter(config.roster.members))
    proposed = Session(_key_for_peer(config, first_store, to), first_store) if to and (owner or session_id) else None
    if proposed and (not session_id or any(match.key == proposed.key for match in matches)):
        return proposed
    in_first_store = [match for match in matches if match.agent == first_store]
    if not release.explicit_session_ids:
        return next(iter(in_first_store + matches), proposed or Session(session_id))
    found = _select(matches, session_id)
    if not release.new_ids_go_to_owner:
        found, owner = found or _select(in_first_store, session_id), agent or "main"
    if chosen := found or proposed:
        return chosen
    if not owner:
        raise Refusal("agent-required", "the config has several agents and no default one; give --agent")
    return Session(f"agent:{owner}:explicit:{session_id}", owner)


def _stated(config: Config, agent: str, key: str) -> Session:
    return Session("global" if config.stands_for_global(agent, key) else key, agent)


def _key_for_peer(config: Config, agent: str, peer: str) -> str:
    if config.global_scope:
        return "global"
    channel, _, rest = peer.partition(":")
    if channel.lower() in config.release.channels.split() and re.search(r":(group|channel):", peer):
        kind, _, room = rest.partition(":")
        if kind not in ("group", "channel"):
            kind, room = "channel" if ":channel:" in peer else "group", rest
        start = f"{channel.lower()}:{kind}:"
        if room:
            return f"agent:{agent}:{start}{room if start in config.release.cased_groups else room.lower()}"
    if peer.lower().endswith("@g.us") and not config.release.explicit_session_ids:
        return f"agent:{agent}:whatsapp:group:{peer.lower()}"
    return f"agent:{agent}:main"


def _select(matches: list[Session], session_id: str) -> Session | None:
    distinct: dict[str, Session] = {}
    for match in sorted(matches, key=lambda match: (-match.updated_at, match.key != match.key.lower(), match.key)):
        distinct.setdefault(session_keys.without_agent(match.key), match)
    named = [match for match in distinct.values() if f":{match.key}".lower().endswith(f":{session_id.lower()}")]
    ranked = named or list(distinct.values())
    tied = len(ranked) > 1 and ranked[0].updated_at == ranked[1].updated_at
    return ranked[0] if ranked and not tied else None
