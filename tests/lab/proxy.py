"""A socket between clawherd and the real engine that can hang, vanish, drop events or repeat an old list."""

import os
import re
import shutil
import socket
import tempfile
import threading
from contextlib import suppress

from tests.lab import images

_REQUEST = re.compile(rb"(GET|POST|DELETE|HEAD) (?:/v[0-9.]+)?(/\S*) HTTP/1")


class EngineProxy:
    def __init__(self):
        self.calls = []
        self.hangs = False
        self.drops_events = False
        self.repeats_full_list = False
        self.before = lambda call: None
        self.after = lambda call: None  # the engine has answered, and the caller has not heard yet
        self._engine = images.engine()._custom_adapter.socket_path
        self._folder = tempfile.mkdtemp()
        self._path = os.path.join(self._folder, "engine.sock")
        self._sockets = []
        self._full_list = b""
        self.env = {"DOCKER_HOST": f"unix://{self._path}"}

    def up(self):
        listener = socket.create_server(self._path, family=socket.AF_UNIX)
        self._sockets.append(listener)
        threading.Thread(target=self._accept, args=[listener], daemon=True).start()
        return self

    def down(self):
        with suppress(FileNotFoundError):
            os.unlink(self._path)
        while self._sockets:
            with suppress(OSError), self._sockets.pop() as end:
                end.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.down()
        shutil.rmtree(self._folder)

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                client, engine = listener.accept()[0], socket.socket(socket.AF_UNIX)
                engine.connect(self._engine)
                self._sockets += [client, engine]
                exchange = {"call": "", "answered": True}
                for pump, ends in (self._request, (client, engine)), (self._reply, (engine, client)):
                    threading.Thread(target=self._pump, args=[pump, *ends, exchange], daemon=True).start()

    def _pump(self, forward, source, target, exchange):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if not self.hangs:
                    forward(data, source, target, exchange)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)
        source.close()

    def _request(self, data, client, engine, exchange):
        if request := _REQUEST.match(data):
            exchange.update(call=b" ".join(request.groups()).decode(), answered=False)
            self.calls.append(exchange["call"])
            self.before(exchange["call"])
            if _is_full_list(exchange["call"]):
                if self.repeats_full_list:
                    return client.sendall(self._full_list)
                self._full_list = b""
        return engine.sendall(data)

    def _reply(self, data, engine, client, exchange):
        if not exchange["answered"]:
            exchange["answered"] = True
            self.after(exchange["call"])
        elif self.drops_events and exchange["call"].startswith("GET /events"):
            return
        if _is_full_list(exchange["call"]):
            self._full_list += data
        client.sendall(data)


def _is_full_list(call):
    return call.startswith("GET /containers/json") and "filters" not in call
