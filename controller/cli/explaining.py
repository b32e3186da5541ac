"""`explain` and `where`: it said it finished, so where did it run, on which files, and where is the output?"""

from collections.abc import Callable
from typing import Any

import click

from controller.cli import output
from controller.cli.common import ask_controller, print_json, with_options
from observers.engine import Engine
from observers.options import Options

_ENGINE_SECONDS = 2  # neither command needs the engine, so neither waits long for it
_HOSTS = {"sandbox": "in the sandbox", "gateway": "on the gateway's host", "node": "on a node"}


def _session_options(command: Callable[..., None]) -> Callable[..., None]:
    for flag, metavar, meaning in (
        ("--to", "PEER", "A peer, as `openclaw agent --to` takes it."),
        ("--session-id", "ID", "A session id, as `openclaw agent --session-id` takes it."),
        ("--agent", "ID", "The agent, where the key names none. Alone, its main session."),
        ("--session", "KEY", "A session key, such as agent:main:main."),
    ):
        command = click.option(flag, metavar=metavar, help=meaning)(command)
    return command


def _inquire(options: Options, which: dict[str, str | None], **details: Any) -> dict[str, Any]:
    which = {name: value if value and value.strip() else None for name, value in which.items()}
    if not any(which.values()):
        raise click.UsageError("name a session with --session, --session-id, --to or --agent")
    if answer := ask_controller(options, **which, **details):
        return answer
    from controller.answers import about_session
    from controller.inquiry import read_inputs

    engine = Engine(read_seconds=_ENGINE_SECONDS)
    return about_session(read_inputs(options, engine), engine, which | details)


@click.command()
@_session_options
@click.option(
    "--host", type=click.Choice(["auto", "sandbox", "gateway", "node"]), help="As if the exec call asked for this host."
)
@click.option("--elevated", is_flag=True, default=None, help="As if an allowed sender asked for elevation.")
@with_options
def explain(options: Options, as_json: bool, host: str | None, elevated: bool | None, **which: str | None) -> None:
    """Say whether a session is sandboxed, why, and where its commands run. Needs no engine.

    \b
    Examples:
      clawherd explain --session agent:main:main
      clawherd explain --to +15555550123 --elevated
    """
    answer = _inquire(options, which, host=host, elevated=elevated)
    if as_json:
        print_json(answer)
        return
    mounts = [
        f"{m['target']} ← {m['source']} ({'read-only' if m['readOnly'] else 'writable'})"
        for m in answer.get("mounts", [])
    ]
    used = f"{output.ago(answer['lastUsedAt'])}{', stale' * answer['stale']}" if "stale" in answer else None
    output.say_fields(
        [
            ("Session", answer["session"] + ("" if answer["stored"] else " (not in the store)")),
            ("Agent", f"{answer['agent']}, with its workspace in {answer['agentWorkspace']}"),
            ("Sandboxed", f"{'yes' if answer['sandboxed'] else 'no'}: {answer['rule']}"),
            ("Backend", answer.get("backend")),
            ("Scope", answer.get("scope") and f"{answer['scope']}, with workspace access {answer['workspaceAccess']}"),
            ("Name", answer.get("name")),
            ("Last used", used),
            ("Image", answer.get("image")),
            ("User", answer.get("user")),
            ("Hash", answer.get("configHash")),
            *(("" if number else "Mounts", mount) for number, mount in enumerate(mounts)),
            ("Browser", answer.get("browser", {}).get("name")),
            ("Commands", f"{_target(answer['exec'])} (tools.exec.host is {answer['exec']['configured']})"),
            ("Elevated", _target(answer["exec"]["elevated"])),
            *(("Note", warning) for warning in answer["warnings"]),
        ]
    )


def _target(target: dict[str, Any]) -> str:
    return _HOSTS[target["host"]] if "host" in target else f"refused: {target['why']}"


@click.command()
@click.argument("path")
@_session_options
@with_options
def where(options: Options, as_json: bool, path: str, **which: str | None) -> None:
    """Follow a path in a session's sandbox to the host. The real container counts where there is one.

    \b
    Examples:
      clawherd where --session agent:main:main report.md
      clawherd where --session agent:main:main /tmp/out.csv
    """
    answer = _inquire(options, which, path=path)
    if as_json:
        print_json(answer)
        return
    words = {True: "yes", False: "no", None: "unknown"}
    mount = answer.get("mount")
    basis = {
        "container": "as it runs" + ", which is not what the config now says" * answer.get("outdated", False),
        "config": "as configured; no container was found",
    }
    output.say_fields(
        [
            ("Path", answer["path"]),
            (
                "Sandbox",
                f"{answer['name']}, {basis[answer['basis']]}"
                if answer["sandboxed"]
                else "none: this session runs on the gateway's host",
            ),
            (
                "Mount",
                f"{mount['kind']} at {mount['target']}"
                if mount
                else "none: the container's own layer"
                if answer["sandboxed"]
                else None,
            ),
            ("On the host", (answer["hostPath"] or "nowhere") + " (does not exist)" * (answer["exists"] is False)),
            ("Writable", f"{words[answer['writable']]}, for the user {answer['user']}: {answer['why']}"),
            ("Survives a rebuild", words[answer["survivesRebuild"]] if answer["sandboxed"] else None),
        ]
    )


COMMANDS = [explain, where]
