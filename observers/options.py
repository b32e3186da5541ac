"""What the operator says about where things are."""

from typing import NamedTuple

from desired_state.gateway import EngineMount, Owner

NO_CONTAINER = "none"


class Options(NamedTuple):
    state_dir: str | None = None
    config: str | None = None
    release: str | None = None
    profile: str | None = None
    gateway_container: str | None = None
    gateway_state_dir: str | None = None
    gateway_mounts: tuple[EngineMount, ...] = ()
    gateway_env: tuple[tuple[str, str], ...] = ()
    gateway_user: Owner | None = None
