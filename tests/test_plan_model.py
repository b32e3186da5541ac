"""Random edits, turns, gateway actions, crashes and time against `plan()`, in a model of one sandbox."""

from dataclasses import dataclass, replace
from itertools import count

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule

from controller.decision import Phase, Verb
from controller.plan import plan
from controller.situation import Cause, Desired, Observed, Ownership
from desired_state.config import Config
from desired_state.gateway import EngineMount, Gateway, Owner
from desired_state.identity import identify
from desired_state.record import derive
from desired_state.releases import NEWEST
from desired_state.scope_keys import Unreached
from desired_state.sessions import Session
from observers.facts import Container, Processes

HOT, RELOAD, LEAD, DAY = 300, 3.5, 1, 86400


class EmptyDisk:
    is_dir = is_hidden = staticmethod(lambda path: False)
    real_path = staticmethod(lambda path: path)
    owner = staticmethod(lambda path: None)


def record_for(access, pids):
    sandbox = {"mode": "all", "workspaceAccess": access, "docker": {"image": "i", "pidsLimit": pids}}
    config = Config({"agents": {"defaults": {"sandbox": sandbox}}}, Gateway({"HOME": "/h"}, "/", Owner(0, 0)), NEWEST)
    return derive(config, identify(config, config.agent("main"), Session("agent:main:a"), EmptyDisk), EmptyDisk)


RECORDS = [record_for(access, pids) for access in ("none", "rw") for pids in (1, 2)]


@dataclass
class Box:
    container: Container
    owner: Ownership
    role: str = "live"
    retired_at: float = 0
    has_process: bool = False

    def become(self, state):
        self.container = replace(self.container, state=state)
        self.has_process &= state in ("running", "paused")


class OneSandbox(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.now = self.used_at = 1e9
        self.edited_at = 0
        self.record, self.image = RECORDS[0], "image-0"
        self.boxes = []
        self.ids = count()
        self.session_exists, self.registered, self.blind, self.suspended = True, False, False, False
        self.rebuild = None
        self.turn = None  # "starting", or the box that it holds

    def role(self, role):
        return [box for box in self.boxes if box.role == role]

    @property
    def live(self):
        return next(iter(self.role("live")), None)

    def add(self, owner, role):
        mounts = tuple(EngineMount(b.source, b.place, not b.read_only) for b in self.record.binds)
        labels = {"openclaw.configHash": self.record.config_hash}
        self.boxes.append(
            Box(Container(str(next(self.ids)), "n", "running", self.image, self.now, labels, mounts), owner, role)
        )
        return self.boxes[-1]

    # Operators

    @rule(record=st.sampled_from(RECORDS))
    def edit(self, record):
        self.record, self.edited_at = record, self.now

    @rule()
    def rebuild_the_image(self):
        self.image = f"image-{next(self.ids)}"

    @rule(blind=st.booleans(), suspended=st.booleans())
    def lose_sight_or_suspend(self, blind, suspended):
        self.blind, self.suspended = blind and not suspended, suspended and not blind

    @precondition(lambda self: self.live)
    @rule(what=st.sampled_from(["exited", "paused", "running", "removed", "recreate"]))
    def meddle(self, what):
        if what == "recreate":
            self.rebuild = self.live.container.id
        elif what == "removed":
            self.boxes.remove(self.live)
        else:
            self.live.become(what)

    @precondition(lambda self: not self.live)
    @rule()
    def a_stranger_takes_the_name(self):
        self.add(Ownership.FOREIGN, "live")

    @rule(seconds=st.sampled_from([0.1, 2, 5, 301, 2 * DAY, 8 * DAY]))
    def time_passes(self, seconds):
        self.now += seconds

    # The gateway

    @rule()
    def the_turn_goes_on(self):
        if self.turn is None:
            self.turn, self.used_at, self.session_exists = "starting", self.now, True
        elif self.turn == "starting":
            live = self.live
            if live and live.container.config_hash != self.record.config_hash and not live.container.running:
                self.boxes.remove(live)
            self.turn = self.live or self.add(Ownership.BUILT_BY_GATEWAY, "live")
            self.turn.become("running")
            self.registered = True
        else:
            self.turn, self.used_at = None, self.now

    @precondition(lambda self: self.turn is None)
    @rule()
    def delete_the_session(self):
        self.session_exists = False

    @precondition(lambda self: self.boxes)
    @rule(data=st.data())
    def a_process_starts_or_ends(self, data):
        box = data.draw(st.sampled_from(self.boxes))
        box.has_process = not box.has_process and box.container.running and box.role in ("live", "retired")

    # The controller

    def decide(self):
        desired = Desired(name="n", needed=self.session_exists, last_used=self.used_at)
        desired.records = (self.record,) * self.session_exists
        desired.unreached = None if self.session_exists else Unreached("gone", "SessionGone", "")
        observed = Observed(
            live=self.live and self.live.container,
            ownership=self.live.owner if self.live else Ownership.BUILT_BY_US,
            staged=tuple(box.container for box in self.role("staged")),
            abandoned=tuple(box.container for box in self.role("building")),
            retired=tuple((box.container, box.retired_at + 1) for box in self.role("retired")),
            processes={box.container.id: Processes(self.now, (0,) * box.has_process) for box in self.boxes},
            images={"i": self.image},
            adopted=self.registered,
            turn=self.turn and "agent:main:a",
            quiet_at=self.used_at + LEAD,
            reloaded_at=self.edited_at + RELOAD,
            blind=Cause("StoreUnreadable", "") if self.blind else None,
            suspended=self.suspended,
            rebuild_requested=bool(self.live) and self.live.container.id == self.rebuild,
            hot_window=HOT,
            refuses_other_mounts=True,
        )
        return plan(desired, observed, self.now)

    @rule(crashes=st.booleans())
    def reconcile(self, crashes):
        self.step(crashes)

    def step(self, crashes):
        """Returns whether there was anything to do."""
        decision = self.decide()
        action = decision and decision.action
        if not action:
            return False
        by_id = {box.container.id: box for box in self.boxes}
        target, staged = (container and by_id[container.id] for container in (action.target, action.staged))
        assert not self.suspended
        assert not self.blind or (action.verb is Verb.DISCARD and target.role == "building")
        assert not target or (
            target.owner is not Ownership.FOREIGN
            and (target.container.state != "paused" or action.verb is Verb.RESTORE)
        )

        if action.verb in (Verb.CREATE, Verb.REPLACE) and not staged:
            self.add(Ownership.BUILT_BY_US, "building" if crashes else "staged")
        elif action.verb is Verb.START:
            target.become("running")
        elif action.verb in (Verb.REMOVE, Verb.DISCARD):
            assert target.role != "live" and target is not self.turn and not target.has_process
            self.boxes.remove(target)
        else:
            self.move_the_name(action, target, staged, crashes)
        return True

    def move_the_name(self, action, target, staged, crashes):
        assert action.swap and self.turn is None and self.now >= self.used_at + LEAD
        if action.verb is not Verb.RESTORE:
            assert self.now >= self.edited_at + RELOAD
        if target and target.role == "live":
            used_lately = self.now < self.used_at + HOT and target.container.running
            never_used = target.owner is Ownership.BUILT_BY_US and self.used_at <= target.container.built_at
            blocks_turns = set(target.container.mounts) != {
                EngineMount(b.source, b.place, not b.read_only) for b in self.record.binds
            }
            assert not target.has_process
            assert not used_lately or never_used or blocks_turns or target.container.id == self.rebuild
            target.role, target.retired_at = "retired", self.now
            if crashes or action.verb is Verb.DELETE:
                return
        assert self.live is None
        if staged:
            assert (staged.container.config_hash, staged.container.image_id) == (self.record.config_hash, self.image)
        (staged or target).role = "live"

    def teardown(self):
        """Once the inputs stop, the plan becomes empty by its own timers, and stays empty."""
        self.turn, self.blind, self.suspended = None, False, False
        for box in self.boxes:
            box.has_process = False
            box.become(box.container.state.replace("paused", "running"))
        stopped_at = self.now
        for _ in range(20):
            if not self.step(crashes=False):
                decision = self.decide()
                if not (decision and decision.waiting_for):
                    break
                self.now = decision.review_at
        assert self.now <= stopped_at + 2 * HOT
        decision = self.decide()
        assert decision is None or decision.phase in (Phase.READY, Phase.FOREIGN)
        assert [box.role for box in self.boxes] == ["live"] * (decision is not None)
        if decision and decision.review_at:
            self.now = (self.now + decision.review_at) / 2
        assert not self.step(crashes=False)


TestOneSandbox = OneSandbox.TestCase
TestOneSandbox.settings = settings(max_examples=max(settings().max_examples, 400), stateful_step_count=60)
