"""Finds and loads the config: the gateway's own file, YAML that is linked to it, or YAML alone."""

import os
from dataclasses import dataclass, field, replace
from typing import Any

from desired_state.config import Config
from desired_state.errors import InvalidConfig, KeyPath
from desired_state.gateway import Gateway
from desired_state.releases import Release
from desired_state.validation import sandbox_holders
from observers.config_error import MAX_BYTES, ConfigError, read_bytes, require_sections
from observers.disk import GatewayDisk
from observers.includes import IncludeTree
from observers.linked_yaml import published_section, sandbox_sections, section_name
from observers.stamps import NEVER_READ, Stamp, stamp
from observers.variables import herd_from_environment, read_dotenv

YAML_NAME = "config.yml"


@dataclass
class Sources:
    """Every file that a load read or looked for, even a load that failed."""

    contents: dict[str, bytes | None] = field(default_factory=dict)
    checked: Stamp = NEVER_READ

    def changed(self) -> bool:
        current = stamp(self.contents)
        if self.checked.vouches_for(current):
            return False
        self.checked = current
        return any(_content(file) != content for file, content in self.contents.items())


@dataclass
class Loaded:
    config: Config
    yaml_file: str | None
    gateway_file: str | None
    tree: dict[str, Any] = field(repr=False)  # with includes resolved, and variables not
    includes: IncludeTree | None
    sections: dict[str, dict[str, Any]] = field(repr=False)  # what the YAML says for each linked section
    links: dict[KeyPath, str]  # the keys that include a published file

    @property
    def file(self) -> str:
        return self.yaml_file or self.gateway_file or ""


class Loader:
    """One attempt to load. With `preview`, YAML that is not linked is taken as if it were."""

    def __init__(self, disk: GatewayDisk, release: Release, stated: str | None, *, preview: bool = False) -> None:
        self.sources = Sources()
        self.unsaved: dict[str, bytes] = {}  # read in the place of these files, to try an edit before it is made
        self.dotenv: dict[str, str] = {}
        self._disk = disk
        self._release = release
        self._stated = stated and os.path.abspath(stated)
        self._preview = preview
        self._sections: dict[str, tuple[KeyPath, dict[str, Any]]] = {}
        self._links: dict[KeyPath, str] = {}
        self._previewed: dict[KeyPath, str] = {}

    def load(self, held_dotenv: dict[str, str] | None = None) -> Loaded:
        """`held_dotenv` is what the running gateway read at its start, and will not read again."""
        gateway = self._disk.gateway
        self.dotenv = read_dotenv(gateway, self._disk, self.sources.contents, self._release) | (held_dotenv or {})
        gateway = replace(gateway, env={**self.dotenv, **gateway.env})
        yaml_file, gateway_file = self._find(gateway)
        written: dict[str, Any] = {}
        if yaml_file:
            from observers.yaml_reader import read_yaml  # here, as a gateway's own config needs no YAML library

            self.sources.contents[yaml_file] = content = self._read(yaml_file, MAX_BYTES)
            written = require_sections(yaml_file, read_yaml(yaml_file, content) or None)

        includes = None
        try:
            tree = written
            if gateway_file:
                self._sections = sandbox_sections(written, self._release) if written else {}
                includes = self._include_tree(gateway, gateway_file, yaml_file)
                tree = includes.resolve()
                if yaml_file:
                    self._check_links(tree, yaml_file, gateway_file)
            herd = written.get("clawherd", {})
            herd = herd_from_environment() | herd if isinstance(herd, dict) else herd
            config = Config(tree | {"clawherd": herd}, gateway, self._release)
        except InvalidConfig as error:
            raise self._located(error, yaml_file, includes) from None
        sections = {name: self._sections.get(name, ((), {}))[1] for name in self._links.values()}
        return Loaded(config, yaml_file, gateway_file, tree, includes, sections, self._links)

    def _find(self, gateway: Gateway) -> tuple[str | None, str | None]:
        if self._stated and not self._stated.lower().endswith((".yml", ".yaml")):
            return None, self._stated
        stated = gateway.variable("OPENCLAW_CONFIG_PATH")
        names = [stated] if stated else [f"{gateway.state_dir}/{name}.json" for name in ("openclaw", "clawdbot")]
        candidates = [self._local(gateway.expand(name)) for name in names]
        yaml_file = self._stated or os.path.join(self._disk.state_dir, YAML_NAME)
        self.sources.contents[yaml_file] = None
        gateway_file = None
        for candidate in candidates:
            self.sources.contents[candidate] = _content(candidate)
            if os.path.lexists(candidate):
                gateway_file = candidate
                break
        if self._stated or os.path.lexists(yaml_file):
            return yaml_file, gateway_file
        if gateway_file is None:
            raise ConfigError(
                candidates[0], None, f"no such file, nor {YAML_NAME} beside it; set --state-dir or --config"
            )
        return None, gateway_file

    def _read(self, file: str, limit: int) -> bytes:
        return self.unsaved.get(file) or read_bytes(file, limit)

    def _local(self, path: str) -> str:
        return self._disk.local(path) or path

    def _include_tree(self, gateway: Gateway, gateway_file: str, yaml_file: str | None) -> IncludeTree:
        def stand_in(file: str, at: KeyPath) -> dict[str, Any] | None:
            section = published_section(gateway_file, file)
            if section is None or self._stated == gateway_file:
                return None
            if yaml_file is None:
                raise ConfigError(
                    gateway_file, None, f"is linked to a YAML file, but {YAML_NAME} is missing; set --config"
                )
            self._links[at] = section
            return self._sections.get(section, ((), {}))[1]

        roots = [root for root in gateway.variable("OPENCLAW_INCLUDE_ROOTS").split(":") if root.strip()]
        roots = roots if self._release.include_roots else []
        local_roots = [self._local(gateway.expand(root)) for root in roots]
        return IncludeTree(gateway_file, local_roots, self._local, stand_in, self.sources.contents, self._read)

    def _check_links(self, tree: dict[str, Any], yaml_file: str, gateway_file: str) -> None:
        if not self._links and not self._preview:
            raise ConfigError(yaml_file, None, f"the gateway reads {gateway_file}, not this file; run `clawherd link`")
        unlinked = self._sections.keys() - self._links.values()
        if not unlinked:
            return
        Config(tree, self._disk.gateway, self._release)  # so that its sections have the shape that is walked next
        tree.setdefault("agents", {}).setdefault("defaults", {})
        holders = {section_name(path, holder): (path, holder) for path, holder in sandbox_holders(tree)}
        for name in sorted(unlinked):
            path, content = self._sections[name]
            if name in holders and self._preview:
                holders[name][1]["sandbox"] = content
                self._previewed[(*holders[name][0], "sandbox")] = name
                continue
            fix = "run `clawherd link` again" if name in holders else "add the agent there, then run `clawherd link`"
            raise self._in_yaml(yaml_file, path[:-1], f"{gateway_file} does not include this section; {fix}")

    def _located(self, error: InvalidConfig, yaml_file: str | None, includes: IncludeTree | None) -> ConfigError:
        path = error.path
        if includes and path[:1] != ("clawherd",):
            from_yaml = self._previewed | (self._links if includes.place(path).missing else {})
            at = next((at for at, name in from_yaml.items() if path[: len(at)] == at and name in self._sections), None)
            if at is None:
                return includes.error(path, str(error))
            path = self._sections[from_yaml[at]][0] + path[len(at) :]
        assert yaml_file
        return self._in_yaml(yaml_file, path, str(InvalidConfig(path, error.cause)))

    def _in_yaml(self, yaml_file: str, path: KeyPath, cause: str) -> ConfigError:
        from observers.yaml_reader import line_in_yaml

        return ConfigError(yaml_file, line_in_yaml(yaml_file, self.sources.contents[yaml_file] or b"", path), cause)


def _content(file: str) -> bytes | None:
    try:
        return read_bytes(file)
    except ConfigError:
        return None
