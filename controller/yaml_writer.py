"""The text of the YAML file that `clawherd link` makes."""

import re
from textwrap import indent
from typing import Any

import yaml

from controller.masking import MASK
from observers.linked_yaml import DEFAULTS
from observers.yaml_reader import bare_scalar

HEADER = """\
# The gateway's sandbox settings. While `clawherd run` runs, each valid edit reaches the
# gateway and its containers. `clawherd plan` previews one.

# The controller's own settings, with their defaults. The gateway never sees these.
clawherd:
  # keepWarm: []                # session keys that get a sandbox even when unused
  # maxSandboxes: 200           # create no more than this ahead of need
  # hotWindow: 5m               # rebuild a sandbox once it has been unused for this long
  # leftoverProcessLimit: null  # a process older than this no longer holds up a rebuild
  # pullImages: false           # pull an image that the engine lacks

"""
_HINTS = {
    "mode": "off, non-main or all",
    "scope": "one container for each: session, agent or shared",
    "workspaceAccess": "to the agent's workspace: none, ro or rw",
    "prune": "clawherd enforces these, and waits for running commands",
}
_SECRET_KEYS = ("env", "setupCommand", "identityData", "certificateData")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = "|" if "\n" in text else None if bare_scalar(text, frozenset()) == text else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def _dump(node: Any) -> str:
    return yaml.dump(node, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 20)


def section_text(name: str, section: dict[str, Any], remarks: list[str], *, listed: bool) -> str:
    """One holder's lines, indented to stand under `agents:`, `agents.entries:` or `agents.list:`."""
    body = _dump({"sandbox": section}) if section else "sandbox:\n  # mode: all\n"
    body = re.sub(
        rf"^  ({'|'.join(_HINTS)}):.*", lambda line: f"{line[0]}  # {_HINTS[line[1]]}", body, flags=re.MULTILINE
    )
    body = "".join(f"# {remark}\n" for remark in remarks if remark.isprintable()) + body
    if name == DEFAULTS:
        return "  defaults:\n" + indent(body, "    ")
    agent = _dump([name.removeprefix("agent-")]).removeprefix("- ").strip()
    return (f"    - id: {agent}\n" if listed else f"    {agent}:\n") + indent(body, "      ")


def redacted(node: Any, *, secret: bool = False) -> Any:
    """For showing. A value that is only a `${VAR}` reference gives nothing away."""
    if isinstance(node, dict):
        return {key: redacted(value, secret=secret or key in _SECRET_KEYS) for key, value in node.items()}
    if isinstance(node, list):
        return [redacted(item, secret=secret) for item in node]
    return MASK if secret and not re.fullmatch(r"\$\{\w+\}", str(node)) else node
