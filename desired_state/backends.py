"""Where sandboxes can run. Only those on a local container engine are ours to manage."""

from typing import Literal, NamedTuple


class Backend(NamedTuple):
    name: str
    kind: Literal["container", "remote", "unknown"]
    name_prefix: str = ""
    runtime_tag: str | None = None  # appended to the hash, with how the user and the tmpfs list were chosen
    inherits_root: bool = True  # takes its user from a folder that root owns
    translates_sources: bool = False
    browsers: bool = False
    holds: str = "whatever its plugin keeps there"  # what removing one destroys


BACKENDS = {
    row.name: row
    for row in (
        Backend("docker", "container", translates_sources=True, browsers=True),
        Backend("podman", "container", "podman-", "podman-runtime-v9", inherits_root=False),
        Backend("ssh", "remote", holds="its workspace on the SSH target, which is the only copy"),
        Backend("openshell", "remote", holds="its OpenShell workspace, the only copy unless the mode is mirror"),
        Backend("crabbox", "remote", holds="the leased machine and its workspace, which is the only copy"),
    )
}


def backend_named(name: str) -> Backend:
    return BACKENDS.get(name) or Backend(name, "unknown")
