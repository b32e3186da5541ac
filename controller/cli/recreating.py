"""`recreate`."""

import shlex
import sys
import time

import click

from controller.cli import output
from controller.cli.carrying_out import changing_requests, see_through
from controller.cli.common import Failure, Row, failing, get_report, named, names_argument, print_json, with_options
from desired_state.backends import backend_named
from observers.options import Options


@click.command()
@names_argument
@click.option("--agent", metavar="ID", help="All of this agent's sandboxes.")
@click.option("--session", metavar="KEY", help="This session's sandbox.")
@click.option("--outdated", is_flag=True, help="Those that wait for a rebuild.")
@click.option("--all", "everything", is_flag=True, help="Every sandbox of this gateway.")
@click.option(
    "--timeout",
    type=click.FloatRange(0),
    default=20,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for a busy one. The request stands after that.",
)
@with_options
def recreate(
    options: Options,
    as_json: bool,
    names: tuple[str, ...],
    agent: str | None,
    session: str | None,
    outdated: bool,
    everything: bool,
    timeout: float,
) -> None:
    """Rebuild sandboxes without waiting for them to cool. A busy one is still waited for.

    Mounted files stay. What is in /tmp or in the container's own layer is lost.

    \b
    Examples:
      clawherd recreate --outdated
      clawherd recreate --agent work
      clawherd recreate 2d96d673
    """
    if not (names or agent or session or outdated or everything):
        raise click.UsageError("say which: NAME, --agent, --session, --outdated or --all")
    report = get_report(options)
    if problem := failing(report, "EngineUp"):
        raise Failure(problem)
    rows = named(report, names) if names else [row for row in report["sandboxes"] if row["phase"] != "Foreign"]
    rows = [
        row
        for row in rows
        if (not agent or row["agent"] == agent.lower()) and (not session or session in row["sessions"])
    ]
    rows = [
        row
        for row in rows
        if not outdated
        or (
            row["containerId"]
            and row["phase"] in ("RebuildPending", "Pending", "Failed")
            and row["reason"] != "Stopped"
        )
    ]
    if not rows and (agent or session) and not outdated:
        raise Failure("no sandbox matches; `clawherd status` lists them")

    old = {
        row["name"]: row["containerId"]
        for row in rows
        if row["kind"] != "remote" and (row["containerId"] or row["phase"] == "Failed")
    }
    left: list[Row] = []
    delegated = False
    if old:
        alive = {row["containerId"] for row in report["sandboxes"] if row["phase"] != "Foreign"} - {None}
        with changing_requests(options) as requests:
            requests.rebuild = {name: held for name, held in (requests.rebuild | old).items() if held in alive}
            requests.retry_at = time.time()

        def is_done(row: Row) -> bool:
            return row["containerId"] not in (old[row["name"]], None) and not row["draining"]

        left, delegated = see_through(options, set(old), is_done, timeout)
    unfinished = {row["name"]: row for row in left if row["containerId"] in (old[row["name"]], None)}
    results = [
        _result(row, unfinished.get(row["name"]), delegated)
        for row in rows
        if row["name"] in old or row["kind"] == "remote"
    ]
    if as_json:
        print_json({"sandboxes": results})
    else:
        for result in results:
            output.say(
                f"{result['name']}: {result['message']}",
                {"recreated": "green", "failed": "red"}.get(result["result"], "yellow"),
            )
        if not results:
            output.say("Nothing to recreate.")
    if any(result["result"] == "failed" for result in results):
        sys.exit(1)


def _result(row: Row, unfinished: Row | None, delegated: bool) -> dict[str, str]:
    if row["kind"] == "remote":
        command = shlex.join(["openclaw", "sandbox", "recreate", "--session", row["scopeKey"]])
        result, message = (
            "remote",
            f"not touched. The gateway does it with `{command}`, which deletes {backend_named(row['backend']).holds}",
        )
    elif unfinished is None:
        result, message = (
            "recreated",
            "recreated"
            if row["configHash"] and row["kind"] == "sandbox"
            else "removed; the gateway makes a new one when it is needed",
        )
    elif unfinished["waitingFor"] and unfinished["phase"] != "Failed":
        result = "requested" if delegated else "failed"
        message = f"{unfinished['message']}; " + (
            "the controller goes on with it" if delegated else "the next `clawherd run` goes on with it"
        )
    else:
        result, message = "failed", f"{unfinished['phase']}: {unfinished['message']}"
    return {"name": row["name"], "result": result, "message": message}


COMMANDS = [recreate]
