"""The part of the gateway's config that bears on sandboxes, and the controller's own settings.

These are typed dictionaries because the hash needs values as written: a key that is absent stays absent.
Sandbox sections are closed, as in the gateway. The sections around them hold much else, which passes unread.
"""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, WithJsonSchema, with_config
from typing_extensions import TypedDict

_closed = with_config(ConfigDict(extra="forbid", strict=True, allow_inf_nan=False))
_open = with_config(ConfigDict(extra="allow", strict=True))
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION_PART = r"([0-9]+(?:\.[0-9]+)?) ?(ms|s|m|h|d) ?"


def _whole(value: object) -> object:
    """JavaScript has one kind of number, so `2.0` is an integer."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _seconds(value: object) -> object:
    if not isinstance(value, str):
        return value
    if not re.fullmatch(f"({_DURATION_PART})+", value):
        raise ValueError("must be a duration such as 30s, 5m or 1h30m")
    return sum(float(amount) * _SECONDS[unit] for amount, unit in re.findall(_DURATION_PART, value))


Count = Annotated[int, Field(ge=0, lt=2**53), BeforeValidator(_whole)]
Positive = Annotated[int, Field(gt=0, lt=2**53), BeforeValidator(_whole)]
Filled = Annotated[str, Field(min_length=1)]
Duration = Annotated[
    float,
    Field(ge=0, le=10 * 365 * 86400),
    BeforeValidator(_seconds),
    WithJsonSchema({"type": ["string", "number"], "pattern": f"^({_DURATION_PART})+$"}),
]
Mode = Literal["off", "non-main", "all"]
Scope = Literal["session", "agent", "shared"]
Access = Literal["none", "ro", "rw"]


@_closed
class Ulimit(TypedDict, total=False):
    soft: Count
    hard: Count


@_closed
class Docker(TypedDict, total=False):
    image: str
    containerPrefix: str
    workdir: str
    readOnlyRoot: bool
    tmpfs: list[str]
    network: str
    user: str
    capDrop: list[str]
    env: dict[str, str]
    setupCommand: str | list[str]
    pidsLimit: Positive
    memory: str | float
    memorySwap: str | float
    cpus: Annotated[float, Field(gt=0)]
    gpus: Filled
    ulimits: dict[str, str | float | Ulimit]
    seccompProfile: str
    apparmorProfile: str
    dns: list[str]
    extraHosts: list[str]
    binds: list[str]
    dangerouslyAllowReservedContainerTargets: bool
    dangerouslyAllowExternalBindSources: bool
    dangerouslyAllowContainerNamespaceJoin: bool


@_closed
class Browser(TypedDict, total=False):
    enabled: bool
    image: str
    containerPrefix: str
    network: str
    cdpPort: Positive
    cdpSourceRange: str
    vncPort: Positive
    noVncPort: Positive
    headless: bool
    noVncEnabled: bool
    enableNoVnc: bool
    allowHostControl: bool
    autoStart: bool
    autoStartTimeoutMs: Positive
    binds: list[str]


@_closed
class Ssh(TypedDict, total=False):
    target: Filled
    command: Filled
    workspaceRoot: Filled
    strictHostKeyChecking: bool
    updateHostKeys: bool
    identityFile: Filled
    certificateFile: Filled
    knownHostsFile: Filled
    identityData: str | dict[str, str]
    certificateData: str | dict[str, str]
    knownHostsData: str | dict[str, str]


@_closed
class Prune(TypedDict, total=False):
    idleHours: Count
    maxAgeDays: Count


@_closed
class Sandbox(TypedDict, total=False):
    mode: Mode
    backend: Filled
    scope: Scope
    perSession: bool
    workspaceAccess: Access
    workspaceRoot: str
    sessionToolsVisibility: Literal["spawned", "all"]
    docker: Docker
    browser: Browser
    ssh: Ssh
    prune: Prune


@_open
class ToolLists(TypedDict, total=False):
    allow: list[str]
    alsoAllow: list[str]
    deny: list[str]


@_open
class SandboxTools(TypedDict, total=False):
    tools: ToolLists


@_open
class Exec(TypedDict, total=False):
    host: Literal["auto", "sandbox", "gateway", "node"]


@_open
class Elevated(TypedDict, total=False):
    enabled: bool
    allowFrom: dict[str, Any]


@_open
class Tools(TypedDict, total=False):
    sandbox: SandboxTools
    exec: Exec
    elevated: Elevated


@_open
class Agent(TypedDict, total=False):
    id: str
    default: bool
    workspace: str
    sandbox: Sandbox
    tools: Tools
    runtime: dict[str, Any]


@_open
class AgentDefaults(TypedDict, total=False):
    workspace: str
    sandbox: Sandbox
    timeoutSeconds: Count
    elevatedDefault: str


AgentList = list[Agent]


@_open
class Agents(TypedDict, total=False):
    ownership: Literal["explicit"]
    defaults: AgentDefaults
    entries: dict[str, Agent]
    list: AgentList


@_open
class SessionRouting(TypedDict, total=False):
    scope: Literal["per-sender", "global"]
    dmScope: str
    store: str


@_open
class Reload(TypedDict, total=False):
    mode: str


@_open
class GatewayProcess(TypedDict, total=False):
    reload: Reload


@_closed
class Herd(TypedDict, total=False):
    keepWarm: list[str]
    maxSandboxes: Count
    hotWindow: Duration
    leftoverProcessLimit: Duration | None
    pullImages: bool
    pullTimeout: Duration
    setupTimeout: Duration
    resyncInterval: Annotated[Duration, Field(ge=1)]


@_open
class Document(TypedDict, total=False):
    agents: Agents
    session: SessionRouting
    tools: Tools
    gateway: GatewayProcess
    env: dict[str, Any]
    clawherd: Herd
