"""The desired record of one sandbox: its name, its mounts and the hash by which the gateway adopts it."""

import re
from dataclasses import dataclass, field
from typing import Literal

from desired_state import security
from desired_state.binds import Bind
from desired_state.config import AgentConfig, Config
from desired_state.errors import Refusal
from desired_state.gateway import Disk, Owner
from desired_state.identity import Identity, sandbox_name
from desired_state.javascript import Serialised, sha256, stringify, trim
from desired_state.merging import SandboxSettings
from desired_state.mounts import MountPlan, plan_mounts
from desired_state.schema import Docker

_ENV_POLICY_EPOCH = "explicit-config-env-v1"
_BROWSER_HASHED = ("cdpPort", "headless", "noVncPort", "vncPort")


@dataclass(frozen=True, slots=True)
class Record:
    identity: Identity
    config_hash: str
    other_hash: str | None  # what a gateway that skipped normalisation would compute instead
    mounts: MountPlan
    docker: Docker = field(repr=False)
    settings: SandboxSettings = field(repr=False, compare=False)

    @property
    def name(self) -> str:
        return self.identity.name

    @property
    def binds(self) -> list[Bind]:
        return [Bind.parse(text) for text in self.mounts.binds]

    @property
    def setup_command(self) -> str:
        command = str(self.docker.get("setupCommand", ""))
        return command if trim(command) else ""

    def accepts(self, config_hash: str | None) -> bool:
        return config_hash is not None and config_hash in (self.config_hash, self.other_hash)


def derive(config: Config, identity: Identity, disk: Disk) -> Record:
    """Raises `Refusal` where the gateway could not even compute the hash. See also `check_creatable`."""
    settings = config.agent(identity.agent).sandbox
    if settings.backend.kind != "container":
        raise Refusal("unknown-backend", f"the backend {settings.backend.name} makes no container that clawherd knows")
    mounts = plan_mounts(config, identity, settings.docker, disk)
    for folder in filter(disk.is_hidden, mounts.folders):
        raise Refusal("path-hidden", f"clawherd cannot see {folder}; mount it into clawherd's container too")

    owner: Owner | None = None
    if not trim(settings.docker.get("user", "")):
        owner = disk.owner(mounts.workspace) or config.gateway.user
        owner = owner if settings.backend.inherits_root or 0 not in owner else None
    user: Docker = {"user": str(owner)} if owner else {}
    docker = settings.docker | user
    if owner not in settings.serialised_docker:
        settings.serialised_docker[owner] = stringify(docker, config.gateway.language)

    config_hash = _hash(config, identity, mounts, settings.serialised_docker[owner])
    if settings.backend.runtime_tag:
        user_choice = "configured-user" if docker.get("user") else "keep-id"
        tmpfs_choice = "configured" if settings.tmpfs_configured else "default"
        config_hash = f"{config_hash}:{settings.backend.runtime_tag}:{user_choice}:{tmpfs_choice}"
    other_hash = None
    if config.release.may_skip_normalisation and settings.docker is not settings.docker_as_written:
        other_hash = _hash(config, identity, mounts, settings.docker_as_written | user)
    return Record(identity, config_hash, other_hash, mounts, docker, settings)


def check_creatable(config: Config, record: Record, disk: Disk) -> None:
    """Raises `Refusal` unless this container may be created."""
    gateway, backend = config.gateway, record.settings.backend
    if record.settings.browser["enabled"] and not backend.browsers:
        raise Refusal("no-browser", f"with a browser, every turn on {backend.name} fails; turn browser.enabled off")
    if backend.runtime_tag:
        tmpfs = record.docker["tmpfs"] if record.settings.tmpfs_configured else []
        security.check_podman_init([*(entry.partition(":")[0] for entry in tmpfs), *(b.target for b in record.binds)])
    roots = (record.mounts.workspace, record.identity.workspace)
    security.check_create(record.docker, roots, gateway, config.release, disk)
    if not (config.release.plans_mounts and backend.translates_sources):
        for folder in record.mounts.folders:
            if gateway.host_path(folder) != folder:
                raise Refusal(
                    "mount-source",
                    f"this gateway hands {folder} to the engine untranslated, and the host has it elsewhere; "
                    "mount it into the gateway's container at the host's path",
                )


def derive_browser(config: Config, owner: Record, disk: Disk) -> Record | None:
    """The browser container that goes with a sandbox, if it gets one."""
    agent = config.agent(owner.identity.agent)
    browser, release = agent.sandbox.browser, config.release
    if not has_browser(config, agent):
        return None
    docker = owner.docker | {
        "image": browser["image"],
        "network": trim(browser["network"]) or "openclaw-sandbox-browser",
    }
    if "binds" in browser:
        docker["binds"] = browser["binds"]
    name = sandbox_name(config, agent, owner.identity.scope_key, owner.identity.scope == "shared", browser=True)
    identity = owner.identity._replace(name=name, attachments=None)
    mounts = plan_mounts(config, identity, docker, disk)
    hashed = {key: value for key, value in browser.items() if key in _BROWSER_HASHED + release.browser_hashed}
    hashed["cdpSourceRange"] = trim(browser.get("cdpSourceRange", "")) or None
    config_hash = _hash(config, identity, mounts, docker, browser=hashed, securityEpoch=release.browser_epoch)
    return Record(identity, config_hash, None, mounts, docker, agent.sandbox)


def has_browser(config: Config, agent: AgentConfig) -> bool:
    if not (agent.sandbox.browser["enabled"] and agent.sandbox.backend.browsers):
        return False
    lists = config.document.get("tools", {}).get("sandbox", {}).get("tools", {})
    lists = lists | agent.entry.get("tools", {}).get("sandbox", {}).get("tools", {})

    def names_browser(key: Literal["allow", "alsoAllow", "deny"]) -> bool:
        patterns = [trim(pattern).lower() for pattern in lists.get(key, [])]
        globs = (re.escape(pattern).replace(r"\*", ".*") for pattern in patterns)
        return bool({"group:ui", "group:openclaw"} & set(patterns)) or any(re.fullmatch(g, "browser") for g in globs)

    by_allowing = config.release.browser_by_allowing
    named = names_browser("allow") or (by_allowing and names_browser("alsoAllow"))
    denied = names_browser("deny") if "deny" in lists else not (by_allowing and named)
    return (named or lists.get("allow") == []) and not denied


def _hash(config: Config, identity: Identity, mounts: MountPlan, docker: Docker | Serialised, **extra: object) -> str:
    release = config.release
    env = config.agent(identity.agent).sandbox.docker["env"]
    passes_secrets = release.passes_secret_env and any(
        release.is_secret_name(trim(name)) and "\0" not in value for name, value in env.items()
    )
    skills = [f"{mount.source}:{mount.target}:ro" for mount in mounts.skills]
    hashed = {
        "agentWorkspaceDir": identity.workspace,
        "createArgsEpoch": release.create_args_epoch,
        "docker": docker,
        "dockerEnvPolicyEpoch": _ENV_POLICY_EPOCH if passes_secrets else None,
        "managedMounts": mounts.binds if release.hashed_mounts == "all" else None,
        "mountFormatVersion": release.mount_format,
        "readOnlyWorkspaceSkillMounts": skills if release.hashed_mounts == "skills" else None,
        "workspaceAccess": identity.access,
        "workspaceDir": mounts.workspace,
    }
    return sha256(stringify(hashed | extra, config.gateway.language))
