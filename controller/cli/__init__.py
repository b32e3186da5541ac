"""The command line. Commands import what they need when they run, since start-up is most of a short command's time."""

import atexit
import gc
import sys
from typing import Any

import click

from controller import __version__
from controller.cli import collecting, explaining, planning, recreating, running, setting_up, status, suspending
from controller.cli.common import Failure
from controller.masking import printable
from desired_state.errors import Refusal
from observers.config_error import ConfigError
from observers.engine import EngineDown, EngineRefused
from observers.facts import Unreadable


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """An expected failure is one sentence, never a traceback."""
        try:
            return super().invoke(ctx)
        except ConfigError as error:
            message, code = str(error), 2
        except (Failure, Refusal, Unreadable, EngineDown, EngineRefused) as error:
            message, code = str(error), 1
        except BrokenPipeError:
            raise
        except OSError as error:
            message, code = f"{error.filename or 'cannot write'}: {error.strerror}", 1
        click.echo(f"{click.style('error:', fg='red', bold=True)} {printable(message)}", err=True)
        sys.exit(code)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="clawherd")
def main() -> None:
    """Keeps the sandbox containers of an OpenClaw gateway in line with its config.

    \b
    Examples:
      clawherd doctor          check the set-up
      clawherd plan            see what would change
      clawherd run             converge, and keep converging
      clawherd status --watch  see what really runs

    For completion in bash, run eval "$(_CLAWHERD_COMPLETE=bash_source clawherd)". zsh_source and fish_source do the
    same for those shells.
    """
    gc.set_threshold(20_000)  # imports and large fleets make many objects and little garbage
    atexit.register(gc.freeze)  # and collecting them on the way out takes a tenth of a short command's time


for _module in (collecting, explaining, planning, recreating, running, setting_up, status, suspending):
    for _command in _module.COMMANDS:
        main.add_command(_command)
