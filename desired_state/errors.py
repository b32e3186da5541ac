"""The two ways in which the gateway says no."""

KeyPath = tuple[str | int, ...]


class InvalidConfig(Exception):
    """The gateway would not load this config. `cause` never quotes a value that could be a secret."""

    def __init__(self, path: KeyPath, cause: str) -> None:
        self.path = path
        self.cause = cause
        super().__init__(f"{dotted(path)}: {cause}" if path else cause)


class Refusal(Exception):
    """The config loads, but the gateway would not provision this sandbox."""

    def __init__(self, kind: str, message: str) -> None:
        self.kind = kind
        super().__init__(message)


def dotted(path: KeyPath) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).removeprefix(".")
