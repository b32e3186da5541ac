"""`/metrics`, `/healthz` and `/readyz`. Read-only, and none of them calls the engine."""

import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest

from controller.loop import Controller

_SILENT_SECONDS = 120


class Endpoints(ThreadingHTTPServer):
    """Listens from the start, so that a probe finds the process alive while it waits for a hung engine."""

    def __init__(self, host: str, port: int, registry: CollectorRegistry) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)
        self.registry = registry
        self.controller: Controller | None = None
        threading.Thread(target=self.serve_forever, args=[60], daemon=True).start()

    def answer(self, path: str) -> tuple[int, bytes]:
        controller = self.controller
        if path == "/metrics":
            return 200, generate_latest(self.registry)
        if path == "/healthz":
            stuck = controller and time.monotonic() - controller.beat_at > _SILENT_SECONDS
            return (503, b"the loop is stuck\n") if stuck else (200, b"ok\n")
        if path != "/readyz":
            return 404, b"try /metrics, /healthz or /readyz\n"
        if not (controller and controller.has_planned):
            return 503, b"starting\n"
        return (503, b"the engine does not answer\n") if controller.world.engine_problem else (200, b"ok\n")


class _Handler(BaseHTTPRequestHandler):
    server: Endpoints
    timeout = 10

    def do_GET(self) -> None:
        status, body = self.server.answer(self.path.partition("?")[0])
        self.send_response(status)
        self.send_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Probes would drown the log."""
