"""scripts/check-release: compares clawherd with one gateway release."""

import json
import os
import secrets
import sys
from collections import Counter

import click

from desired_state.releases import VERSION, release_for
from tests.lab import cases
from tests.lab.tools import Missing
from tests.oracle import config_keys, ours
from tests.oracle.compare import Difference, differences
from tests.oracle.gateway import NoAnswer, Oracle
from tests.oracle.generate import World

_MOST_SHOWN = 3  # for each field
_FILES = {"sandbox": "{}.jsonl", "lookup": "lookup-{}.jsonl", "exec": "exec-target-{}.jsonl"}


class Check:
    def __init__(self, oracle, version, record):
        self.oracle = oracle
        self.version = version
        self.record = record
        self.outcomes = Counter()
        self.fields = Counter()

    def compare(self, kind, case, name):
        """`name` is the id that the case gets if it is recorded."""
        if self.fields[f"no answer to {kind} cases"] >= _MOST_SHOWN:  # each costs a new process
            return
        if self.record == "all":
            case = _renamed(case, name)
        try:
            expect = self.oracle.ask(case)
        except NoAnswer as failure:
            self.report(f"no answer to {kind} cases", f"no answer from the gateway to {name}:\n{failure}")
            return
        found = differences(expect, ours.answer(case))
        self.outcomes[kind, expect.get("error") or expect.get("refused") or _result(expect)] += 1
        for difference in found:
            logged = f"\n  it logged: {self.oracle.said[-400:]!r}" if "error" in expect and self.oracle.said else ""
            self.report(difference.field, f"{name}: {difference}{logged}")
        if self.record == "all" or (self.record and found):
            named = _renamed(case, name)
            self._save(kind, named | {"expect": expect if named == case else self.oracle.ask(named)})

    def compare_schemas(self, release):
        found = config_keys.differences(self.oracle.ask({"schema": True}), release)
        stated = self.oracle.database_schemas()
        for field, database in ("registry_schema", "state"), ("session_schema", "agent"):
            if (in_row := getattr(release, field)) and stated.get(database, in_row) != in_row:
                found.append(Difference(field, stated[database], in_row))
        for difference in found:
            self.report(difference.field, str(difference))

    def report(self, field, text):
        self.fields[field] += 1
        if self.fields[field] <= _MOST_SHOWN:
            click.echo(text)

    def _save(self, kind, case):
        file = _FILES[kind].format(self.version)
        if all(case["id"] != recorded["id"] for recorded in cases.read(file)):
            with open(cases.FOLDER / file, "a") as lines:
                print(json.dumps(case, separators=(",", ":")), file=lines)


def _renamed(case, name):
    """Its folder moves too, so it gets a gateway process that has seen no other case."""
    return json.loads(json.dumps(case).replace(case["id"], name))


def _written_cases(lines, version):
    for case in map(json.loads, filter(str.strip, lines)):
        kind = "exec" if "input" in case else "lookup" if "request" in case else "sandbox"
        yield kind, case | {"release": version}, case["id"]


def _result(expect):
    if "sandboxed" not in expect:
        return expect.get("host", "found")
    return "with a browser" if "browser" in expect else "sandboxed" if expect["sandboxed"] else "not sandboxed"


def _random_cases(version, seed, counts, worlds):
    for number in range(worlds):
        world = World(version, seed, number)
        for kind, make in ("sandbox", world.sandbox_case), ("lookup", world.lookup_case):
            yield from ((kind, make(), f"{world.id}-{kind}{index}") for index in range(number, counts[kind], worlds))
    world = World(version, seed, worlds)
    yield from (("exec", world.exec_case(), f"{world.id}-exec{index}") for index in range(counts["exec"]))


@click.command(context_settings={"show_default": True})
@click.argument("version")
@click.option("--seed", type=click.IntRange(0), help="Repeats a run that had the same counts.  [default: random]")
@click.option("--configs", default=200, help="Random configs, each with a session.")
@click.option("--lookups", default=40, help="Random uses of --session-id, --to and --agent.")
@click.option("--execs", default=100, help="Random calls of the exec tool.")
@click.option("--environments", default=6, type=click.IntRange(1), help="Homes, locales and mount tables to share out.")
@click.option("--only", multiple=True, metavar="NAME", help="Print and ask only this case of the run.")
@click.option("--cases", "written", type=click.File(), help="Ask the cases in this file, and no random ones.")
@click.option("--record", type=click.Choice(["different", "all"]), help="Add these cases to tests/cases.")
def main(version, seed, configs, lookups, execs, environments, only, written, record):
    """Install gateway release VERSION, ask its own code about random cases, and name each field in which clawherd
    differs. Exits 1 if any does."""
    if not VERSION.fullmatch(version):
        raise click.BadParameter("must be a release such as 2026.9.6", param_hint="VERSION")
    if record and os.geteuid() != 0:
        raise click.UsageError("--record needs root: recorded cases take the gateway's user to be 0:0")
    seed = secrets.randbelow(10**6) if seed is None else seed
    release = release_for(version)
    click.echo(f"Release {version}{'' if release.known else ', which borrows the nearest row'}; seed {seed}")
    counts = {"sandbox": configs, "lookup": lookups, "exec": execs}
    try:
        with Oracle(version) as oracle:
            check = Check(oracle, version, record)
            asked = _written_cases(written, version) if written else _random_cases(version, seed, counts, environments)
            for kind, case, name in asked:
                if name in only:
                    click.echo(json.dumps(case))
                if not only or name in only:
                    check.compare(kind, case, name)
            if not (only or written):
                check.compare_schemas(release)
    except (Missing, NoAnswer) as problem:
        click.echo(f"Cannot ask the gateway: {problem}", err=True)
        sys.exit(2)

    for kind in counts:
        if outcomes := {outcome: n for (of, outcome), n in check.outcomes.most_common() if of == kind}:
            click.echo(f"{sum(outcomes.values())} {kind} cases: {', '.join(f'{n} {o}' for o, n in outcomes.items())}")
    fields = ", ".join(f"{field} ({count})" for field, count in check.fields.most_common())
    click.echo(f"Differs in: {fields}" if fields else "No differences.")
    sys.exit(bool(fields))


if __name__ == "__main__":
    main(prog_name="scripts/check-release")
