"""Keeps secrets out of output, and users' text from acting on a terminal or a log."""

import re
from collections.abc import Iterable

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_SHORTEST_SECRET = 4  # masking every "1" or "on" would hide the message and no secret
MASK = "***"


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def masked(text: str, secrets: Iterable[str]) -> str:
    pieces = {piece.strip() for secret in secrets for piece in (secret, *secret.splitlines())}
    for piece in sorted(pieces, key=len, reverse=True):
        if len(piece) >= _SHORTEST_SECRET:
            text = text.replace(piece, MASK)
    return text
