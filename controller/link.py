"""Moves the gateway's sandbox settings to YAML and back, changing nothing else in its files."""

import json
import os
import re
import stat
import time
from contextlib import suppress
from dataclasses import astuple, dataclass, field
from typing import Any, NamedTuple

from controller.files import FOLDER, write_atomically
from controller.inputs import Inputs
from controller.publish import rendered
from controller.yaml_writer import HEADER, redacted, section_text
from desired_state.config import Config
from desired_state.errors import KeyPath, dotted
from desired_state.gateway import Owner
from desired_state.validation import sandbox_holders
from observers.config_error import ConfigError, read_bytes
from observers.config_files import YAML_NAME, Loaded, Loader
from observers.includes import INCLUDE, IncludeTree
from observers.json5_reader import comments, line_at
from observers.linked_yaml import DEFAULTS, published_file, sandbox_sections, section_name
from observers.yaml_reader import read_yaml


class Edit(NamedTuple):
    file: str
    start: int
    end: int
    text: str


@dataclass
class Rewrite:
    """Nothing is written until `apply`."""

    user: Owner
    backups: str
    before: dict[str, bytes] = field(default_factory=dict)
    private: dict[str, bytes] = field(default_factory=dict)  # new files, which must exist before the edits land
    edited: dict[str, bytes] = field(default_factory=dict)
    diff: list[str] = field(default_factory=list)  # with secrets masked

    def apply(self) -> list[str]:
        """Returns the backups."""
        for file, content in self.before.items():
            if read_bytes(file) != content:
                raise ConfigError(file, None, "changed in the meantime; run the command again")
        mark = time.strftime("%Y%m%d-%H%M%S")
        backups = {
            os.path.join(self.backups, f"{os.path.basename(file)}.{mark}-{os.getpid()}-{number}"): content
            for number, (file, content) in enumerate(self.before.items())
        }
        write_atomically(
            backups | {os.path.realpath(file): content for file, content in self.private.items()}, self.user
        )
        for file, content in self.edited.items():
            status = os.stat(file)
            write_atomically(
                {os.path.realpath(file): content}, Owner(status.st_uid, status.st_gid), stat.S_IMODE(status.st_mode)
            )
        return list(backups)

    def edit(self, includes: IncludeTree, edits: list[Edit]) -> None:
        for file in dict.fromkeys(edit.file for edit in edits):
            text, pieces, done = includes.text(file), [], 0
            newline = "\r\n" if "\r\n" in text else "\n"
            for edit in sorted(edit for edit in edits if edit.file == file):
                pieces += [text[done : edit.start], edit.text.replace("\n", newline)]
                done = edit.end
            self.before[file] = text.encode(errors="surrogateescape")
            self.edited[file] = "".join([*pieces, text[done:]]).encode(errors="surrogateescape")


def plan_link(inputs: Inputs, stated: str | None) -> Rewrite:
    """`inputs` were read in preview, so they hold the config that linking must end in."""
    loaded = inputs.loaded
    includes, gateway_file, rewrite = _parts(inputs)
    yaml_file = loaded.yaml_file or os.path.join(inputs.disk.state_dir, YAML_NAME)
    if stated == gateway_file and os.path.exists(yaml_file):
        raise ConfigError(yaml_file, None, "exists already; run the command without --config")
    existing = read_bytes(yaml_file) if loaded.yaml_file else None
    written = read_yaml(yaml_file, existing) if existing else {}
    in_yaml = sandbox_sections(written, inputs.release)
    holders: dict[KeyPath, Any] = {("agents", "defaults"): {}, **dict(sandbox_holders(loaded.tree))}

    edits, added, shown = [], "", ""
    has_roster = any(key in written.get("agents", {}) for key in ("entries", "list"))
    listed = "list" in written.get("agents", {}) if has_roster else "list" in loaded.tree.get("agents", {})
    for path, holder in holders.items():
        name, at = section_name(path, holder), (*path, "sandbox")
        if at in loaded.links:
            continue
        place, section = includes.place(at), holder.get("sandbox", {})
        if name not in in_yaml and (section or (name == DEFAULTS and "agents" not in written)):
            opening = "" if added or "agents" in written else "agents:\n"
            if name != DEFAULTS and not has_roster:
                opening, has_roster = opening + ("  list:\n" if listed else "  entries:\n"), True
            remarks = [] if place.missing else comments(includes.text(place.file)[place.span.start : place.span.end])
            added += opening + section_text(name, section, remarks, listed=listed)
            shown += opening + section_text(name, redacted(section), [], listed=listed)
        target = os.path.relpath(published_file(gateway_file, name), os.path.dirname(place.file))
        include = json.dumps({INCLUDE: [target if target.startswith("..") else f"./{target}"]})
        edits.append(_set_value(includes, at, include))
        rewrite.diff += _hunk(includes, edits[-1], at, None if place.missing else "its sandbox settings", include)
    if not edits:
        return rewrite

    rewrite.edit(includes, edits)
    if added:
        start = existing.rstrip(b"\r\n") + b"\n" if existing else HEADER.encode()
        rewrite.private[yaml_file] = start + added.encode()
        rewrite.before |= {yaml_file: existing} if existing else {}
        rewrite.diff += [f"@@ {yaml_file}", *(f"+{line}" for line in shown.splitlines())]
    result = _tried(inputs, yaml_file, rewrite.private | rewrite.edited)
    rewrite.private = rendered(result.config, result.sections, gateway_file) | rewrite.private
    return rewrite


def plan_unlink(inputs: Inputs) -> Rewrite:
    loaded = inputs.loaded
    includes, gateway_file, rewrite = _parts(inputs)
    sections = {(*path, "sandbox"): holder.get("sandbox", {}) for path, holder in sandbox_holders(loaded.tree)}
    edits = []
    for at in loaded.links:
        file, span, _ = includes.place(at)
        text = includes.text(file)
        if not sections[at] and (separator := re.compile(r",\s*").match(text, span.end)):
            edits.append(Edit(file, span.key_start, separator.end(), ""))
        else:
            inline = json.dumps(sections[at], indent=2, ensure_ascii=False).replace(
                "\n", "\n" + _indent_at(text, span.key_start)
            )
            edits.append(Edit(file, span.start, span.end, inline))
        rewrite.diff += _hunk(includes, edits[-1], at, "the include", json.dumps(redacted(sections[at])))
    rewrite.edit(includes, edits)
    _tried(inputs, gateway_file, rewrite.edited)
    return rewrite


def retire_yaml(loaded: Loaded) -> str:
    """After the gateway has stopped including them. Returns where the YAML is kept."""
    assert loaded.yaml_file and loaded.gateway_file
    for name in loaded.sections:
        with suppress(FileNotFoundError):
            os.unlink(published_file(loaded.gateway_file, name))
    kept = f"{loaded.yaml_file}.unlinked-{time.strftime('%Y%m%d-%H%M%S')}"
    with suppress(OSError):  # a mounted ConfigMap cannot be renamed
        os.rename(loaded.yaml_file, kept)
        return kept
    return loaded.yaml_file


def _parts(inputs: Inputs) -> tuple[IncludeTree, str, Rewrite]:
    loaded = inputs.loaded
    if not (loaded.includes and loaded.gateway_file):
        raise ConfigError(inputs.disk.state_dir, None, "has no gateway config to link; set --state-dir")
    backups = os.path.join(inputs.disk.state_dir, FOLDER, "backups")
    return loaded.includes, loaded.gateway_file, Rewrite(loaded.config.gateway.user, backups)


def _set_value(includes: IncludeTree, at: KeyPath, value: str) -> Edit:
    file, span, missing = includes.place(at)
    if not missing:
        return Edit(file, span.start, span.end, value)
    for key in missing[:0:-1]:
        value = f'{{"{key}": {value}}}'
    text, member = includes.text(file), f'"{missing[0]}": {value}'
    first = min((child.key_start for child in span.children.values()), default=None)
    if first is None:
        return Edit(file, span.start + 1, span.start + 1, member)
    starts_line = not text[text.rfind("\n", 0, first) + 1 : first].strip()
    return Edit(file, first, first, f"{member}," + (f"\n{_indent_at(text, first)}" if starts_line else " "))


def _indent_at(text: str, offset: int) -> str:
    line = text[text.rfind("\n", 0, offset) + 1 : offset]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _hunk(includes: IncludeTree, edit: Edit, at: KeyPath, old: str | None, new: str) -> list[str]:
    """Not the file's own lines: they could hold a token."""
    place = f"@@ {edit.file}:{line_at(includes.text(edit.file), edit.start)}"
    return [place, *([f"-{dotted(at)}: ({old})"] if old else []), f"+{dotted(at)}: {new}"]


def _tried(inputs: Inputs, config_file: str, unsaved: dict[str, bytes]) -> Loaded:
    """Loads the files as they would be, and refuses unless every agent gets the same settings as before."""
    loader = Loader(inputs.disk, inputs.release, config_file)
    loader.unsaved = unsaved
    with suppress(ConfigError):
        if _effect((result := loader.load()).config) == _effect(inputs.loaded.config):
            return result
    cause = (
        "its sandbox settings cannot be moved without changing them, so nothing was written; "
        "gather each section in one file, or copy the sections to the YAML yourself"
    )
    raise ConfigError(inputs.loaded.gateway_file or config_file, None, cause)


def _effect(config: Config) -> list[Any]:
    return [(agent.id, agent.workspace, astuple(agent.sandbox)[:-1]) for agent in config.agents()]
