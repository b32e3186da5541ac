"""clawherd's answer to a case, in the form of the gateway's."""

import os
from contextlib import chdir, contextmanager
from unittest import mock

from controller.inquiry import Inquiry, read_inputs
from desired_state.container_spec import container_spec
from desired_state.errors import Refusal
from desired_state.exec_target import Elevation, exec_target
from desired_state.gateway import EngineMount
from desired_state.javascript import sha256
from desired_state.releases import release_for
from observers.config_error import ConfigError
from observers.options import Options
from tests.lab import cases


def answer(case):
    if "input" in case:
        return _exec_target(case["input"], release_for(case["release"]))
    with beside_gateway(case):
        try:
            if request := case.get("request"):
                return {"session": inquire(case, None, *map(request.get, ("agent", "sessionId", "to"))).session.key}
            return _sandbox(case)
        except ConfigError:
            return {"error": "invalid-config"}
        except Refusal as refusal:
            return {"error": refusal.kind}


@contextmanager
def beside_gateway(case):
    """Lays the case out, and gives this process the gateway's folder and environment."""
    with cases.laid_out(case) as top, chdir(top), mock.patch.object(os, "environ", dict(case["env"])):
        yield


def inquire(case, key, agent, session_id=None, to=None, *, user=None):
    table = case.get("gatewayMounts", [])
    mounts = tuple(EngineMount(mount["Source"], mount["Destination"], mount["RW"], mount["Type"]) for mount in table)
    inputs = read_inputs(Options(release=case["release"], gateway_mounts=mounts, gateway_user=user), None)
    return Inquiry(inputs, key, agent, session_id, to)


def _sandbox(case):
    with mock.patch("desired_state.record.sha256", wraps=sha256) as hashing:
        inquiry = inquire(case, case["session"], case.get("agent"))
        explanation = inquiry.explanation(None, None)
    if not inquiry.record:
        return {"sandboxed": explanation["sandboxed"]}
    hashed = {sha256(text): str(text) for (text,), _ in hashing.call_args_list}

    def container(described):
        fields = {key: described[key] for key in ("scopeKey", "name", "configHash", "mounts")}
        return fields | {"hashInput": hashed[described["configHash"][:64]]}

    browser = {"browser": container(explanation["browser"])} if "browser" in explanation else {}
    spec = container_spec(inquiry.config, inquiry.record)
    return {"sandboxed": True, **container(explanation), "spec": spec, **browser}


def _exec_target(asked, release):
    rights = asked["elevated"]
    target = exec_target(
        release,
        sandboxed=asked["sandboxed"],
        required=asked.get("required", False),
        configured=asked["configured"],
        requested=asked["requested"],
        elevation=Elevation(rights["enabled"], rights["allowed"], rights["defaultLevel"]) if rights else Elevation(),
        elevate=asked["requestedElevated"],
    )
    return {key: value for key, value in target._asdict().items() if value}
