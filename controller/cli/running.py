"""`run`."""

import sys

import click

from controller.cli.common import ADDRESS, with_options
from observers.options import Options


@click.command()
@click.option("--once", is_flag=True, help="Converge, then exit: 0, or 1 if a sandbox failed.")
@click.option("--dry-run", is_flag=True, help="Log what would be done, and change nothing.")
@click.option(
    "--listen",
    type=ADDRESS,
    default="127.0.0.1:9477",
    show_default=True,
    envvar="CLAWHERD_LISTEN",
    show_envvar=True,
    help="For /metrics, /healthz and /readyz.",
)
@with_options
def run(options: Options, as_json: bool, once: bool, dry_run: bool, listen: tuple[str, int]) -> None:
    """Run the controller.

    \b
    Examples:
      clawherd run
      clawherd run --once --dry-run
      clawherd run --listen 0.0.0.0:9477 --json
    """
    from controller import logs
    from controller.decision import Phase
    from controller.service import serve

    logs.configure(as_json=as_json)
    controller = serve(options, once=once, dry_run=dry_run, listen=None if once else listen)
    failed = any(entry.phase is Phase.FAILED for entry in controller.board.entries.values())
    if once and (failed or controller.world.blind(None) or controller.world.inputs.publish_error):
        sys.exit(1)


COMMANDS = [run]
