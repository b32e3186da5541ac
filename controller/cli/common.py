"""The options that every command shares, and the report that most of them show."""

import functools
import json
import os
import re
from collections.abc import Callable
from typing import Any

import click

from controller import status_socket
from controller.files import FOLDER
from desired_state import paths
from desired_state.gateway import EngineMount, Owner
from desired_state.releases import RELEASES, VERSION
from observers.gateway import native_gateway
from observers.options import Options

Report = dict[str, Any]
Row = dict[str, Any]


class Failure(Exception):
    """Ends a command with exit code 1."""


class _Pattern(click.ParamType[Any]):
    envvar_list_splitter = ","

    def __init__(self, name: str, pattern: str, build: Callable[..., Any]) -> None:
        self.name = name
        self._pattern = pattern
        self._build = build

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        found = re.fullmatch(self._pattern, value, re.DOTALL)
        return self._build(*found.groups()) if found else self.fail(f"must be {self.name}", param, ctx)


def _address(host: str, port: str) -> tuple[str, int]:
    if int(port) > 65535:
        raise click.BadParameter("a port is at most 65535")
    return host.strip("[]") or "0.0.0.0", int(port)


ADDRESS = _Pattern("HOST:PORT", r"(.*):([0-9]{1,5})", _address)
_RELEASE = _Pattern("YEAR.MONTH.N", f"({VERSION.pattern})", lambda version, *_: version)
_USER = _Pattern("UID:GID", r"([0-9]{1,9}):([0-9]{1,9})", lambda uid, gid: Owner(int(uid), int(gid)))
_VARIABLE = _Pattern("NAME=VALUE", r"([^=]+)=(.*)", lambda name, value: (name, value))
_MOUNT = _Pattern(
    "HOST:GATEWAY[:ro]",
    r"(/[^:]*):(/[^:]*)(?::(r[ow]))?",
    lambda source, target, mode: EngineMount(paths.normalise(source), paths.normalise(target), mode != "ro"),
)


def _option(flag: str, meaning: str, name: str | None = None, **details: Any) -> Any:
    variable = "CLAWHERD_" + flag.removeprefix("--").upper().replace("-", "_")
    return click.option(flag, *([name] if name else []), envvar=variable, show_envvar=True, help=meaning, **details)


_SHARED = [
    _option(
        "--state-dir",
        "The gateway's state folder, by default found as the gateway finds it.",
        type=click.Path(file_okay=False),
    ),
    _option(
        "--config",
        "YAML or JSON5. By default config.yml in the state folder, else the gateway's own.",
        type=click.Path(dir_okay=False),
    ),
    _option(
        "--release",
        "The gateway's release, by default detected.",
        type=_RELEASE,
        shell_complete=lambda _, __, typed: [v for v in RELEASES if v.startswith(typed)],
    ),
    _option("--json", "Print JSON alone.", "as_json", is_flag=True),
    _option("--profile", "The gateway's --profile.", metavar="NAME"),
    _option("--gateway-container", "The gateway's container, or none. By default detected.", metavar="NAME"),
    _option("--gateway-state-dir", "The state folder as the gateway sees it.", metavar="DIR"),
    _option(
        "--gateway-mount",
        "A mount of the gateway's container, if the engine cannot show it.",
        "gateway_mounts",
        type=_MOUNT,
        multiple=True,
    ),
    _option("--gateway-env", "A variable of the gateway's, such as HOME or LANG.", type=_VARIABLE, multiple=True),
    _option("--gateway-user", "By default the owner of the gateway's files.", type=_USER),
]


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command `options` and `as_json`."""

    @functools.wraps(command)
    def gathered(**arguments: Any) -> None:
        options = Options(**{name: arguments.pop(name) for name in Options._fields})
        command(options=options._replace(config=options.config and os.path.abspath(options.config)), **arguments)

    for option in reversed(_SHARED):
        gathered = option(gathered)
    return gathered


def print_json(value: Any) -> None:
    click.echo(json.dumps(value))


def ask_controller(options: Options, **question: Any) -> Report | None:
    folder = os.path.join(native_gateway(options).state_dir, FOLDER)
    answer: Report | None = status_socket.ask(
        folder, {"config": options.config, "release": options.release, **question}
    )
    return answer


def get_report(options: Options, *, stats: bool = False, preview: bool = False) -> Report:
    """The running controller's view if there is one, and otherwise a fresh one."""
    if answer := ask_controller(options, stats=stats):
        return answer
    from controller.report import survey
    from controller.world import World
    from observers.engine import Engine

    return survey(World(options, Engine(), preview=preview), stats=stats)


def failing(report: Report, *kinds: str) -> str | None:
    """The message of the first of these conditions that is false."""
    return next((c["message"] for c in report["conditions"] if c["type"] in kinds and not c["status"]), None)


def named(report: Report, names: tuple[str, ...]) -> list[Row]:
    """Names are long and opaque, so any part of one will do, if only one has it."""
    rows = []
    for name in names:
        matches = [row for row in report["sandboxes"] if row["name"] == name]
        matches = matches or [row for row in report["sandboxes"] if name in row["name"] and row["kind"] != "browser"]
        if len(matches) != 1:
            problem = f"{len(matches)} sandboxes match" if matches else "no sandbox matches"
            raise click.UsageError(f"{problem} {name!r}; `clawherd status` lists them")
        rows += matches
    return rows


def _complete_names(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    """From the running controller only: anything else is too slow for a key press."""
    report = ask_controller(Options(state_dir=context.params.get("state_dir")))
    return [row["name"] for row in report["sandboxes"] if row["name"].startswith(typed)] if report else []


names_argument = click.argument("names", nargs=-1, metavar="[NAME]...", shell_complete=_complete_names)
