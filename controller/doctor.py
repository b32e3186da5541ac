"""Checks of the set-up. Each failure says how to mend it."""

import os
from collections.abc import Iterator
from typing import Literal, NamedTuple

from controller import status_socket
from controller.publish import unpublished
from controller.report import survey
from controller.world import World
from desired_state.errors import Refusal
from desired_state.exec_target import escape_route
from desired_state.identity import identify
from desired_state.record import check_creatable, derive
from desired_state.sessions import Session
from observers.gateway import has_run

Level = Literal["ok", "warning", "failure"]


class Check(NamedTuple):
    name: str
    level: Level
    message: str


def checks(world: World) -> Iterator[Check]:
    found = survey(world)
    for condition in found["conditions"]:
        level: Level = "ok" if condition["status"] else "warning" if condition["type"] == "SandboxesUsed" else "failure"
        yield Check(condition["type"], level, condition["message"])
    yield _release(world)
    yield from _images(world)
    yield from _ownership(world)
    yield from _agents(world)
    yield _link(world)
    for row in found["sandboxes"]:
        if row["phase"] == "Failed" or row["reason"] == "NameTaken":
            yield Check("Sandbox", "failure", f"{row['name']}: {row['message']}")


def _release(world: World) -> Check:
    release = world.config.release
    if not release.known:
        return Check(
            "Release",
            "warning",
            f"{release.version} is not in clawherd's table, so it acts only once a hash has matched; upgrade clawherd",
        )
    source = "--release" if world.options.release else world.inputs.detected.evidence
    return Check("Release", "ok", f"{release.version}, going by {source}")


def _images(world: World) -> Iterator[Check]:
    for reference, image in sorted(world.inventory.images.items()):
        if image is None:
            level: Level = "warning" if world.config.herd["pullImages"] else "failure"
            yield Check("Image", level, f"the engine has no image {reference}; build it, or `docker pull` it")
        elif image.id in world.memory.findings.lacks_python:
            yield Check("Image", "warning", f"{reference} has no python3, which the gateway's file tools need; add it")
        else:
            yield Check("Image", "ok", reference)


def _ownership(world: World) -> Iterator[Check]:
    user, disk = world.config.gateway.user, world.inputs.disk
    if os.geteuid() not in (0, user.uid):
        yield Check("User", "failure", f"the gateway is {user} and clawherd is {os.geteuid()}; run it as {user}")
    else:
        yield Check("User", "ok", f"folders are made for {user}")
    agents = [agent for agent in world.config.agents() if agent.sandbox.mode != "off"]
    for folder in sorted({agent.workspace for agent in agents} | {agent.sandbox.workspace_root for agent in agents}):
        status = disk.status(folder)
        if (
            status
            and user.uid not in (0, status.st_uid)
            and not status.st_mode & (0o020 if status.st_gid == user.gid else 0o002)
        ):
            yield Check(
                "Ownership",
                "failure",
                f"the gateway cannot write to {folder}; run `chown -R {user} {disk.local(folder)}`",
            )


def _agents(world: World) -> Iterator[Check]:
    """Whether a first turn of each agent could get its sandbox."""
    config, disk, problems = world.config, world.inputs.disk, []
    for agent in config.agents():
        if agent.sandbox.mode == "off" or agent.sandbox.backend.kind == "remote":
            continue
        try:
            identity = identify(config, agent, Session(f"agent:{agent.id}:first-turn"), disk)
            check_creatable(config, derive(config, identity, disk), disk)
        except Refusal as refusal:
            problems.append(Check("Paths", "failure", f"agent {agent.id}: {refusal}"))
        if route := escape_route(config, agent):
            problems.append(Check("Confinement", "warning", f"agent {agent.id} is sandboxed on paper only: {route}"))
    yield from problems or [Check("Paths", "ok", "every sandboxed agent's folders can be mounted")]


def _link(world: World) -> Check:
    loaded = world.inputs.loaded
    if not loaded.gateway_file:
        level: Level = "warning" if has_run(world.inputs.disk.state_dir) else "ok"
        return Check("Link", level, "there is no gateway config in the state folder, so the YAML stands alone")
    if not loaded.links:
        return Check(
            "Link", "ok", "not linked: the gateway still prunes, even in mid-command; `clawherd link` hands that over"
        )
    if unpublished(loaded):
        return Check(
            "Link",
            "failure",
            "the gateway does not have the YAML's latest edit; run `clawherd run` or `clawherd publish`",
        )
    if status_socket.ask(world.memory.folder, {}) is None:
        return Check(
            "Link", "warning", "no controller runs, so nothing publishes edits or prunes; start `clawherd run`"
        )
    return Check("Link", "ok", f"the gateway includes {loaded.yaml_file}")
