"""Images in the place of those that a deployment pulls, made from this machine's programs.

The programs in them are the real ones. What is too large to copy is mounted: see each image's `lent`.
"""

import glob
import hashlib
import io
import os
import re
import subprocess
import sys
import sysconfig
import tarfile
import threading
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import docker

from tests.deploy.programs import run
from tests.lab import images, tools
from tests.lab.site import ROOT

RELEASE = "2026.9.6"
# Prebuilt wheels and Node.js add-ons take these for granted.
_USUAL_LIBRARIES = "libgcc_s.so.1 libstdc++.so.6 libpthread.so.0 libdl.so.2 librt.so.1 libutil.so.1 libm.so.6"
_USERS = {"/etc/passwd": "root:x:0:0::/root:/bin/sh\nnode:x:1000:1000::/home/node:/bin/sh\n"}


class Image(NamedTuple):
    reference: str
    lent: tuple[str, ...] = ()  # folders of this machine, to be mounted read-only at the same path


def _root(copies=(), linked=(), *, files=(), links=(), leave_out=()):
    """The lab's shell tools, `copies` by their path in the image, and the libraries that `linked` need."""
    content = io.BytesIO(images.archive(_USERS | dict(files), links, f"{images.PROGRAMS} cp"))
    listing = subprocess.run(["ldd", "/bin/sh", *linked], capture_output=True, text=True).stdout
    libraries = set(re.findall(r"(/\S+) \(0x", listing))
    libc = next(Path(path) for path in libraries if path.endswith("/libc.so.6") and path.startswith("/lib"))
    libraries |= {str(libc.with_name(name)) for name in _USUAL_LIBRARIES.split()}

    def wanted(entry):
        return None if any(re.search(pattern, entry.name) for pattern in leave_out) else entry

    with tarfile.open(fileobj=content, mode="a", dereference=True) as tar:
        present = set(tar.getnames())
        for path, source in ({os.path.normpath(path): path for path in libraries} | dict(copies)).items():
            if path[1:] not in present:
                tar.add(os.path.realpath(source), path[1:], filter=wanted)
    return content.getvalue()


class Images:
    """Each is made under a name of this run's own, and removed by `close`."""

    def __init__(self):
        self._prefix = f"clawherd-test-{os.getpid()}"
        self._made = []

    def name(self, kind):
        self._made.append(f"{self._prefix}-{kind}:test")
        return self._made[-1]

    def close(self):
        for reference in reversed(self._made):
            with suppress(docker.errors.APIError):
                images.engine().remove_image(reference)

    def clawherd(self):
        """The real Dockerfile, on a base that has this Python."""
        with _package_index() as index:
            arguments = [f"--build-arg=BASE_IMAGE={self._python()}", f"--build-arg=PIP_INDEX_URL={index}"]
            build = [tools.program("docker"), "build", "--network=host", "--force-rm", *arguments, ROOT]
            stage, reference = self.name("build"), self.name("clawherd")  # a stage with no name would stay behind
            for target in (["--target=build", "-t", stage], ["-t", reference]):
                run(*build, *target, env={"DOCKER_BUILDKIT": "0"}, seconds=400)
        return Image(reference)

    def _python(self):
        import pip

        library, program = sysconfig.get_path("stdlib"), os.path.realpath(sys.executable)
        home = f"/usr/local/lib/{os.path.basename(library)}"
        copies = {"/usr/local/bin/python": program, home: library, f"{home}/site-packages/pip": pip.__path__[0]}
        unused = "test|idlelib|tkinter|lib2to3|ensurepip|config-.*|site-packages|EXTERNALLY-MANAGED"
        leave_out = [rf"lib/python[\d.]+/({unused})$", r"\.opt-\d\.pyc$", r"/_?(test|tkinter|xx)\w*\.cpython.*\.so$"]
        linked = [program, *(path for path in glob.glob(f"{library}/lib-dynload/*.so") if "tkinter" not in path)]
        content = _root(copies, linked, leave_out=leave_out)
        return images.load(self.name("python"), content, ["ENV PATH=/usr/local/bin:/bin"])

    def gateway(self):
        """As the official image: uid 1000, the package in /app, no docker command. A mock model runs beside it."""
        package, node = tools.gateway_package(RELEASE), tools.program("node")
        if (package / ".openclaw-lifecycle-pending").exists():
            with tools.exclusive(package.parents[1].name):  # a first start finishes the install, which uid 1000 cannot
                run(node, package / "openclaw.mjs", "--version", env={"HOME": str(tools.LAB / "home")})
        files = {
            "/opt/mock.mjs": (ROOT / "tests/lab/inside_gateway.mjs").read_text(),
            "/opt/idle.mjs": "setInterval(() => {}, 1e9);\n",
            "/opt/entry": '#!/bin/sh\nnode /opt/mock.mjs /opt/idle.mjs /lab/gateway.sock &\ncd /app\nexec "$@"\n',
        }
        content = _root(linked=[node, tools.program("docker")], files=files, links={"/app": str(package)})
        changes = [
            f"ENV PATH=/usr/local/sbin:/usr/local/bin:/bin:{node.parent}",
            "ENV DO_NOT_TRACK=1 OPENCLAW_NO_AUTO_UPDATE=1 OPENCLAW_DISABLE_BONJOUR=1",
            "USER node",
            'ENTRYPOINT ["/opt/entry"]',
        ]
        reference = images.load(self.name("openclaw"), content, changes)
        return Image(reference, (str(package.parents[1]), str(node.parents[1])))

    def docker_cli(self):
        return Image(images.load(self.name("cli"), _root({"/usr/local/bin/docker": tools.program("docker")})))

    def with_host_programs(self, kind, script, changes=()):
        """`script` is its entry point."""
        _, binds = images.host_system()
        links = {name: os.readlink(name) for name in ("/bin", "/sbin", "/lib", "/lib64") if os.path.islink(name)}
        content = images.archive(_USERS | {"/entry": f"#!/bin/sh\n{script}\n"}, links, programs="")
        changes = ["ENV PATH=/usr/sbin:/usr/bin:/sbin:/bin", 'ENTRYPOINT ["/entry"]', *changes]
        return Image(images.load(self.name(kind), content, changes), tuple(bind.split(":")[0] for bind in binds))

    def pause(self):
        changes = ['ENTRYPOINT ["/bin/sleep", "infinity"]']
        return Image(images.load(self.name("pause"), images.archive(programs="sleep"), changes))


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def _package_index():
    """The wheels that the build needs, on loopback: inside it, pip has none of this machine's settings."""
    recipe = (ROOT / "pyproject.toml").read_bytes() + (ROOT / "constraints.txt").read_bytes() + sys.version.encode()
    folder = tools.LAB / f"wheels-{hashlib.sha256(recipe).hexdigest()[:8]}"
    with tools.exclusive("wheels"):
        if not (folder / "complete").exists():
            pip = [sys.executable, "-m", "pip", "download", "--only-binary=:all:", "-c", ROOT / "constraints.txt"]
            run(*pip, "-d", folder, ROOT, "hatchling", seconds=400)
            for wheel in folder.glob("*.whl"):
                project = folder / re.sub(r"[_.]", "-", wheel.name.split("-")[0].lower())
                project.mkdir(exist_ok=True)
                wheel.rename(project / wheel.name)
            (folder / "complete").touch()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
