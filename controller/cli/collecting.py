"""`gc`."""

import os

import click

from controller.cli import output
from controller.cli.common import Failure, print_json, with_options
from observers.engine import Engine
from observers.options import Options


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
    from controller.reclaimable import delete, measure, unused_folders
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
        deleted = delete(world, [folder.path for folder in picked])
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


COMMANDS = [gc]
