"""One line for each record, for people or as JSON."""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime

from controller.masking import printable


class _Formatter(logging.Formatter):
    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        message, at = record.getMessage(), datetime.fromtimestamp(record.created, UTC)
        if record.exc_info and (error := record.exc_info[1]):
            # Its place and its type, but not its text, which could quote a secret.
            frames = traceback.extract_tb(error.__traceback__)
            message += f": {type(error).__name__} at " + " < ".join(f"{f.name}:{f.lineno}" for f in frames[::-1])
        if self._as_json:
            head = {
                "time": at.isoformat(timespec="milliseconds"),
                "level": record.levelname.lower(),
                "message": message,
            }
            return json.dumps(head | getattr(record, "fields", {}))
        level = "" if record.levelno == logging.INFO else f"{record.levelname.lower()}: "
        return f"{at.astimezone():%Y-%m-%d %H:%M:%S} {level}{printable(message)}"


def configure(*, as_json: bool, level: int = logging.INFO) -> None:
    handler = logging.StreamHandler(sys.stdout if as_json else sys.stderr)
    handler.setFormatter(_Formatter(as_json=as_json))
    for package in ("controller", "observers"):
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(level)
