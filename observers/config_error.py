"""A config that cannot be used, and the limits past which one is refused."""

from typing import Any

MAX_BYTES = 16 * 1024 * 1024
MAX_DEPTH = 64
MAX_VALUES = 1_000_000  # after YAML aliases and includes are expanded
EMPTY = "is empty; to turn sandboxing off, set agents.defaults.sandbox.mode to off"


class ConfigError(Exception):
    def __init__(self, file: str, line: int | None, cause: str) -> None:
        super().__init__(f"{file}:{line}: {cause}" if line else f"{file}: {cause}")


def read_bytes(file: str, limit: int = MAX_BYTES) -> bytes:
    try:
        with open(file, "rb") as stream:
            content = stream.read(limit + 1)
    except (OSError, ValueError) as error:
        raise ConfigError(file, None, f"cannot be read: {getattr(error, 'strerror', error)}") from None
    if len(content) > limit:
        raise ConfigError(file, None, f"is larger than the limit of {limit >> 20} MiB")
    return content


def require_sections(file: str, tree: Any) -> dict[str, Any]:
    if tree is None:
        raise ConfigError(file, 1, EMPTY)
    if not isinstance(tree, dict):
        raise ConfigError(file, 1, "must hold sections such as agents, not a list or a single value")
    return tree
