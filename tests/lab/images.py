"""Images made from this machine's own programs, so that no registry is needed."""

import hashlib
import io
import os
import re
import shutil
import subprocess
import tarfile
from functools import cache

import docker

from tests.lab.tools import Missing, exclusive

PROGRAMS = "sh sleep cat ls id touch mkdir rm mv ln env nohup setsid head printenv chmod"


@cache
def engine():
    try:
        return docker.from_env(timeout=120, max_pool_size=32).api
    except docker.errors.DockerException as error:
        raise Missing("no container engine answers") from error


def archive(files=(), links=(), programs=PROGRAMS):
    """A root file system: `programs` with their libraries, and `files` and `links` by path."""
    copied = {f"/bin/{name}": shutil.which(name) for name in programs.split()}
    listing = subprocess.run(["ldd", *copied.values()], capture_output=True, text=True).stdout if copied else ""
    copied |= {path: path for path in re.findall(r"(/\S+) \(0x", listing)}
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w", dereference=True) as tar:
        for path in ("tmp", "etc", "var/tmp"):
            tar.addfile(_entry(path, type=tarfile.DIRTYPE, mode=0o1777 if "tmp" in path else 0o755))
        for path, source in copied.items():
            tar.add(os.path.realpath(source), path.lstrip("/"))
        for path, text in dict(files).items():
            tar.addfile(_entry(path, size=len(text.encode()), mode=0o755), io.BytesIO(text.encode()))
        for path, target in dict(links).items():
            tar.addfile(_entry(path, type=tarfile.SYMTYPE, linkname=target))
    return content.getvalue()


def _entry(path, **fields):
    entry = tarfile.TarInfo(path.lstrip("/"))
    for name, value in fields.items():
        setattr(entry, name, value)
    return entry


def build(reference, files=(), *, python=True, changes=(), api=None):
    """Makes or remakes a small sandbox image. Its python3 only has to be found, not to work."""
    files = {**({"/bin/python3": "#!/bin/sh\n"} if python else {}), **dict(files)}
    return load(reference, archive(files), ["ENV PATH=/bin", *changes], api)


def load(reference, content, changes=(), api=None):
    repository, _, tag = reference.rpartition(":")
    (api or engine()).import_image_from_data(content, repository, tag, changes=list(changes))
    return reference


def _once(kind, recipe, make):
    reference = f"clawherd-test-{kind}:{hashlib.sha256(recipe.encode()).hexdigest()[:8]}"
    with exclusive("images"):
        if not engine().images(reference):
            make(reference)
    return reference


@cache
def sandbox():
    return _once("sandbox", PROGRAMS, build)


@cache
def host_system():
    """An empty image, and the binds that lend it this machine's programs."""
    folders = [folder for folder in ("/usr", "/bin", "/sbin", "/lib", "/lib64") if os.path.exists(folder)]
    links = {folder: os.readlink(folder) for folder in folders if os.path.islink(folder)}
    files = {"/etc/passwd": "root:x:0:0::/root:/bin/sh\nnode:x:1000:1000::/home/node:/bin/sh\n"}
    image = _once("host", f"{links}{files}", lambda reference: load(reference, archive(files, links, programs="")))
    return image, [f"{folder}:{folder}:ro" for folder in folders if folder not in links]
