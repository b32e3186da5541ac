"""`status`."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator

import click

from controller.cli import output, phrases
from controller.cli.common import Failure, Report, Row, failing, get_report, print_json, with_options
from controller.decision import Phase
from controller.masking import printable
from observers.config_error import ConfigError
from observers.options import Options


@click.command()
@click.option("--watch", "-w", is_flag=True, help="Keep showing it as it changes.")
@click.option("--stats", is_flag=True, help="Add CPU, memory and leftover processes. Takes a few seconds.")
@click.option("--agent", "agents", multiple=True, metavar="ID", help="Only this agent's sandboxes.")
@click.option(
    "--phase",
    "phases",
    multiple=True,
    type=click.Choice([p.value for p in Phase], case_sensitive=False),
    metavar="PHASE",
    help=f"Only those in this phase: {', '.join(Phase)}.",
)
@with_options
def status(
    options: Options, as_json: bool, watch: bool, stats: bool, agents: tuple[str, ...], phases: tuple[str, ...]
) -> None:
    """Show what should run beside what does.

    \b
    Examples:
      clawherd status --watch
      clawherd status --agent work --phase RebuildPending
      clawherd status --json | jq '.sandboxes[].name'
    """

    def fetch() -> Report:
        report = get_report(options, stats=stats)
        rows = [row for row in report["sandboxes"] if not agents or row["agent"] in map(str.lower, agents)]
        return report | {"sandboxes": [row for row in rows if not phases or row["phase"] in phases]}

    with output.progress(wanted=stats) as show:
        show("asking the engine for statistics")
        report = fetch()
    if watch:
        (_watch_live if sys.stdout.isatty() and not as_json else _watch_plain)(_reports(report, fetch), stats, as_json)
    _print_status(report, stats, as_json)
    if not report["controller"] and (problem := failing(report, "EngineUp")):
        raise Failure(problem)


def _reports(first: Report, fetch: Callable[[], Report]) -> Iterator[Report]:
    report, took = first, 0.0
    while True:
        yield report
        time.sleep(max(0.5, 3 * took))
        started = time.monotonic()
        try:
            report = fetch()
        except ConfigError as error:
            report = report | {"conditions": [{"type": "ConfigValid", "status": False, "message": str(error)}]}
        took = time.monotonic() - started


def _watch_live(reports: Iterator[Report], stats: bool, as_json: bool) -> None:
    from rich.console import Group
    from rich.live import Live
    from rich.text import Text

    with Live(auto_refresh=False) as live:
        try:
            for report in reports:
                notes = [Text(printable(text), style=colour or "") for text, colour in _footer(report)]
                live.update(Group(Text.from_ansi(output.table(*_table(report, stats))), *notes), refresh=True)
        except KeyboardInterrupt:
            sys.exit(0)


def _watch_plain(reports: Iterator[Report], stats: bool, as_json: bool) -> None:
    shown = None
    try:
        for report in reports:
            gist = (
                report["conditions"],
                [[row[key] for key in ("name", "phase", "message", "containerId")] for row in report["sandboxes"]],
            )
            if gist != shown or stats:
                shown = gist
                _print_status(report, stats, as_json)
    except KeyboardInterrupt:
        sys.exit(0)


def _print_status(report: Report, stats: bool, as_json: bool) -> None:
    if as_json:
        print_json(report)
        return
    if report["sandboxes"]:
        click.echo(output.table(*_table(report, stats)))
    for text, colour in _footer(report):
        output.say(text, colour)


def _table(report: Report, stats: bool) -> tuple[list[str], list[list[str]]]:
    headers = ["NAME", "PHASE", "AGENT", "SESSIONS", "WANTED", "ACTUAL", "USED", *["CPU", "MEMORY"] * stats, "DETAIL"]
    rows = []
    for row in sorted(_shown(report), key=lambda r: (r["kind"] != "sandbox", r["agent"] or "", r["sessions"][:1])):
        actual = (row["observedHash"] or "?")[:7] if row["state"] == "running" else row["state"] or ""
        usage = [f"{row['cpuPercent']}%", output.size(row["memoryBytes"])] if "cpuPercent" in row else ["", ""] * stats
        cells = [row["phase"], row["agent"] or "", _sessions(row), (row["configHash"] or "")[:7], actual]
        rows.append([output.short_name(row["name"]), *cells, output.ago(row["lastUsedAt"]), *usage, _detail(row)])
    return headers, rows


def _shown(report: Report) -> list[Row]:
    """Another gateway's containers would crowd out this one's."""
    rows: list[Row] = report["sandboxes"]
    return rows if all(row["phase"] == Phase.FOREIGN for row in rows) else [r for r in rows if r["reason"] != "NotOurs"]


def _sessions(row: Row) -> str:
    return phrases.first_of(row["sessions"]).removeprefix(f"agent:{row['agent']}:" if sys.stdout.isatty() else "")


def _detail(row: Row) -> str:
    parts = [] if row["kind"] == "sandbox" else [row["backend"] if row["kind"] == "remote" else "browser"]
    if row["changes"]:
        parts += [
            ", ".join(change["text"] for change in row["changes"]),
            *[f"waiting for {row['waitingFor']}"] * bool(row["waitingFor"]),
        ]
    elif row["reason"] != "UpToDate" or row["waitingFor"]:
        parts.append(row["message"])
    if row["waitingUntil"]:
        parts[-1] += phrases.until(row)
    if leftovers := row["leftoverProcesses"]:
        parts.append(f"{leftovers['count']} left running, the oldest for {output.duration(leftovers['oldestSeconds'])}")
    return "; ".join(parts)


def _footer(report: Report) -> list[tuple[str, str | None]]:
    counts = Counter(row["phase"] if row["kind"] == "sandbox" else row["kind"] for row in report["sandboxes"])
    summary = (
        ", ".join(f"{counts[key]} {key}" for key in [*Phase, "browser", "remote"] if counts[key]) or "No sandboxes"
    )
    summary += " (--phase Foreign lists those)" * (len(_shown(report)) < len(report["sandboxes"]))
    running = "the controller is running" if report["controller"] else "no controller is running"
    return [
        *[("", None)] * bool(counts),
        *phrases.problems(report),
        (f"{summary}.", None),
        (f"Gateway release {report['release']}; {running}.", None),
    ]


COMMANDS = [status]
