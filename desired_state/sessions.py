"""A stored session, cut down to what bears on its sandbox. Times are seconds since the epoch."""

from typing import NamedTuple


class Traits(NamedTuple):
    """The fields that decide which sandbox a session gets. Most sessions have none."""

    required: bool = False
    opted_out: bool = False
    profile: str | None = None
    spawned: bool = False
    spawned_workspace: str | None = None
    spawned_cwd: str | None = None
    run_time_sandbox: bool = False  # a worktree or skill selections: only the run knows the container
    archived: bool = False


NO_TRAITS = Traits()


class Turn(NamedTuple):
    started_at: float
    running: bool


class Session(NamedTuple):
    key: str
    agent: str | None = None  # whose store holds it
    updated_at: float = 0.0
    last_turn: Turn | None = None
    traits: Traits = NO_TRAITS

    @property
    def running(self) -> bool:
        return self.last_turn is not None and self.last_turn.running
