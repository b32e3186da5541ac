"""The names of containers on their way in and out. They are all the record that a crash leaves behind."""

import re
import secrets
from enum import StrEnum

_SUFFIX = re.compile(r"(?P<name>.*)\.(?P<role>building|staged|retired)-(?P<owner>[0-9a-f]{16})-[0-9a-f]{6}")


class Role(StrEnum):
    LIVE = "live"
    BUILDING = "building"
    STAGED = "staged"  # set up and checked, and waiting for the name
    RETIRED = "retired"


def aside(name: str, role: Role, owner: str) -> str:
    """The owner id is in the name because a container that the gateway built cannot be given our label."""
    return f"{name}.{role}-{owner}-{secrets.token_hex(3)}"


def parse(container_name: str, owner: str | None) -> tuple[str, Role]:
    found = _SUFFIX.fullmatch(container_name)
    return (found["name"], Role(found["role"])) if found and found["owner"] == owner else (container_name, Role.LIVE)
