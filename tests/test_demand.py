"""The index of sessions, kept up through writes and edits, says all that one built afresh would."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from controller.demand import Demand
from desired_state.config import Config
from desired_state.gateway import Gateway, Owner
from desired_state.releases import NEWEST, release_for
from desired_state.sessions import Session, Traits, Turn
from observers.disk import GatewayDisk
from tests.lab.site import merged

NOW = 1_800_000_000.0
GATEWAY = Gateway({"HOME": str(Path(__file__).parent / "no-such-home")}, "/", Owner(0, 0), None)
TRAITS = [*[Traits()] * 12, Traits(archived=True), Traits(required=True), Traits(spawned_cwd="/elsewhere")]


def some_session(dice, agent, key):
    written, started = (NOW + 60 * dice.randint(-12, 1) for _ in range(2))
    turn = dice.choice([None, Turn(started, running=dice.random() < 0.2)])
    return Session(key, agent, written, turn, dice.choice(TRAITS))


def gist(members):
    wishes = {(member.identity, member.needs) for member in members}
    sessions = {wish: [m.session for m in members if (m.identity, m.needs) == wish] for wish in wishes}

    def latest(times):
        return max(times, default=None), max((at for at in times if at <= NOW), default=None)

    believed = [m for m in members if max(m.session.updated_at, (m.session.last_turn or [0])[0]) <= NOW]
    return {
        "lead": [(member.needs, member.session.updated_at) for member in members[:1]],
        "running": {member for member in members if member.session.running},
        "warm": {member for member in members if member.keep_warm},
        "dated ahead": set(members) - set(believed),
        "written": {wish: latest([s.updated_at for s in group]) for wish, group in sessions.items()},
        "started": {
            wish: latest([s.last_turn.started_at for s in group if s.last_turn]) for wish, group in sessions.items()
        },
    }


@given(st.sampled_from(["agent", "shared", "session"]), st.randoms(use_true_random=True))
def test_after_any_writes(scope, dice):
    agents = {"defaults": {"sandbox": {"mode": "all", "scope": scope}}, "entries": {"a": {"default": True}, "b": {}}}
    config = Config({"agents": agents, "clawherd": {"keepWarm": ["agent:b:0"]}}, GATEWAY, NEWEST)
    disk, stored = GatewayDisk(GATEWAY), {}
    demand = Demand(config, disk, [], NOW)
    for _ in range(40):
        for agent in dice.choices("ab", k=dice.randint(1, 2)):
            key = f"agent:{agent}:{dice.randrange(4)}"
            old, stored[key] = stored.get(key), some_session(dice, agent, key) if dice.random() < 0.85 else None
            if old or stored[key]:
                demand.update(old, stored[key], NOW)
        afresh = Demand(config, disk, filter(None, stored.values()), NOW)
        assert (set(demand.names), demand.guests) == (set(afresh.names), afresh.guests)
        for name in demand.names:
            assert set(demand.everyone(name)) == set(afresh.everyone(name))
            assert gist(demand.deciding(name, NOW)) == gist(demand.everyone(name))


def test_idle_sessions_behind_the_latest_are_left_out():
    config = Config({"agents": {"defaults": {"sandbox": {"mode": "all"}}}}, GATEWAY, NEWEST)
    sessions = [Session(f"agent:main:{age}", "main", NOW - age, Turn(NOW - age, False)) for age in range(5000)]
    demand = Demand(config, GatewayDisk(GATEWAY), sessions, NOW)
    [name] = demand.names
    assert [member.session.key for member in demand.deciding(name, NOW)] == ["agent:main:0"]


SANDBOX_EDITS = [
    *({"mode": mode} for mode in ("off", "non-main")),
    *({"scope": scope} for scope in ("agent", "shared")),
    {"workspaceAccess": "rw"},
    {"workspaceRoot": "/boxes"},
    {"backend": "podman"},
    {"prune": {"idleHours": 1}},
    {"docker": {"containerPrefix": "other-"}},
    {"docker": {"image": "other"}},
    {"browser": {"enabled": True}},
]
AGENT_EDITS = [{"workspace": "/elsewhere"}, *({"sandbox": edit} for edit in SANDBOX_EDITS)]
STORED = [
    Session(key, agent, NOW - age, None, traits)
    for agent in ("a", "b", "c")
    for key, age, traits in [
        (f"agent:{agent}:main", 60, Traits()),
        (f"agent:{agent}:idle", 7200, Traits()),
        (f"agent:{agent}:guest", 60, Traits(required=True)),
        ("global", 60, Traits()),
    ]
] + [Session("of-no-agent", None, NOW)]


def configs_one_edit_apart(release):
    def tree(defaults=(), **entries):
        entries = merged({"a": {"default": True}, "b": {}}, entries)
        listed = [{"id": agent} | entry for agent, entry in entries.items()]
        roster = {"list": listed} if release.roster == "list" else {"entries": entries}
        return {
            "agents": {"defaults": merged({"sandbox": {"mode": "all", "scope": "session"}}, dict(defaults))} | roster
        }

    trees = [tree(), tree(c={}), tree() | {"clawherd": {"keepWarm": ["agent:b:new"]}}]
    trees += [tree({"sandbox": {"mode": "non-main"}}) | {"session": {"scope": "global"}}]
    for owner in "ab":
        trees += [tree(**{agent: {"default": agent == owner, "workspace": f"/{agent}"} for agent in "ab"})]
    for edit in AGENT_EDITS:
        trees += [tree(edit), tree(b=edit), tree(a=edit, b=edit), tree(edit, a=edit, b=edit)]
    moved = replace(GATEWAY, env={"HOME": "/moved"})
    return [Config(tree(), moved, release), *(Config(tree, GATEWAY, release) for tree in trees)]


@pytest.mark.parametrize("release", [NEWEST, release_for("2026.5.22")], ids=lambda release: release.version)
def test_it_outlives_only_edits_that_move_no_session(release):
    disk, carried_over = GatewayDisk(GATEWAY), 0
    configs = configs_one_edit_apart(release)
    afresh = {config: set(Demand(config, disk, STORED, NOW).members()) for config in configs}
    for before, after in product(configs, repeat=2):
        demand = Demand(before, disk, STORED, NOW)
        if before is not after and demand.carry_over(after, disk):
            carried_over += 1
            assert set(demand.members()) == afresh[after], (before.document, after.document)
    assert carried_over
