"""Builds a container under a staging name: create, start, set up, check. The gateway cannot see it meanwhile."""

import json
import threading
import time
from collections import defaultdict
from contextlib import suppress

from controller import mount_sources
from controller.assessor import sources_mark
from controller.deadline import Stopping, within
from controller.masking import masked
from controller.world import World
from desired_state import labels
from desired_state.config import Config
from desired_state.container_spec import container_spec
from desired_state.errors import Refusal
from desired_state.record import Record, check_creatable
from observers.disk import GatewayDisk
from observers.engine import EngineRefused, close_stream
from observers.facts import Container, Image

_KEPT_OUTPUT_BYTES = 1 << 17
_SHOWN_OUTPUT_CHARS = 600
_ENTRYPOINT_WATCH_SECONDS = 1.0
_CHECK_SECONDS = 20.0


class Builder:
    """A failed build raises `Refusal`; the caller discards what is left of it."""

    def __init__(self, world: World, stopping: threading.Event) -> None:
        self._world = world
        self._engine = world.engine
        self._stopping = stopping
        self._has_python: dict[tuple[str, str], bool] = {}
        self._checking: defaultdict[tuple[str, str], threading.Lock] = defaultdict(threading.Lock)
        self._pulling: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def build(self, config: Config, record: Record, staging_name: str, replaces: Container | None) -> str:
        """Returns the new container's id."""
        image = self._image(config, record.docker["image"])
        disk = self.prepare(config, record)
        rootless = bool(record.settings.backend.runtime_tag) and self._engine.is_rootless()
        spec = container_spec(config, record, seccomp=self._seccomp(config, record, disk), rootless=rootless)
        spec["Labels"] |= {
            labels.CREATED_AT_MS: str(int(time.time() * 1000)),
            labels.OWNER: self._world.memory.owner,
            labels.SOURCES: sources_mark(record, disk),
        }
        with self._engine.calling("create", slow=True) as api:
            container_id: str = api.create_container_from_config(spec, staging_name)["Id"]
        self.start(container_id)
        try:
            self._set_up(config, record, container_id)
            self._check_fitness(config, record, image, container_id, replaces)
        except (EngineRefused, Refusal):
            self.require_running(config, record, container_id)  # if it has exited, that is the cause
            raise
        return container_id

    def prepare(self, config: Config, record: Record) -> GatewayDisk:
        disk = GatewayDisk(config.gateway, self._world.inputs.disk.own_mounts)
        check_creatable(config, record, disk)
        try:
            mount_sources.prepare(record, disk)
        except OSError as error:
            raise Refusal(
                "folder-unwritable", f"cannot create a folder of {record.mounts.workspace}: {error.strerror}"
            ) from None
        return disk

    def start(self, container_id: str) -> None:
        if self._stopping.is_set():
            raise Stopping
        with self._engine.calling("start", slow=True) as api:
            api.start(container_id)

    def watch(self, config: Config, record: Record, container_id: str, seconds: float) -> None:
        """A start can succeed and be followed at once by an exit."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            if self._stopping.wait(0.2):
                raise Stopping
            self.require_running(config, record, container_id)

    def require_running(self, config: Config, record: Record, container_id: str) -> None:
        details = self._engine.inspect(container_id)
        if details is None:
            raise Refusal("build-removed", "someone removed the new container")
        if not details["State"]["Running"]:
            output = b""
            with suppress(EngineRefused), self._engine.calling("logs") as api:
                output = api.logs(container_id, tail=20)
            what = f"the container of {record.docker['image']} exits at once, with code {details['State']['ExitCode']}"
            raise Refusal("exits-at-once", what + _tail(output, config, record))

    def _set_up(self, config: Config, record: Record, container_id: str) -> None:
        if not record.setup_command:
            return
        limit, output = config.herd["setupTimeout"], bytearray()
        try:
            code = self._run(container_id, [config.release.shell, "-lc", record.setup_command], limit, output)
        except TimeoutError:
            what = f"setupCommand did not end within clawherd.setupTimeout ({limit:g} s)"
            raise Refusal("setup-timed-out", what + _tail(bytes(output), config, record)) from None
        if code != 0:
            raise Refusal(
                "setup-failed", f"setupCommand exited with code {code}" + _tail(bytes(output), config, record)
            )

    def _check_fitness(
        self, config: Config, record: Record, image: Image, container_id: str, replaces: Container | None
    ) -> None:
        """Once for each image and set-up, not for each container."""
        recipe = image.id, record.setup_command
        with self._checking[recipe]:
            if recipe not in self._has_python:
                if image.has_entrypoint:
                    self.watch(config, record, container_id, _ENTRYPOINT_WATCH_SECONDS)
                has_python = self._runs_python(container_id)
                self.require_running(config, record, container_id)
                self._has_python[recipe] = has_python
                with self._world.lock:
                    findings = self._world.memory.findings
                    others = [image_id for image_id in findings.lacks_python if image_id != image.id]
                    findings.lacks_python = others[-100:] + [image.id] * (not has_python)
        loses_file_tools = replaces and not self._has_python[recipe] and replaces.image_id != image.id
        if replaces and loses_file_tools and replaces.running and self._runs_python(replaces.id):
            raise Refusal(
                "image-unfit",
                f"the image {record.docker['image']} has no python3, which the gateway's file tools need, so the "
                "working container stays; add python3, or run `clawherd recreate`",
            )

    def _runs_python(self, container_id: str) -> bool:
        try:
            return self._run(container_id, ["sh", "-c", "command -v python3"], _CHECK_SECONDS, bytearray()) == 0
        except TimeoutError:
            raise Refusal("unresponsive", f"a command in the container took over {_CHECK_SECONDS:g} s") from None

    def _run(self, container_id: str, command: list[str], seconds: float, output: bytearray) -> int | None:
        def follow() -> int | None:
            with self._engine.calling("exec", slow=True) as api:
                exec_id = api.exec_create(container_id, command)["Id"]
                for chunk in (stream := api.exec_start(exec_id, stream=True)):
                    output.extend(chunk)
                    del output[:-_KEPT_OUTPUT_BYTES]
                close_stream(stream)
                pause = 0.002  # most have ended by now, but one may close its output and go on
                while (result := api.exec_inspect(exec_id))["Running"]:
                    time.sleep(pause := min(2 * pause, 0.2))
            code: int | None = result["ExitCode"]
            return code

        return within(seconds, self._stopping, follow)

    def _image(self, config: Config, reference: str) -> Image:
        images = self._world.inventory.images
        if images.get(reference) is None and config.herd["pullImages"]:
            with self._pulling[reference]:
                self._world.observe_images([reference])
                if images[reference] is None:
                    self._pull(reference, config.herd["pullTimeout"])
                    self._world.observe_images([reference])
        if image := images.get(reference):
            return image
        raise Refusal("image-missing", f"the engine has no image {reference}; build or pull it")

    def _pull(self, reference: str, seconds: float) -> None:
        abandoned = threading.Event()

        def follow() -> None:
            with self._engine.calling("pull", slow=True) as api:
                api.reload_config()  # credentials may have been added since we connected
                for progress in api.pull(reference, stream=True, decode=True):
                    if "error" in progress:
                        raise EngineRefused(None, progress["error"])
                    if abandoned.is_set():
                        return

        try:
            within(seconds, self._stopping, follow)
        except (EngineRefused, TimeoutError) as error:
            cause = str(error) or f"it took longer than clawherd.pullTimeout ({seconds:g} s)"
            raise Refusal("pull-failed", f"cannot pull {reference}: {cause}") from None
        finally:
            abandoned.set()

    def _seccomp(self, config: Config, record: Record, disk: GatewayDisk) -> str | None:
        profile = record.docker.get("seccompProfile")
        if not profile or profile == "builtin" or self._engine.is_podman:
            return None
        try:
            with open(disk.local(disk.real_path(config.gateway.expand(profile))) or profile, "rb") as file:
                return json.dumps(json.load(file), separators=(",", ":"), ensure_ascii=False)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", "it is not JSON")
            raise Refusal("seccomp-unreadable", f"cannot read the seccomp profile {profile}: {cause}") from None


def secrets_of(config: Config, record: Record) -> list[str]:
    return [*record.docker["env"].values(), *config.substituted.values(), record.setup_command]


def _tail(output: bytes, config: Config, record: Record) -> str:
    text = masked(output.decode(errors="replace"), secrets_of(config, record)).strip()
    return f": {text[-_SHOWN_OUTPUT_CHARS:]}" if text else ""
