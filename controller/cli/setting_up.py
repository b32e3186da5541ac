"""`link`, `publish`, `uninstall`, `doctor` and `schema`."""

import json
import sys
from typing import TYPE_CHECKING

import click

from controller.cli import output
from controller.cli.carrying_out import changing_requests, see_through
from controller.cli.common import Failure, failing, get_report, print_json, with_options
from observers.config_error import ConfigError
from observers.engine import Engine
from observers.options import Options

if TYPE_CHECKING:
    from controller.link import Rewrite

_yes = click.option("--yes", "-y", is_flag=True, help="Do not ask.")
_UPGRADES = "The gateway's upgrades do not migrate a config that has includes: if one renames a key, edit it yourself."


def _show_diff(rewrite: "Rewrite", as_json: bool) -> None:
    for line in rewrite.diff:
        output.say(line, {"@": "cyan", "+": "green", "-": "red"}[line[0]], err=as_json)


@click.command()
@_yes
@with_options
def link(options: Options, as_json: bool, yes: bool) -> None:
    """Move the gateway's sandbox settings to config.yml, and have the gateway include them from there.

    It also hands pruning over to clawherd. Run it again after adding an agent.

    \b
    Examples:
      clawherd link
      clawherd link --yes --state-dir /srv/openclaw
    """
    from controller.inquiry import read_inputs
    from controller.link import plan_link
    from controller.publish import publish

    inputs = read_inputs(options, Engine(), preview=True)
    rewrite, backups = plan_link(inputs, options.config), []
    if rewrite.edited:
        _show_diff(rewrite, as_json)
        output.confirm("Make these changes?", yes=yes)
        backups = rewrite.apply()
    else:
        publish(inputs.loaded)
    if as_json:
        print_json({"changed": list(rewrite.edited), "backups": backups, "note": _UPGRADES})
        return
    for backup in backups:
        output.say(f"Backed up to {backup}")
    yaml_file = inputs.loaded.yaml_file or f"{inputs.disk.state_dir}/config.yml"
    output.say(
        f"{'Linked' if backups else 'Already linked'}. Edit {yaml_file}, and keep `clawherd run` running: "
        "it now does the pruning too.",
        "green",
    )
    output.say(_UPGRADES)


@click.command()
@with_options
def publish(options: Options, as_json: bool) -> None:
    """Validate the YAML, and write the files that the gateway includes. Needs no engine.

    \b
    Examples:
      clawherd publish
      clawherd publish --config /etc/clawherd/config.yml
    """
    from controller.inquiry import read_inputs
    from controller.publish import publish

    loaded = read_inputs(options, Engine(read_seconds=2)).loaded
    if not loaded.links:
        raise ConfigError(loaded.file, None, "is valid, but no gateway config includes it; run `clawherd link` first")
    changed = publish(loaded)
    if as_json:
        print_json({"changed": changed})
    else:
        output.say(f"Published {loaded.file}: {len(changed)} of {len(loaded.sections)} files changed.")


@click.command()
@_yes
@with_options
def uninstall(options: Options, as_json: bool, yes: bool) -> None:
    """Leave a gateway that works alone.

    Undoes `link`, and removes the containers that clawherd built and the gateway never used, which it would never
    prune. No workspace is deleted.

    \b
    Examples:
      clawherd uninstall
    """
    from controller.inquiry import read_inputs
    from controller.link import plan_unlink, retire_yaml

    inputs = read_inputs(options, Engine())
    rewrite = plan_unlink(inputs) if inputs.loaded.links else None
    report = get_report(options)
    if problem := failing(report, "EngineUp"):
        raise Failure(problem)
    ours = {row["name"] for row in report["sandboxes"] if row["phase"] != "Foreign"}
    unused = {row["name"] for row in report["sandboxes"] if row["builtBy"] == "clawherd" and not row["adopted"]}
    if rewrite:
        _show_diff(rewrite, as_json)
    output.confirm(
        f"{'Make these changes, and remove' if rewrite else 'Remove'} {len(unused)} unused containers?", yes=yes
    )

    with changing_requests(options) as requests:
        requests.uninstalling, requests.suspend_all, requests.suspended, requests.rebuild = True, False, [], {}
    left, delegated = see_through(
        options,
        ours,
        lambda row: row["phase"] not in ("Stale", "Failed") and not row["action"] and not row["draining"],
        20,
    )
    if not delegated:
        with changing_requests(options) as requests:
            requests.uninstalling = False
    notes = [f"Removed {len(unused - {row['name'] for row in left})} unused containers."]
    if rewrite:
        notes += [f"Backed up to {backup}" for backup in rewrite.apply()]
        notes.append(
            f"The gateway has its settings and its pruning back. The YAML is kept as {retire_yaml(inputs.loaded)}"
        )
    notes += ["The running controller now only observes; stop it."] * delegated
    if as_json:
        print_json({"unlinked": rewrite is not None, "left": [row["name"] for row in left], "notes": notes})
    else:
        for note in notes:
            output.say(note)
    if left:
        raise Failure(f"{left[0]['name']} is still there ({left[0]['message']}); run this again later")


@click.command()
@with_options
def doctor(options: Options, as_json: bool) -> None:
    """Check the engine, images, paths, ownership, release and link. Each failure comes with its fix.

    \b
    Examples:
      clawherd doctor
      clawherd doctor --state-dir /srv/openclaw
    """
    from controller.doctor import Check, checks
    from controller.world import World

    try:
        results, code = list(checks(World(options, Engine()))), 1
    except ConfigError as error:
        results, code = [Check("ConfigValid", "failure", str(error))], 2
    if as_json:
        print_json({"checks": [check._asdict() for check in results]})
    for check in results if not as_json else []:
        sign, colour = {"ok": ("ok  ", None), "warning": ("warn", "yellow"), "failure": ("FAIL", "red")}[check.level]
        output.say(f"{sign} {check.name:<15} {check.message}", colour)
    if any(check.level == "failure" for check in results):
        sys.exit(code)


@click.command()
@click.option("--json", is_flag=True, hidden=True, expose_value=False)
def schema() -> None:
    """Print the JSON Schema of the YAML, for editors.

    \b
    Examples:
      clawherd schema > ~/.openclaw/config.schema.json
      Then start config.yml with: # yaml-language-server: $schema=config.schema.json
    """
    from desired_state.validation import json_schema

    click.echo(json.dumps(json_schema(), indent=2))


COMMANDS = [link, publish, uninstall, doctor, schema]
