"""Text for people: coloured and fitted in a terminal, plain and whole in a pipe. Users' text is never markup."""

import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from controller.masking import printable

if TYPE_CHECKING:
    from rich.table import Table

PHASE_COLOURS = {
    "Ready": "green",
    "Pending": "cyan",
    "RebuildPending": "yellow",
    "Stale": "magenta",
    "Failed": "red",
    "Suspended": "blue",
}


def say(text: str = "", colour: str | None = None, *, err: bool = False) -> None:
    click.secho(printable(text), fg=colour, err=err)


def say_fields(fields: Sequence[tuple[str, object]]) -> None:
    width = max(len(label) for label, _ in fields)
    for label, value in fields:
        if value is not None:
            click.echo(f"{click.style(label.ljust(width), bold=True)}  {printable(str(value))}")


def print_table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    if sys.stdout.isatty():
        from rich.console import Console

        Console().print(fitted_table(headers, rows))
        return
    lines = [headers, *([printable(cell) or "-" for cell in row] for row in rows)]
    widths = [min(max(len(line[column]) for line in lines), 64) for column in range(len(headers))]
    click.echo("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))


def fitted_table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> "Table":
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for header in headers:
        table.add_column(header, overflow="fold", no_wrap=header in ("NAME", "PHASE", "WANTED", "ACTUAL", "USED"))
    for row in rows:
        table.add_row(*(Text(printable(cell), style=PHASE_COLOURS.get(cell, "")) for cell in row))
    return table


def short_name(name: str) -> str:
    """In a terminal, the part of a name that tells it from the others. Commands accept it as it is."""
    found = re.search(r"-workspace-([0-9a-f]{8})[0-9a-f]{24}", name)
    return found[1] if found and "browser" not in name and sys.stdout.isatty() else name


@contextmanager
def progress(*, wanted: bool = True) -> Iterator[Callable[[str], None]]:
    if not (wanted and sys.stderr.isatty()):
        yield lambda text: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("") as status:
        yield lambda text: status.update(Text(printable(text)))


def duration(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f}{unit}"
    return f"{max(seconds, 0):.0f}s"


def ago(at: float | None) -> str:
    return f"{duration(time.time() - at)} ago" if at else "never"


def size(amount: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if amount < 1024 or unit == "GiB":
            break
        amount /= 1024
    return f"{amount:.{0 if unit == 'B' else 1}f} {unit}"


def confirm(question: str, *, yes: bool) -> None:
    if not yes:
        click.confirm(question, abort=True, err=True)
