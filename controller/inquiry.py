"""Answers for one session: is it sandboxed, why, where, and where do its commands run?"""

import time
from contextlib import suppress
from typing import Any

from controller.inputs import Inputs, signature_in
from controller.memory import Memory
from controller.situation import idle_at
from desired_state import session_keys, session_lookup
from desired_state.errors import Refusal
from desired_state.exec_target import REFUSALS, configured_host, elevation, escape_route, exec_target
from desired_state.identity import REQUIRED, Identity, agent_of, identify, sandbox_rule
from desired_state.javascript import trim
from desired_state.record import Record, check_creatable, derive, derive_browser
from desired_state.sessions import Session
from observers.disk import GatewayDisk
from observers.engine import Engine, EngineDown, EngineRefused
from observers.facts import Unreadable
from observers.gateway import find_gateway, gateway_user, has_run, native_gateway
from observers.options import Options
from observers.registry import Registry
from observers.session_stores import SessionStores


def read_inputs(options: Options, engine: Engine, *, preview: bool = False) -> Inputs:
    """For commands that need no engine. They ask it only where a gateway has run, in case that was in a container."""
    native = native_gateway(options)
    signature, others = signature_in(native.state_dir), None
    remembered = Memory(native.state_dir, gateway_user(options, native)).findings.gateway
    if remembered or options.gateway_container or has_run(native.state_dir):
        with suppress(EngineDown, EngineRefused):
            others = [container for container in engine.containers() if not container.is_sandbox]
    return Inputs(
        options, find_gateway(options, engine, others, signature.lease, remembered), signature, preview=preview
    )


class Inquiry:
    """Raises `Refusal` where the gateway would refuse this session."""

    def __init__(
        self, inputs: Inputs, key: str | None, agent: str | None, session_id: str | None, to: str | None
    ) -> None:
        self.config = config = inputs.loaded.config
        self.disk = GatewayDisk(inputs.disk.gateway, inputs.disk.own_mounts)
        agent = agent and session_keys.normalise_agent_id(agent)
        if key is None:
            matches = self._find(agent, "sessionId", session_id) if session_id else []
            asked = session_lookup.resolve(config, agent, session_id, to, matches)
        else:
            asked = Session(trim(key), agent)
        self.agent = agent_of(config, asked)
        stored = self._find(self.agent.id, "key", asked.key)
        self.is_stored = bool(stored)
        self.session = stored[0] if stored else asked
        self.rule = sandbox_rule(config, self.agent, self.session)
        self.identity: Identity | None = None
        self.record: Record | None = None
        if self.rule.sandboxed:
            self.identity = identify(config, self.agent, self.session, self.disk)
            if self.agent.sandbox.backend.kind == "container":
                self.record = derive(config, self.identity, self.disk)
                check_creatable(config, self.record, self.disk)

    def explanation(self, host: str | None, elevated: bool | None) -> dict[str, Any]:
        answer: dict[str, Any] = {
            "sandboxed": self.rule.sandboxed,
            "session": self.session.key,
            "stored": self.is_stored,
            "agent": self.agent.id,
            "rule": self.rule.text,
            "release": self.config.release.version,
            "agentWorkspace": self.identity.workspace if self.identity else self.agent.workspace,
        }
        if identity := self.identity:
            answer |= {
                "backend": self.agent.sandbox.backend.name,
                "scope": identity.scope,
                "scopeKey": identity.scope_key,
            }
            answer |= {"workspaceAccess": identity.access} | (
                _described(self.record) if self.record else self._remote(identity)
            )
        if self.record and (browser := derive_browser(self.config, self.record, self.disk)):
            answer["browser"] = _described(browser)
        return answer | {"exec": self._exec(host, elevated), "warnings": self._warnings()}

    def _find(self, agent: str | None, field: Any, value: str) -> list[Session]:
        stores = SessionStores()
        stores.locate(self.config, self.disk, only=agent)
        return [session for file in stores.files.values() for session in file.find(field, value)]

    def _remote(self, identity: Identity) -> dict[str, Any]:
        settings, registry = self.agent.sandbox, Registry(self.disk.state_dir, self.config.release)
        registry.refresh()
        if registry.problem:
            raise Unreadable(registry.problem)
        entries = [entry for name in registry.names() if (entry := registry.get(name))]
        entry = next(
            (e for e in entries if (e.scope_key, e.backend) == (identity.scope_key, settings.backend.name)), None
        )
        if entry is None and settings.backend.kind == "unknown":
            raise Refusal(
                "unknown-backend",
                f"the backend {settings.backend.name} is unknown; unless a plugin provides it, every turn fails",
            )
        stale = bool(entry and time.time() > idle_at(entry.last_used_at, settings.idle_hours))
        return {
            "name": entry and entry.name,
            "configHash": None,
            "mounts": [],
            "lastUsedAt": entry and entry.last_used_at,
            "stale": stale,
        }

    def _exec(self, host: str | None, elevated: bool | None) -> dict[str, Any]:
        configured, rights = configured_host(self.config, self.agent), elevation(self.config, self.agent)

        def target(rights_of_sender: bool, elevate: bool | None) -> dict[str, Any]:
            found = exec_target(
                self.config.release,
                sandboxed=self.rule.sandboxed,
                required=self.rule is REQUIRED,
                configured=configured,
                requested=host,
                elevation=rights._replace(allowed=rights.allowed and rights_of_sender),
                elevate=elevate,
            )
            return (
                {"host": found.host} if found.host else {"refused": found.refused, "why": REFUSALS[found.refused or ""]}
            )

        return {"configured": configured or "auto", **target(bool(elevated), elevated), "elevated": target(True, True)}

    def _warnings(self) -> list[str]:
        warnings = []
        if self.rule.sandboxed and self.rule is not REQUIRED and (route := escape_route(self.config, self.agent)):
            warnings.append(f"its commands do not run in this sandbox: {route}")
        settings = self.agent.sandbox
        is_main = session_keys.is_main(self.session.key, self.agent.id, self.config.global_scope)
        differs = settings.mode == "non-main" or (settings.mode == "all" and settings.scope == "session")
        if is_main and differs and self.config.release.direct_message_keys:
            key = f"agent:{self.agent.id}:CHANNEL:ACCOUNT:direct:PEER"
            warnings.append(f"a direct message from a channel lands in this session, but is sandboxed as {key}")
        if self.session.traits.run_time_sandbox:
            warnings.append("it has a worktree or selected skills, so each run picks a sandbox of its own")
        return warnings


def _described(record: Record) -> dict[str, Any]:
    mounts = [{"source": bind.source, "target": bind.target, "readOnly": bind.read_only} for bind in record.binds]
    facts = {"image": record.docker["image"], "user": record.docker.get("user"), "workdir": record.docker["workdir"]}
    return {
        "name": record.name,
        "scopeKey": record.identity.scope_key,
        "configHash": record.config_hash,
        "mounts": mounts,
    } | facts
