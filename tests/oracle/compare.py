"""Names the fields in which two answers differ."""

import json
from itertools import pairwise
from typing import NamedTuple

from desired_state.labels import CONFIG_HASH


class Difference(NamedTuple):
    field: str
    gateway: object
    clawherd: object

    def __str__(self):
        shown = ["absent" if value is None else json.dumps(value)[:400] for value in self[1:]]
        return f"{self.field}\n  gateway:  {shown[0]}\n  clawherd: {shown[1]}"


def differences(theirs, ours):
    if not (theirs.get("sandboxed") and ours.get("sandboxed")):
        outcomes = [{"sandboxed": True} if answer.get("sandboxed") else answer for answer in (theirs, ours)]
        return [Difference("outcome", *outcomes)] if outcomes[0] != outcomes[1] else []
    found = _of_container("", theirs, ours)
    found += _walk("create", _from_arguments(theirs), _from_spec(ours["spec"]))
    if "browserError" in theirs:  # clawherd never creates a browser, so it has none to refuse
        return found
    if "browser" in theirs and "browser" in ours:
        return found + _of_container("browser.", theirs["browser"], ours["browser"])
    return found + _walk("browser", "browser" in theirs, "browser" in ours)


def _of_container(prefix, theirs, ours):
    found = _walk(f"{prefix}hashInput", json.loads(theirs["hashInput"]), json.loads(ours["hashInput"]))
    if not found:  # the same members, so their order or spelling; failing that, what is appended to the hash
        field = "hashInput" if theirs["hashInput"] != ours["hashInput"] else "configHash"
        found = _walk(prefix + field, theirs[field], ours[field])
    return found + [d for key in ("scopeKey", "name", "mounts") for d in _walk(prefix + key, theirs[key], ours[key])]


def _walk(field, theirs, ours):
    if isinstance(theirs, dict) and isinstance(ours, dict):
        return [d for key in theirs | ours for d in _walk(f"{field}.{key}", theirs.get(key), ours.get(key))]
    return [] if theirs == ours else [Difference(field, theirs, ours)]


def _pairs(texts, separator="="):
    return dict(text.partition(separator)[::2] for text in texts)


def _from_arguments(answer):
    """What needs no engine to compare. test_container_spec has the CLI's own reading of the rest."""
    arguments = answer["createArgs"]

    def values(flag):
        return [value for before, value in pairwise(arguments) if before == flag]

    return {
        "labels": _pairs(values("--label")) | {CONFIG_HASH: None},
        "env": answer.get("containerEnv") or _pairs(values("--env")),
        "init": "--init" in arguments,
        "readOnly": "--read-only" in arguments,
        "tmpfs": _pairs(values("--tmpfs"), ":"),
        "user": "".join(values("--user")),
        "workdir": "".join(values("--workdir")),
        "network": "".join(values("--network")) or "default",
        "securityOpt": values("--security-opt"),
        "dns": [address.strip() for address in values("--dns")],  # as the CLI does
        "binds": values("-v"),
    }


def _from_spec(spec):
    host = spec["HostConfig"]
    return {
        "labels": spec["Labels"] | {CONFIG_HASH: None},
        "env": _pairs(spec["Env"]),
        "init": bool(host["Init"]),
        "readOnly": host["ReadonlyRootfs"],
        "tmpfs": host["Tmpfs"],
        "user": spec["User"],
        "workdir": spec["WorkingDir"],
        "network": host["NetworkMode"],
        "securityOpt": host["SecurityOpt"],
        "dns": host["Dns"],
        "binds": host["Binds"],
    }
