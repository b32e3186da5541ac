"""The few sessions that a decision is shown say all that the whole crowd would."""

from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from controller.demand import Demand
from desired_state.config import Config
from desired_state.gateway import Gateway, Owner
from desired_state.releases import NEWEST
from desired_state.sessions import Session, Traits, Turn
from observers.disk import GatewayDisk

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
