"""`status` and `plan`: two views of the planner's report."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator

import click

from controller.cli import output
from controller.cli.common import Failure, Report, Row, failing, get_report, print_json, with_options
from controller.decision import Phase
from controller.masking import printable
from observers.config_error import ConfigError
from observers.options import Options

_SIGNS = {
    "create": ("+", "green"),
    "start": (">", "green"),
    "restore": (">", "green"),
    "replace": ("~", "yellow"),
    "delete": ("-", "red"),
    "remove": ("-", "red"),
    "discard": ("-", "red"),
    "fail": ("!", "red"),
}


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
                live.update(Group(output.fitted_table(*_table(report, stats)), *notes), refresh=True)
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
        output.print_table(*_table(report, stats))
    for text, colour in _footer(report):
        output.say(text, colour)


def _table(report: Report, stats: bool) -> tuple[list[str], list[list[str]]]:
    headers = ["NAME", "PHASE", "AGENT", "SESSIONS", "WANTED", "ACTUAL", "USED", *["CPU", "MEMORY"] * stats, "DETAIL"]
    rows = []
    for row in sorted(
        report["sandboxes"], key=lambda row: (row["kind"] != "sandbox", row["agent"] or "", row["sessions"][:1])
    ):
        actual = (row["observedHash"] or "?")[:7] if row["state"] == "running" else row["state"] or ""
        usage = [f"{row['cpuPercent']}%", output.size(row["memoryBytes"])] if "cpuPercent" in row else ["", ""] * stats
        cells = [row["phase"], row["agent"] or "", _sessions(row), (row["configHash"] or "")[:7], actual]
        rows.append([output.short_name(row["name"]), *cells, output.ago(row["lastUsedAt"]), *usage, _detail(row)])
    return headers, rows


def _sessions(row: Row) -> str:
    return _first_of(row["sessions"]).removeprefix(f"agent:{row['agent']}:" if sys.stdout.isatty() else "")


def _first_of(items: list[str]) -> str:
    return f"{items[0]} +{len(items) - 1}" if len(items) > 1 else "".join(items)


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
        parts[-1] += _until(row)
    if leftovers := row["leftoverProcesses"]:
        parts.append(f"{leftovers['count']} left running, the oldest for {output.duration(leftovers['oldestSeconds'])}")
    return "; ".join(parts)


def _until(row: Row) -> str:
    until = row["waitingUntil"]
    return f" until {time.strftime('%H:%M:%S', time.localtime(until))}" if until else ""


def _problems(report: Report) -> list[tuple[str, str | None]]:
    warnings: dict[str, list[str]] = {}
    for row in report["sandboxes"]:
        for warning in row["warnings"]:
            warnings.setdefault(warning, []).append(output.short_name(row["name"]))
    lines: list[tuple[str, str | None]] = [
        (f"warning: {text} ({_first_of(names)})", "yellow") for text, names in warnings.items()
    ]
    return lines + [(f"{c['type']} is false: {c['message']}", "red") for c in report["conditions"] if not c["status"]]


def _footer(report: Report) -> list[tuple[str, str | None]]:
    counts = Counter(row["phase"] if row["kind"] == "sandbox" else row["kind"] for row in report["sandboxes"])
    summary = (
        ", ".join(f"{counts[key]} {key}" for key in [*Phase, "browser", "remote"] if counts[key]) or "No sandboxes"
    )
    running = "the controller is running" if report["controller"] else "no controller is running"
    return [
        *[("", None)] * bool(counts),
        *_problems(report),
        (f"{summary}. Gateway release {report['release']}; {running}.", None),
    ]


@click.command()
@click.argument("file", required=False, type=click.Path(exists=True, dir_okay=False, resolve_path=True))
@click.option("--exit-code", is_flag=True, help="Exit with 1 if anything would change, now or once it has cooled.")
@with_options
def plan(options: Options, as_json: bool, file: str | None, exit_code: bool) -> None:
    """Show what `run` would do, and why. Changes nothing.

    With FILE, previews YAML that is not live yet.

    \b
    Examples:
      clawherd plan
      clawherd plan draft.yml
      clawherd plan --exit-code || echo "not converged"
    """
    options = options._replace(config=file or options.config)
    report = get_report(options, preview=options.config is not None)
    if problem := failing(report, "ConfigValid"):
        raise ConfigError(problem.partition(": ")[0], None, problem.partition(": ")[2])
    if problem := failing(report, "EngineUp"):
        raise Failure(problem)
    steps = [row | {"action": verb} for row in report["sandboxes"] if (verb := _intent(row))]
    if as_json:
        print_json(report | {"actions": steps})
    else:
        _print_plan(report, steps)
    if exit_code and (steps or failing(report, "StoresReadable", "GatewayKnown", "HashVerified")):
        sys.exit(1)


def _intent(row: Row) -> str | None:
    """What will be done, now or after a wait."""
    if row["phase"] == Phase.FAILED or row["action"]:
        return "fail" if row["phase"] == Phase.FAILED else str(row["action"])
    if row["phase"] in (Phase.PENDING, Phase.REBUILD_PENDING) and row["waitingFor"]:
        return "create" if not row["containerId"] else "delete" if row["kind"] == "browser" else "replace"
    return "delete" if row["phase"] == Phase.STALE else None


def _print_plan(report: Report, steps: list[Row]) -> None:
    for row in steps:
        sign, colour = _SIGNS[row["action"]]
        sessions = f" ({_first_of(row['sessions'])})" if row["sessions"] else ""
        output.say(f"{sign} {row['action']} {row['name']}{sessions}", colour)
        output.say(f"    {row['reason']}: {row['message']}{_until(row)}")
        for change in row["changes"]:
            output.say(f"    {change['text']}")
    if steps:
        output.say()
    for text, colour_or_none in _problems(report):
        output.say(text, colour_or_none)
    counts = Counter(row["action"] for row in steps)
    summary = ", ".join(f"{count} {'failing' if verb == 'fail' else f'to {verb}'}" for verb, count in counts.items())
    unchanged = len(report["sandboxes"]) - len(steps)
    output.say(f"Plan: {summary}; {unchanged} unchanged." if steps else f"Nothing to do; {unchanged} unchanged.")


COMMANDS = [status, plan]
