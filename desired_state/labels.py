"""The labels on a sandbox container."""

SANDBOX = "openclaw.sandbox"
BROWSER = "openclaw.sandboxBrowser"
SCOPE_KEY = "openclaw.sessionKey"
CREATED_AT_MS = "openclaw.createdAtMs"
CONFIG_HASH = "openclaw.configHash"
MOUNT_FORMAT = "openclaw.mountFormatVersion"
CREATE_ARGS_EPOCH = "openclaw.createArgsEpoch"

OWNER = "clawherd.owner"
SOURCES = "clawherd.sources"  # which folders, by inode, were mounted
