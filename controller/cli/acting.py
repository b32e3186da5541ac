"""`recreate`, `suspend`, `resume` and `gc`."""

import os
import shlex
import shutil
import sys
import time

import click

from controller.cli import output
from controller.cli.carrying_out import changing_requests, see_through
from controller.cli.common import Failure, Row, complete_names, failing, get_report, named, print_json, with_options
from desired_state.backends import backend_named
from observers.engine import Engine
from observers.options import Options

_names = click.argument("names", nargs=-1, metavar="[NAME]...", shell_complete=complete_names)


@click.command()
@_names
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


@click.command()
@_names
@with_options
def suspend(options: Options, as_json: bool, names: tuple[str, ...]) -> None:
    """Keep clawherd's hands off these sandboxes, or all. It goes on reporting, and the gateway goes on as ever.

    \b
    Examples:
      clawherd suspend
      clawherd suspend 2d96d673
    """
    chosen = [row["name"] for row in named(get_report(options), names)] if names else []
    with changing_requests(options) as requests:
        requests.suspend_all |= not names
        requests.suspended = sorted({*requests.suspended, *chosen})
    _say_suspended(requests.suspend_all, requests.suspended, as_json)


@click.command()
@_names
@with_options
def resume(options: Options, as_json: bool, names: tuple[str, ...]) -> None:
    """Undo `suspend`, for these sandboxes or for all.

    \b
    Examples:
      clawherd resume
      clawherd resume 2d96d673
    """
    with changing_requests(options) as requests:
        if names and requests.suspend_all:
            raise click.UsageError("everything is suspended; run `clawherd resume` with no name")
        held = {"sandboxes": [{"name": name, "kind": "sandbox"} for name in requests.suspended]}
        chosen = [row["name"] for row in named(held, names)] if names else requests.suspended
        requests.suspended = [name for name in requests.suspended if name not in chosen]
        requests.suspend_all = requests.uninstalling = False
    _say_suspended(False, requests.suspended, as_json)


def _say_suspended(everything: bool, names: list[str], as_json: bool) -> None:
    if as_json:
        print_json({"all": everything, "suspended": names})
    else:
        output.say(f"Suspended: {'everything' if everything else ', '.join(names) or 'nothing'}.")


@click.command()
@click.argument("folders", nargs=-1, metavar="[FOLDER]...")
@click.option("--all", "everything", is_flag=True, help="Delete every folder listed.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before deleting those picked.")
@with_options
def gc(options: Options, as_json: bool, folders: tuple[str, ...], everything: bool, yes: bool) -> None:
    """List sandbox folders that have no container, and delete those that you pick.

    A session that comes back would find its files there. An agent's own workspace is never listed.

    \b
    Examples:
      clawherd gc
      clawherd gc workspace-2d96d673e5375bf77384515cb3b54299
      clawherd gc --all --yes
    """
    from controller.reclaimable import measure, unused_folders
    from controller.world import World

    world = World(options, Engine())
    if blind := world.blind(None):
        raise Failure(blind.message)
    with output.progress() as show:
        show("measuring folders")
        listed = [measure(folder) for folder in unused_folders(world)]
    picked = list(listed) if everything else []
    for name in folders:
        matches = [f for f in listed if os.path.abspath(name) == f.path or name == os.path.basename(f.path)]
        if not matches:
            raise click.UsageError(f"{name!r} is not one of the folders that `clawherd gc` lists")
        picked += [match for match in matches if match not in picked]
    shown = picked or listed
    if not as_json:
        if shown:
            click.echo(
                output.table(
                    ["FOLDER", "SIZE", "USED"], [[f.path, output.size(f.size), output.ago(f.last_used)] for f in shown]
                )
            )
        hint = "" if picked or not listed else " Name those to delete, or give --all."
        output.say(f"{output.size(sum(f.size for f in shown))} in {len(shown)} folders with no container.{hint}")

    deleted = []
    if picked:
        output.confirm(f"Delete these {len(picked)} folders for good?", yes=yes)
        world.observe_engine()
        world.observe_files(None)
        still_unused = set(unused_folders(world))
        # All go out of the gateway's sight first, as deleting can take long enough for a session to return.
        deleted = [folder.path for folder in picked if folder.path in still_unused]
        aside = {path: os.path.join(os.path.dirname(path), f"deleting-{os.urandom(4).hex()}") for path in deleted}
        for path, hidden in aside.items():
            os.rename(path, hidden)
        for hidden in aside.values():
            shutil.rmtree(hidden)
    if as_json:
        print_json(
            {
                "folders": [
                    {"path": f.path, "bytes": f.size, "lastUsedAt": f.last_used, "deleted": f.path in deleted}
                    for f in listed
                ]
            }
        )
    elif picked:
        output.say(
            f"Deleted {len(deleted)}."
            + f" {len(picked) - len(deleted)} came back into use, and stay." * (len(deleted) < len(picked))
        )


COMMANDS = [recreate, suspend, resume, gc]
