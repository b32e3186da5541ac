"""The configured agents, and which of them owns the default workspace."""

import re
from typing import NamedTuple

from desired_state.errors import InvalidConfig, KeyPath
from desired_state.releases import Release
from desired_state.schema import Agent, Agents
from desired_state.session_keys import normalise_agent_id

_ENTRY_KEY = re.compile(r"[a-z0-9_][a-z0-9_-]{0,63}", re.IGNORECASE | re.ASCII)


class Member(NamedTuple):
    path: KeyPath
    entry: Agent


class Roster(NamedTuple):
    members: dict[str, Member]
    owner: str | None


def read_roster(agents: Agents, release: Release) -> Roster:
    listed = []
    for index, entry in enumerate(agents.get("list", [])):
        if "id" not in entry:
            raise InvalidConfig(("agents", "list", index), "needs an id")
        listed.append((entry["id"], Member(("agents", "list", index), entry)))
    if release.roster == "entries":
        return _checked_roster(agents, listed)
    if "entries" in agents:
        raise InvalidConfig(("agents", "entries"), f"gateway release {release.version} lists agents in agents.list")
    members: dict[str, Member] = {}
    for name, member in listed:
        members.setdefault(normalise_agent_id(name), member)
    marked = [normalise_agent_id(name) for name, member in listed if member.entry.get("default")]
    return Roster(members, [*marked, *members, "main"][0])


def _checked_roster(agents: Agents, listed: list[tuple[str, Member]]) -> Roster:
    if "list" in agents and "entries" in agents:
        raise InvalidConfig(("agents", "list"), "cannot stand beside agents.entries; move its agents there")
    named = [(key, Member(("agents", "entries", key), entry)) for key, entry in agents.get("entries", {}).items()]
    members: dict[str, Member] = {}
    for name, member in named or listed:
        if not _ENTRY_KEY.fullmatch(name) or (listed and name != name.lower()):
            raise InvalidConfig(member.path, "an agent's id takes up to 64 lower-case letters, digits, _ and -")
        if members.setdefault(normalise_agent_id(name), member) is not member:
            raise InvalidConfig(member.path, "another agent has the same id")
    members = members or {"main": Member(("agents", "entries", "main"), {})}

    marked = [name for name, member in members.items() if member.entry.get("default")]
    explicit = "ownership" in agents
    if len(marked) + explicit > 1:
        raise InvalidConfig(
            (*members[marked[-1]].path, "default"), "only one of default and agents.ownership may be set"
        )
    if len(members) > 1 and not marked and not explicit:
        path = next(iter(members.values())).path[:2]
        raise InvalidConfig(path, "several agents need agents.ownership: explicit, or one marked default: true")
    return Roster(members, marked[0] if marked else next(iter(members)) if len(members) == 1 else None)
