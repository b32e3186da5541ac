"""What differs between gateway releases. A new release is one more row here, and its recorded cases."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal

from desired_state import reserved_variables as names

_SECRET_ENDINGS = r".*(API_KEY|TOKEN|PASSWORD|PRIVATE_KEY|SECRET)|AWS_SECRET_(ACCESS_)?KEY"
_ADMIN_KEYS = r"|.*_ADMIN_KEY"
_PROVIDER_KEYS = r"|(AZURE_)?SPEECH_(KEY|REGION)|FAL_KEY|MINIMAX_CODE_PLAN_KEY"

_FIRST_CHANNELS = "discord googlechat imessage irc signal slack telegram webchat whatsapp"
# Those that come with some later release. The gateway also knows the channels of plugins installed in it.
_CHANNELS = f"""{_FIRST_CHANNELS} a2a buzz clickclack feishu line matrix mattermost msteams nextcloud-talk nostr
openclaw-weixin qqbot raft reef sms synology-chat tlon twitch wecom yuanbao zalo zalouser"""
_CASED_GROUPS = ("signal:group:", "matrix:group:", "matrix:channel:")


@dataclass(frozen=True, kw_only=True)
class Release:
    version: str
    known: bool = True  # false for a release that borrows its nearest neighbour's row

    # Config
    roster: Literal["list", "entries"] = "list"
    absent_keys: frozenset[str] = frozenset({"perSession", "browser.noVncEnabled"})
    setup_command_lists: bool = True
    trims_binds: bool = True  # before it requires an absolute source
    vets_browser_binds: bool = True  # when it loads the config
    unset_variable_is_error: bool = False
    reserved_variables: str = field(default=names.RESERVED_2026_5, repr=False)
    untrusted_variables: str | None = field(default=names.UNTRUSTED_2026_5, repr=False)  # None: `.env` may set any
    include_roots: bool = True  # reads OPENCLAW_INCLUDE_ROOTS
    user_dotenv: bool = True  # reads ~/.config/openclaw/gateway.env
    bare_env_names: bool = True  # variables may stand directly in `env`, beside `env.vars`
    vets_env_block: bool = True  # skips values that are blank or refer to a variable
    may_skip_normalisation: bool = True  # the running gateway then hashes tildes and lists as written
    workspaces_nest: bool = True  # other agents' workspaces lie in `agents.defaults.workspace`
    workspace_variable: bool = True
    default_workspace_follows_state: bool = False

    # Sessions
    key_syntax: Literal["lenient", "no-empty-pieces", "strict"] = "lenient"
    direct_message_keys: bool = True
    spawned_workspaces: bool = True
    spawned_cwd: bool = False
    isolation_subjects: bool = False  # required sessions and attachments
    opt_outs: bool = False  # a chat's `sandboxMode`
    explicit_session_ids: bool = True
    new_ids_go_to_owner: bool = False  # an unknown `--session-id` otherwise goes to the agent `main`
    peer_may_be_key: bool = False  # `--to agent:ops:main`
    resolves_main_aliases: bool = False  # under the global scope, an agent's main key stands for `global`
    channels: str = field(default=_CHANNELS, repr=False)  # whose groups `--to` can name
    cased_groups: tuple[str, ...] = ("signal:group:",)  # whose ids keep their case

    # Names and mounts
    naming: Literal["readable", "digest"] = "readable"
    read_only_under: frozenset[str] = frozenset({"none", "ro"})
    read_only_needs_agent_workspace: bool = False
    skill_mounts_under: frozenset[str] = frozenset()
    bind_options: tuple[str, str] = (":z", ":ro,z")  # writable, read-only
    plans_mounts: bool = False  # merges binds by target, translates sources, and refuses a hot container without them

    # Hash
    mount_format: int | None = 2
    create_args_epoch: str | None = None
    hashed_mounts: Literal["none", "skills", "all"] = "none"
    secret_names: str = _SECRET_ENDINGS
    browser_epoch: str = "2026-05-12-cdp-relay-auth"
    browser_hashed: tuple[str, ...] = ("enableNoVnc", "autoStartTimeoutMs")  # besides ports and `headless`
    browser_by_allowing: bool = True  # allowing the tool lifts its default denial, and `alsoAllow` counts

    # Create call
    init: bool = False
    env_file: bool = False
    passes_secret_env: bool = True
    marks_env: bool = True
    shell: str = "/bin/sh"
    blocks_home_secrets: bool = True
    blocks_parents: bool = False

    # Stores and turns
    registry: Literal["one-file", "file-each", "sqlite"] = "file-each"
    session_schema: int | None = None  # the SQLite `user_version`; None for `sessions.json`
    registry_schema: int | None = None
    leases: bool = False
    turn_lead: float = 20.0  # seconds from a turn's first write to its row until the row says that it runs
    exec_rules: Literal["no-auto", "auto", "auto-means-unset"] = "auto"

    def is_secret_name(self, name: str) -> bool:
        return re.fullmatch(self.secret_names, name, re.IGNORECASE | re.DOTALL) is not None


_2026_5 = Release(version="2026.5.22")
_2026_2 = replace(
    _2026_5,
    version="2026.2.26",
    absent_keys=frozenset({"backend", "ssh", "docker.gpus", "browser.noVncEnabled"}),
    setup_command_lists=False,
    vets_browser_binds=False,
    unset_variable_is_error=True,
    reserved_variables=names.RESERVED_2026_2,
    untrusted_variables=None,
    include_roots=False,
    user_dotenv=False,
    vets_env_block=False,
    workspaces_nest=False,
    workspace_variable=False,
    direct_message_keys=False,
    spawned_workspaces=False,
    explicit_session_ids=False,
    channels=_FIRST_CHANNELS,
    cased_groups=(),
    read_only_under=frozenset({"ro"}),
    read_only_needs_agent_workspace=True,
    bind_options=("", ":ro"),
    mount_format=None,
    browser_epoch="2026-02-21-novnc-auth-default",
    browser_hashed=("enableNoVnc",),
    browser_by_allowing=False,
    passes_secret_env=False,
    marks_env=False,
    shell="sh",
    blocks_home_secrets=False,
    registry="one-file",
    exec_rules="no-auto",
)
_2026_6 = replace(
    _2026_5,
    version="2026.6.35",
    reserved_variables=names.RESERVED_2026_6,
    untrusted_variables=names.UNTRUSTED_2026_6,
    peer_may_be_key=True,
    cased_groups=_CASED_GROUPS,
    skill_mounts_under=frozenset({"rw"}),
    mount_format=3,
    create_args_epoch="2026-07-10-init",
    hashed_mounts="skills",
    init=True,
    blocks_parents=True,
    registry="sqlite",
    registry_schema=1,
)
_2026_7 = replace(
    _2026_6,
    version="2026.7.35",
    reserved_variables=names.RESERVED_2026_7,
    untrusted_variables=names.UNTRUSTED_2026_7,
    key_syntax="no-empty-pieces",
    create_args_epoch=None,
    secret_names=_SECRET_ENDINGS + _ADMIN_KEYS,
    init=False,
)
_2026_9_6 = Release(
    version="2026.9.6",
    roster="entries",
    absent_keys=frozenset({"perSession", "browser.enableNoVnc"}),
    reserved_variables=names.RESERVED_2026_9,
    untrusted_variables=names.UNTRUSTED_2026_9,
    bare_env_names=False,
    trims_binds=False,
    may_skip_normalisation=False,
    default_workspace_follows_state=True,
    key_syntax="strict",
    spawned_cwd=True,
    isolation_subjects=True,
    opt_outs=True,
    new_ids_go_to_owner=True,
    peer_may_be_key=True,
    resolves_main_aliases=True,
    cased_groups=_CASED_GROUPS,
    naming="digest",
    read_only_under=frozenset({"ro"}),
    skill_mounts_under=frozenset({"none", "rw"}),
    plans_mounts=True,
    mount_format=4,
    create_args_epoch="2026-08-25-container-env-file",
    hashed_mounts="all",
    secret_names=_SECRET_ENDINGS + _ADMIN_KEYS + _PROVIDER_KEYS,
    browser_hashed=("noVncEnabled", "autoStartTimeoutMs"),
    init=True,
    env_file=True,
    blocks_parents=True,
    registry="sqlite",
    session_schema=23,
    registry_schema=18,
    leases=True,
    turn_lead=1.0,
    exec_rules="auto-means-unset",
)
_2026_9_5 = replace(_2026_9_6, version="2026.9.5", opt_outs=False, session_schema=21, registry_schema=17)

RELEASES = {row.version: row for row in (_2026_2, _2026_5, _2026_6, _2026_7, _2026_9_5, _2026_9_6)}
NEWEST = _2026_9_6
VERSION = re.compile(r"([0-9]{4})\.([0-9]{1,4})\.([0-9]{1,4})(-[\w.]+)?", re.ASCII)


def release_for(version: str) -> Release:
    """The row of `version`. An unknown one borrows the nearest row, which the controller must then prove."""
    if version in RELEASES:
        return RELEASES[version]

    def place(text: str) -> int:
        year, month, number = map(int, re.findall(r"[0-9]+", text)[:3])
        return (year * 12 + month) * 1000 + number

    nearest = min(reversed(RELEASES.values()), key=lambda row: abs(place(row.version) - place(version)))
    return replace(nearest, version=version, known=False)
