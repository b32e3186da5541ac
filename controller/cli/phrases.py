"""Wording that `status` and `plan` share."""

import time

from controller.cli import output
from controller.cli.common import Report, Row


def first_of(items: list[str]) -> str:
    return f"{items[0]} +{len(items) - 1}" if len(items) > 1 else "".join(items)


def until(row: Row) -> str:
    until = row["waitingUntil"]
    return f" until {time.strftime('%H:%M:%S', time.localtime(until))}" if until else ""


def problems(report: Report) -> list[tuple[str, str | None]]:
    warnings: dict[str, list[str]] = {}
    for row in report["sandboxes"]:
        for warning in row["warnings"]:
            warnings.setdefault(warning, []).append(output.short_name(row["name"]))
    lines: list[tuple[str, str | None]] = [
        (f"warning: {text} ({first_of(names)})", "yellow") for text, names in warnings.items()
    ]
    return lines + [(f"{c['type']} is false: {c['message']}", "red") for c in report["conditions"] if not c["status"]]
