"""Values that the gateway hands to the `docker` CLI, read as that CLI reads them."""

import csv
import re
from fractions import Fraction
from typing import Any

from desired_state.errors import Refusal
from desired_state.javascript import number, trim
from desired_state.schema import Ulimit

_SIZE = re.compile(r"((?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e\+?[0-9]{1,2})?) ?(?:([kmgtp])(?:i?b)?|b)?", re.IGNORECASE)
_UNITS = " kmgtp"
_ULIMITS = "core cpu data fsize locks memlock msgqueue nice nofile nproc rss rtprio rttime sigpending stack"


def _invalid(key: str, expected: str) -> Refusal:
    return Refusal("invalid-value", f"docker.{key} must be {expected}; the gateway's own docker create would fail too")


def _text(value: str | float) -> str:
    return trim(value) if isinstance(value, str) else number(value)


def size(key: str, value: str | float) -> int:
    text = _text(value)
    if not text or (key, text) == ("memorySwap", "-1"):
        return int(text or 0)
    found = _SIZE.fullmatch(text)
    amount: float = float(found[1]) * 1024 ** _UNITS.index((found[2] or " ").lower()) if found else 2**63
    if amount >= 2**63:
        raise _invalid(key, "a size such as 512m or 2g")
    return int(amount)


def spell_size(amount: int) -> str:
    power = max(power for power in range(len(_UNITS)) if amount % 1024**power == 0)
    return f"{amount // 1024**power}{_UNITS[power]}".strip()


def nano_cpus(cpus: float) -> int:
    nanos = Fraction(number(cpus)) * 10**9
    if nanos.denominator != 1 or nanos >= 2**63:
        raise _invalid("cpus", "a number of processors with at most nine decimals")
    return int(nanos)


def ulimits(limits: dict[str, str | float | Ulimit]) -> list[dict[str, Any]]:
    parsed = {}
    for name, value in limits.items():
        if isinstance(value, dict):
            text = ":".join(str(bound) for bound in (value.get("soft"), value.get("hard")) if bound is not None)
        else:
            text = _text(value if isinstance(value, str) else max(value, 0))
        if not trim(name) or not text:
            continue
        if name not in _ULIMITS.split():
            raise _invalid("ulimits", f"named from {_ULIMITS.replace(' ', ', ')}")
        bounds = re.fullmatch(r"([+-]?[0-9]{1,19})(?::([+-]?[0-9]{1,19}))?", text)
        if not bounds:
            raise _invalid(f"ulimits.{name}", "a whole number, or soft:hard")
        soft, hard = int(bounds[1]), int(bounds[2] or bounds[1])
        if hard != -1 and (soft == -1 or soft > hard):
            raise _invalid(f"ulimits.{name}", "no higher in its soft limit than in its hard one")
        parsed[name] = {"Name": name, "Soft": soft, "Hard": hard}
    return [parsed[name] for name in sorted(parsed)]


def capabilities(names: list[str]) -> list[str]:
    return sorted({n if n == "ALL" or n.startswith("CAP_") else f"CAP_{n}" for n in map(str.upper, names)})


def extra_host(entry: str) -> str:
    host, _, address = entry.partition("=" if "=" in entry else ":")
    if not host or not address:
        raise _invalid("extraHosts", "a list of host:address")
    return f"{host}:{address.removeprefix('[').removesuffix(']')}"


def gpu_request(text: str) -> dict[str, Any]:
    request: dict[str, Any] = {"Driver": "", "Count": 0, "DeviceIDs": None, "Capabilities": [["gpu"]], "Options": {}}
    fields = dict(item.split("=", 1) if "=" in item else ["count", item] for item in next(csv.reader([text])))
    if "device" not in fields:
        fields.setdefault("count", "1")
    for key, value in fields.items():
        if key == "count" and re.fullmatch(r"all|-?[0-9]{1,9}", value):
            request["Count"] = -1 if value == "all" else int(value)
        elif key == "device":
            request["DeviceIDs"] = value.split(",")
        elif key == "driver":
            request["Driver"] = value
        elif key == "capabilities":
            request["Capabilities"] = [[*value.split(","), "gpu"]]
        elif key == "options":
            request["Options"] = dict(option.partition("=")[::2] for option in next(csv.reader([value]), []))
        else:
            raise _invalid("gpus", "all, a count, or device=ID")
    return request
