"""Variables from outside the config: the gateway's dotenv files, and CLAWHERD_* for the controller's settings."""

import os
import re
from typing import Any

from desired_state import paths
from desired_state.errors import InvalidConfig
from desired_state.gateway import Gateway
from desired_state.javascript import trim
from desired_state.releases import NEWEST, Release
from desired_state.reserved_variables import is_listed
from desired_state.schema import Herd
from desired_state.shapes import shape
from desired_state.validation import validate
from observers.config_error import ConfigError, read_bytes
from observers.disk import GatewayDisk
from observers.json5_reader import decode

# The syntax of Node's dotenv. Python's differs in escapes, comments, backticks and `NAME: value`.
_QUOTED = "|".join(rf"\s*{quote}(?:\\{quote}|[^{quote}])*{quote}" for quote in "'\"`")
_ASSIGNMENT = re.compile(
    rf"^[ \t]*(?:export\s+)?([\w.-]+)(?:\s*=\s*?|:\s+?)({_QUOTED}|[^#\n]+)?\s*(?:#.*)?$", re.MULTILINE | re.ASCII
)


def read_dotenv(
    gateway: Gateway, disk: GatewayDisk, contents: dict[str, bytes | None], release: Release = NEWEST
) -> dict[str, str]:
    home = gateway.state_dir
    if release.user_dotenv and gateway.variable("OPENCLAW_CONFIG_PATH") and not gateway.variable("OPENCLAW_STATE_DIR"):
        home = os.path.dirname(gateway.expand(gateway.variable("OPENCLAW_CONFIG_PATH")))
    trusted = [paths.join(home, ".env")]
    if release.user_dotenv and gateway.state_dir == paths.join(gateway.home, ".openclaw"):
        trusted.append(paths.join(gateway.home, ".config/openclaw/gateway.env"))
    untrusted = release.untrusted_variables and release.untrusted_variables + release.reserved_variables

    variables: dict[str, str] = {}
    for file in [paths.join(gateway.cwd, ".env"), *trusted]:
        local = disk.local(file)
        if local is None:
            continue
        contents[local] = content = read_bytes(local) if os.path.isfile(local) else None
        for name, value in _parse_dotenv(decode(content or b"")).items():
            if file in trusted or not (untrusted and is_listed(name, untrusted)):
                variables.setdefault(name, value)
    return variables


def _parse_dotenv(text: str) -> dict[str, str]:
    variables = {}
    for name, written in _ASSIGNMENT.findall(re.sub(r"\r\n?", "\n", text)):
        value = written = trim(written)
        if len(written) > 1 and written[0] == written[-1] and written[0] in "'\"`":
            value = written[1:-1]
        variables[name] = value.replace("\\n", "\n").replace("\\r", "\r") if written.startswith('"') else value
    return variables


def herd_from_environment() -> dict[str, Any]:
    """`hotWindow` is `CLAWHERD_HOT_WINDOW`, and so on. Lists are separated by commas."""
    settings: dict[str, Any] = {}
    for key in shape(Herd).keys:
        variable, expected = "CLAWHERD_" + re.sub(r"(?=[A-Z])", "_", key).upper(), shape(Herd).child(key)
        if text := os.environ.get(variable, "").strip():
            from observers.yaml_reader import bare_scalar  # here, as a gateway's own config needs no YAML library

            items = [item.strip() for item in text.split(",") if item.strip()]
            settings[key] = items if expected.items else bare_scalar(text, expected.scalars)
            try:
                validate({"clawherd": settings}, NEWEST)
            except InvalidConfig as error:
                raise ConfigError(variable, None, error.cause) from None
    return settings
