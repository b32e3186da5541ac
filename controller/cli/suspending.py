"""`suspend` and `resume`."""

import click

from controller.cli import output
from controller.cli.carrying_out import changing_requests
from controller.cli.common import get_report, named, names_argument, print_json, with_options
from observers.options import Options


@click.command()
@names_argument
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
@names_argument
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


COMMANDS = [suspend, resume]
