"""`plan`."""

import sys
from collections import Counter

import click

from controller.cli import output, phrases
from controller.cli.common import Failure, Report, Row, failing, get_report, print_json, with_options
from controller.decision import Phase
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
        sessions = f" ({phrases.first_of(row['sessions'])})" if row["sessions"] else ""
        output.say(f"{sign} {row['action']} {row['name']}{sessions}", colour)
        output.say(f"    {row['reason']}: {row['message']}{phrases.until(row)}")
        for change in row["changes"]:
            output.say(f"    {change['text']}")
    if steps:
        output.say()
    for text, colour_or_none in phrases.problems(report):
        output.say(text, colour_or_none)
    counts = Counter(row["action"] for row in steps)
    summary = ", ".join(f"{count} {'failing' if verb == 'fail' else f'to {verb}'}" for verb, count in counts.items())
    unchanged = sum(row["reason"] != "NotOurs" for row in report["sandboxes"]) - len(steps)
    output.say(f"Plan: {summary}; {unchanged} unchanged." if steps else f"Nothing to do; {unchanged} unchanged.")


COMMANDS = [plan]
