"""Config files as people write and save them, and what is said when one is wrong."""

import json
import os
import time

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from observers.config_error import ConfigError
from observers.json5_reader import outline, read_json5
from observers.yaml_reader import read_yaml
from tests.lab.site import MAIN, eventually, replace_file

CLEAN = """\
agents:
  defaults:
    sandbox:
      mode: all
      docker:
        readOnlyRoot: false
        user: "1000:50"
        env: {PORT: "8080", DEBUG: "off", V: "1.10", MODE: "0755", WHO: "Zoë"}
"""
AS_JSON = json.dumps(yaml.safe_load(CLEAN), indent=2, ensure_ascii=False)


@pytest.fixture
def bare(make_site):
    return make_site()


def answer_for(site, name, content):
    (site.state / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return site.json("explain", "--session", MAIN, "--config", site.state / name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.yml", CLEAN),
        ("c.yml", CLEAN.replace('"', "")),
        ("c.yml", CLEAN.replace("false", "no")),
        ("c.yml", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("c.yml", CLEAN.encode("utf-16")),
        ("c.yaml", f"---\n{CLEAN}        binds:\n      prune:\n  entries:\n    main:\nclawherd:\n---\n"),
        ("c.yml", "x-base: &base {mode: all}\n" + CLEAN.replace("mode: all", "<<: *base")),
        ("c.json5", "\ufeff// saved on Windows\r\n" + AS_JSON.replace("\n", "\r\n").replace('"all"', "'all'")),
    ],
)
def test_every_spelling_means_what_the_json_means(bare, name, content):
    assert answer_for(bare, name, content) == answer_for(bare, "c.json", AS_JSON)


def test_bare_off_is_the_mode(bare):
    assert answer_for(bare, "c.yml", CLEAN.replace("mode: all", "mode: off"))["rule"] == "mode is off"


@pytest.mark.parametrize(
    ("name", "content", "line", "cause"),
    [
        ("c.yml", CLEAN.replace("readOnlyRoot", "readonlyroot"), 6, "did you mean readOnlyRoot?"),
        ("c.yml", CLEAN.replace("sandbox", "sandbx"), 3, "did you mean sandbox?"),
        ("c.yml", CLEAN.replace("agents", "agent"), 1, "did you mean agents?"),
        ("c.yml", CLEAN + "      memory: 1g\n", 9, "belongs in the docker section"),
        ("c.yml", CLEAN + "    scope: session\n", 9, "check the indentation"),
        ("c.yml", CLEAN + "        memory:\n", 9, "has no value"),
        ("c.yml", CLEAN + "        cpus: two\n", 9, "must be a number"),
        ("c.yml", CLEAN + '        cpus: "2"\n', 9, "without quotes"),
        ("c.yml", f"```yaml\n{CLEAN}```\n", 1, "remove the ``` lines"),
        ("c.yml", CLEAN.replace("mode: ", "mode:\xa0"), 5, "no-break space"),
        ("c.yml", CLEAN + "        network: host\n", 9, "host's network"),
        ("c.yml", CLEAN + "      mode: off\n", 9, "already set on line 4"),
        ("c.yml", CLEAN + "clawherd:\n  hotWindow: soon\n", 10, "a duration such as"),
        ("c.yml", CLEAN.replace("      mode", "\tmode"), 4, "not tabs"),
        ("c.yml", CLEAN.encode("cp1252"), 8, "save the file as UTF-8"),
        ("c.yml", CLEAN.replace('"Zoë"}', '"s3cret-value'), 9, "starts on line 8"),
        ("c.yml", "# nothing yet\n", 1, "is empty"),
        ("c.json", "", 1, "is empty"),
        ("c.json", AS_JSON.replace('"mode"', '"mod"'), 5, "did you mean mode?"),
        ("c.json", AS_JSON.replace('"8080"', '["s3cret-value"]'), 10, "must be text"),
        ("c.json", AS_JSON.replace('"8080",', '"s3cret-value"'), 11, "not valid JSON5"),
        ("c.json", '{\n"agents": {"$include": "gone.json"}}', 2, "no such file"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(bare, name, content, line, cause):
    file = bare.state / name
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    [error] = bare.cli(
        "run",
        "--config",
        file,
        code=2,
        env={"DOCKER_HOST": f"unix://{bare.home}/none", "CLAWHERD_LISTEN": "127.0.0.1:0"},
    ).stderr.splitlines()
    assert error.startswith(f"error: {file}:{line}: ")
    assert cause in error and "s3cret" not in error


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
DEEP_ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 900))


@pytest.mark.parametrize(
    ("name", "content", "limit"),
    [
        pytest.param("c.yml", ALIAS_BOMB, "1,000,000 values", id="aliases"),
        pytest.param("c.yml", DEEP_ALIASES, "64 levels", id="nested aliases"),
        pytest.param("c.yml", "a: " + "[" * 500, "64 levels", id="nested YAML"),
        pytest.param("c.json", "[" * 100_000, "64 levels", id="nested JSON5"),
        pytest.param("c.yml", "#" * (17 << 20), "16 MiB", id="size"),
    ],
)
def test_input_past_a_limit_is_refused(bare, name, content, limit):
    (bare.state / name).write_text(content)
    assert f"limit of {limit}" in bare.cli("explain", "--session", MAIN, "--config", bare.state / name, code=2).stderr


def test_two_thousand_agents_are_within_the_limits(bare):
    sandbox = yaml.safe_load(CLEAN)["agents"]["defaults"]["sandbox"]
    entries = {f"a{number}": {"sandbox": sandbox} for number in range(2000)}
    bare.config_file.write_text(yaml.safe_dump({"agents": {"ownership": "explicit", "entries": entries}}))
    assert bare.explain("agent:a1999:main")["user"] == "1000:50"


TEXT = st.text(st.characters(exclude_categories=["Cs"]), max_size=8)
TREES = st.recursive(
    st.booleans() | st.integers(-99, 99) | TEXT, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner)
)


@given(TREES, st.sampled_from([None, 2]))
def test_an_outline_points_at_each_value(tree, indent):
    text = f"/* {{ */ {json.dumps(tree, indent=indent)} // ]"

    def check(span, value):
        assert json.loads(text[span.start : span.end]) == value
        for key, child in span.children.items():
            check(child, value[key])

    check(outline(text), tree)


@given(st.binary(max_size=40) | st.text("{}[]:,&*!|>-?'\"#\n a<", max_size=30).map(str.encode))
def test_any_bytes_are_read_or_refused_with_a_message(content):
    for read in (read_yaml, read_json5):
        try:
            read("file", content)
        except ConfigError as error:
            assert str(error).startswith("file:")


@pytest.mark.engine
@pytest.mark.parametrize("bad", ["", "agents: [", "{}"])
def test_while_running_the_last_good_config_stays(site, bad):
    site.session()
    controller = site.start()
    replace_file(site.config_file, bad)
    eventually(lambda: controller.metric("clawherd_config_valid") == 0)
    assert str(site.config_file) in site.condition("ConfigValid")["message"]
    assert "the last good config stays" in controller.log
    site.session("agent:main:later")
    eventually(lambda: [row["phase"] for row in site.mine()] == ["Ready"] * 2)
    site.cli("plan", code=2)
    site.save()
    eventually(lambda: controller.metric("clawherd_config_valid") == 1)


@pytest.mark.engine
def test_edits_are_seen_through_renames_rewrites_and_configmap_swaps(site):
    mounted = site.home / "mounted"
    site.session()

    def text(pids):
        site.config["agents"]["defaults"]["sandbox"]["docker"]["pidsLimit"] = pids
        return yaml.safe_dump(site.config)

    def swap(pids):
        (mounted / f"..{pids}").mkdir(parents=True)
        (mounted / f"..{pids}/config.yml").write_text(text(pids))
        (mounted / "..next").symlink_to(f"..{pids}")
        os.rename(mounted / "..next", mounted / "..data")

    swap(100)
    (mounted / "config.yml").symlink_to("..data/config.yml")
    controller = site.start("--config", mounted / "config.yml", env={"CLAWHERD_RESYNC_INTERVAL": "1h"})
    time.sleep(1.5)  # past the watcher's first look, which would find an edit without any event
    saves = [swap, swap, lambda pids: replace_file(mounted / "config.yml", text(pids))]
    saves += [saves[-1], lambda pids: (mounted / "config.yml").write_text(text(pids))]
    for number, save in enumerate(saves, 1):
        save(100 + number)
        eventually(lambda number=number: controller.actions().count(("replace", "ConfigChanged")) == number)
