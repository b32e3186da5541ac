"""Whether a turn may be using a sandbox, going by the session rows."""

from dataclasses import dataclass

from desired_state import session_keys
from desired_state.config import Config
from desired_state.sessions import Session
from observers.facts import Lease

# A restarted gateway resumes an interrupted run by itself, and writes to its row when it does.
_RESUME_SECONDS = 600
_WITHOUT_GATEWAY_SECONDS = 3600
_CLOCK_SKEW_SECONDS = 60


@dataclass(frozen=True, slots=True)
class TurnClock:
    config: Config
    lease: Lease | None
    in_force_at: float  # turns that began earlier chose their sandbox by another config
    clock_jumped_at: float
    started_at: float
    now: float

    def plausible(self, at: float) -> float:
        """A time in the future was written before the clock was set back, and must not count until then."""
        return at if at < self.now + _CLOCK_SKEW_SECONDS else max(self.clock_jumped_at, self.started_at)

    def in_progress(self, session: Session) -> bool:
        """A row that a dead gateway left at `running` does not count for ever."""
        if not session.running:
            return False
        written_at, lease = max(self.plausible(session.updated_at), self.clock_jumped_at), self.lease
        if lease is None:
            limit = _WITHOUT_GATEWAY_SECONDS if self.config.release.leases else self.config.longest_turn
            return self.now < written_at + limit
        if lease.expires_at < self.now:
            return self.now < max(written_at, lease.expires_at) + _RESUME_SECONDS
        if written_at < lease.started_at:
            return self.now < lease.started_at + _RESUME_SECONDS
        return self.now < written_at + self.config.longest_turn

    def is_tied(self, session: Session) -> bool:
        """Whether its turn is surely in the sandbox that its key leads to today, and in no other."""
        takes_direct_messages = session_keys.is_main(session.key, session.agent or "", self.config.global_scope)
        unpredictable = (
            takes_direct_messages or session.traits.run_time_sandbox or session_keys.is_unstored(session.key)
        )
        return not unpredictable and session.last_turn is not None and session.last_turn.started_at > self.in_force_at
