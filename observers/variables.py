"""Variables from outside the config: the gateway's dotenv files, and CLAWHERD_* for the controller's settings."""

import io
import os
import re
from typing import Any

from dotenv import dotenv_values

from desired_state import paths
from desired_state.errors import InvalidConfig
from desired_state.gateway import Gateway
from desired_state.releases import NEWEST
from desired_state.reserved_variables import is_reserved
from desired_state.schema import Herd
from desired_state.shapes import shape
from desired_state.validation import validate
from observers.config_error import ConfigError, read_bytes
from observers.disk import GatewayDisk
from observers.json5_reader import decode
from observers.yaml_reader import bare_scalar


def read_dotenv(gateway: Gateway, disk: GatewayDisk, contents: dict[str, bytes | None]) -> dict[str, str]:
    home = gateway.state_dir
    if gateway.variable("OPENCLAW_CONFIG_PATH") and not gateway.variable("OPENCLAW_STATE_DIR"):
        home = os.path.dirname(gateway.expand(gateway.variable("OPENCLAW_CONFIG_PATH")))
    trusted = [paths.join(home, ".env")]
    if gateway.state_dir == paths.join(gateway.home, ".openclaw"):
        trusted.append(paths.join(gateway.home, ".config/openclaw/gateway.env"))

    variables: dict[str, str] = {}
    for file in [paths.join(gateway.cwd, ".env"), *trusted]:
        local = disk.local(file)
        if local is None:
            continue
        contents[local] = content = read_bytes(local) if os.path.isfile(local) else None
        for name, value in dotenv_values(stream=io.StringIO(decode(content or b"")), interpolate=False).items():
            steers_gateway = name.startswith("OPENCLAW_") or is_reserved(name) or NEWEST.is_secret_name(name)
            if value is not None and (file in trusted or not steers_gateway):
                variables.setdefault(name, value)
    return variables


def herd_from_environment() -> dict[str, Any]:
    """`hotWindow` is `CLAWHERD_HOT_WINDOW`, and so on. Lists are separated by commas."""
    settings: dict[str, Any] = {}
    for key in shape(Herd).keys:
        variable, expected = "CLAWHERD_" + re.sub(r"(?=[A-Z])", "_", key).upper(), shape(Herd).child(key)
        if text := os.environ.get(variable, "").strip():
            items = [item.strip() for item in text.split(",") if item.strip()]
            settings[key] = items if expected.items else bare_scalar(text, expected.scalars)
            try:
                validate({"clawherd": settings}, NEWEST)
            except InvalidConfig as error:
                raise ConfigError(variable, None, error.cause) from None
    return settings
