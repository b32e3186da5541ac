"""Text for people: coloured and fitted in a terminal, plain and whole in a pipe. Users' text is never markup."""

import re
import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import click

from controller.masking import printable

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


def table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """In a terminal, a last cell that does not fit goes below its row. In a pipe, each row is one line."""
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    cells = [headers, *([printable(cell) or "-" for cell in row] for row in rows)]
    widths = [min(max(len(line[column]) for line in cells), 64) + 2 for column in range(len(headers) - 1)]
    lines = []
    for *leading, last in cells:
        padded = [f"{cell}  ".ljust(width) for cell, width in zip(leading, widths, strict=True)]
        line = "".join(click.style(text, fg=c) if (c := PHASE_COLOURS.get(text.strip())) else text for text in padded)
        if sum(map(len, padded)) + len(last) <= room:
            lines.append(line + last)
        else:
            below = textwrap.wrap(last, room, initial_indent="    ", subsequent_indent="    ")
            lines += [line.rstrip(), *(below if lines and last != "-" else [])]
    return "\n".join([click.style(lines[0], bold=True), *lines[1:]])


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
