"""The container engine: a client with a deadline on every call, and the questions that we ask of it."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from desired_state import labels
from desired_state.gateway import EngineMount
from observers.facts import Container, Image, Processes
from observers.processes import beyond_keep_alive

if TYPE_CHECKING:
    from docker import APIClient

READ_SECONDS = 10
WRITE_SECONDS = 60  # a loaded engine is slow to create, start and remove
_REMEMBERED_IMAGES = 32


class EngineDown(Exception):
    """The engine does not answer."""


class EngineRefused(Exception):
    def __init__(self, status: int | None, message: str) -> None:
        self.status = status
        super().__init__(message)


class Engine:
    def __init__(self, *, read_seconds: int = READ_SECONDS, connections: int = 64) -> None:
        self.on_call: Callable[[str, float], None] = lambda call, seconds: None
        self.is_podman = False
        self._read_seconds = read_seconds
        self._connections = connections
        self._clients: dict[bool, APIClient] = {}
        self._version: str | None = None
        self.image_defaults = lru_cache(_REMEMBERED_IMAGES)(self._image_defaults)

    @contextmanager
    def calling(self, call: str, *, slow: bool = False) -> Iterator["APIClient"]:
        """Raises `EngineDown` or `EngineRefused`, whatever the client library raised."""
        # Imported here because commands that need no engine would spend a third of their time on it.
        from docker.errors import APIError, DockerException, InvalidArgument
        from urllib3.exceptions import HTTPError

        started = time.monotonic()
        try:
            yield self._client(slow)
        except APIError as error:
            raise EngineRefused(error.status_code, str(error.explanation or error.status_code).strip()) from None
        except InvalidArgument as error:
            raise EngineRefused(None, str(error)) from None
        except (OSError, DockerException, HTTPError) as error:
            self._clients, self._version = {}, None  # it may come back as another version
            raise EngineDown(_outage(error)) from None
        finally:
            self.on_call(call, time.monotonic() - started)

    def containers(self, **filters: Any) -> list[Container]:
        with self.calling("list") as api:
            return [_container(row) for row in api.containers(all=True, filters=filters) if row.get("Names")]

    def containers_named(self, prefix: str) -> list[Container]:
        return self.containers(name="^/?" + re.sub(r"[^A-Za-z0-9_-]", ".", prefix))

    def inspect(self, container_id: str) -> Any:
        """None if the container is gone."""
        with ignoring(404), self.calling("inspect") as api:
            return api.inspect_container(container_id)
        return None

    def inspect_image(self, reference: str) -> Any:
        with ignoring(400, 404), self.calling("inspect_image") as api:
            return api.inspect_image(reference) if reference.strip() else None
        return None

    def image(self, reference: str) -> Image | None:
        found = self.inspect_image(reference)
        return Image(_bare(found["Id"]), bool((found.get("Config") or {}).get("Entrypoint"))) if found else None

    def processes(self, container_id: str) -> Processes:
        rows = []
        with ignoring(404, 409), self.calling("top") as api:
            columns = "pid,ppid,etime,state,args" if self.is_podman else "-o pid,ppid,etime,state,args"
            rows = api.top(container_id, columns)["Processes"] or []
        return beyond_keep_alive(rows, time.time())

    def usage(self, container_id: str) -> tuple[float, int]:
        """CPU in per cent of one core, and memory without the file cache, as `docker stats` counts them."""
        stats: Any = {}
        with ignoring(404, 409), self.calling("stats") as api:
            stats = api.stats(container_id, stream=False)
        now, before, memory = (stats.get(key) or {} for key in ("cpu_stats", "precpu_stats", "memory_stats"))
        used = now.get("cpu_usage", {}).get("total_usage", 0) - before.get("cpu_usage", {}).get("total_usage", 0)
        elapsed = now.get("system_cpu_usage", 0) - before.get("system_cpu_usage", 0)
        cache = memory.get("stats", {}).get("total_inactive_file", memory.get("stats", {}).get("inactive_file", 0))
        cpu = 100 * used / elapsed * now.get("online_cpus", 1) if elapsed > 0 else 0.0
        return round(cpu, 1), max(memory.get("usage", 0) - cache, 0)

    def ping(self) -> None:
        with self.calling("ping") as api:
            api.ping()

    def is_rootless(self) -> bool:
        with self.calling("info") as api:
            return bool(api.info().get("Rootless"))  # Podman's own field

    def _image_defaults(self, image_id: str) -> Any:
        """An id is a digest of these, so they never change."""
        return (self.inspect_image(image_id) or {}).get("Config") or {}

    def _client(self, slow: bool) -> "APIClient":
        if client := self._clients.get(slow):
            return client
        version = self._version = self._version or self._greet()
        return self._clients.setdefault(slow, self._connect(version, WRITE_SECONDS if slow else self._read_seconds))

    def _greet(self) -> str:
        """Returns the API version. A ping says it, where `/version` would have the engine run other programs."""
        from docker.constants import MINIMUM_DOCKER_API_VERSION

        with self._connect(MINIMUM_DOCKER_API_VERSION, self._read_seconds) as api:
            headers = api.get(f"{api.base_url}/_ping", timeout=api.timeout).headers
        self.is_podman = "Libpod-API-Version" in headers
        return headers.get("API-Version", "auto")

    def _connect(self, version: str, timeout: int) -> "APIClient":
        import docker

        client = docker.from_env(version=version, timeout=timeout, max_pool_size=self._connections).api
        client.trust_env = False  # else every call scans the environment for proxies
        adapter: Any = client.get_adapter(client.base_url)
        if client.base_url.startswith("http+docker://"):
            # The client keeps a pool for each URL, and so for each container, whose sockets wait for the collector.
            pool = adapter.get_connection(client.base_url)
            adapter.get_connection = lambda url, proxies=None: pool
        return client


@contextmanager
def ignoring(*statuses: int) -> Iterator[None]:
    try:
        yield
    except EngineRefused as error:
        if error.status not in statuses:
            raise


def close_stream(stream: Any) -> None:
    with suppress(Exception):  # it has ended already, or is of a kind that cannot be closed, as over SSH
        stream.close()
        stream._response.close()  # which holds the socket open, and which the stream does not close


def timestamp(text: str) -> float:
    return max(datetime.fromisoformat(text).timestamp(), 0.0)


def mount_table(container: Any) -> tuple[EngineMount, ...]:
    mounts = [
        EngineMount(mount.get("Source") or "", mount["Destination"], mount.get("RW", True), mount.get("Type") or "bind")
        for mount in container.get("Mounts") or []
    ]
    tmpfs = (container.get("HostConfig") or {}).get("Tmpfs") or {}
    return tuple(sorted([*mounts, *(EngineMount("", target, kind="tmpfs") for target in tmpfs)]))


def _bare(image_id: str) -> str:
    return image_id.removeprefix("sha256:")


def _container(row: Any) -> Container:
    marks = {
        name: value for name, value in (row["Labels"] or {}).items() if name.startswith(("openclaw.", "clawherd."))
    }
    stated = marks.pop(labels.CREATED_AT_MS, "")
    return Container(
        id=row["Id"],
        name=min(row["Names"], key=lambda name: name.count("/")).removeprefix("/"),  # links add names with a parent
        state=row["State"],
        image_id=_bare(row["ImageID"]),
        built_at=int(stated) / 1000 if re.fullmatch(r"[0-9]{1,15}", stated) else row["Created"],
        labels=marks,
        mounts=mount_table(row),
    )


def _outage(error: Exception) -> str:
    address = re.sub(r"//[^/]*@", "//", os.environ.get("DOCKER_HOST") or "the default socket or the current context")
    if "Permission denied" in str(error):
        return f"the engine at {address} denies access; add this user to the group that owns its socket"
    if "timed out" in str(error).lower():
        return f"the engine at {address} accepts connections but does not answer; restart it"
    return f"no container engine answers at {address}; start Docker, or point DOCKER_HOST at it"
