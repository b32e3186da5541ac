"""Installs the programs that tests use. `python -m tests.lab.tools` installs what it can ahead of a run."""

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

LAB = Path(os.environ.get("CLAWHERD_LAB") or Path(tempfile.gettempdir(), f"clawherd-lab-{os.getuid()}"))

# Program: package.
DEBIAN = {
    "docker": "docker.io",
    "dockerd": "docker.io",
    "git": "git",
    "podman": "podman",
    "catatonit": "catatonit",
    "newuidmap": "uidmap",
    "ssh": "openssh-client",
    "sshd": "openssh-server",
    "containerd": "containerd",
    "docker-registry": "docker-registry",
    "ip": "iproute2",
    "openssl": "openssl",
    "prometheus": "prometheus",
    "promtool": "prometheus",
    "systemd-analyze": "systemd",
    "/usr/lib/cni/bridge": "containernetworking-plugins",
}
CONDA_FORGE = {
    "node": "nodejs>=24",
    "actionlint": "actionlint",
    "docker-compose": "docker-compose",
    "etcd": "etcd",
    "helm": "kubernetes-helm",
    "kube-apiserver": "kubernetes-server",  # with the scheduler, the controller manager and the kubelet beside it
    "kubectl": "kubernetes-client",
}
GATEWAY_RELEASES = ["2026.9.6", "2026.5.22"]


class Missing(Exception):
    """A test that meets this is skipped, except in CI."""


@contextmanager
def exclusive(name):
    LAB.mkdir(parents=True, exist_ok=True)
    with open(LAB / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _install(*command, **options):
    print("Installing:", *command, file=sys.stderr)
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    if done.returncode:
        raise Missing(f"{command[0]} failed: {done.stdout[-2000:]}")


def _on_path(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/sbin")


def debian(*names):
    with exclusive("apt"):
        if packages := sorted({DEBIAN[name] for name in names if not _on_path(name)}):
            if os.geteuid() != 0 or not shutil.which("apt-get"):
                raise Missing(f"install {' and '.join(packages)}")
            _install("apt-get", "update", "-qq")
            env = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
            _install("apt-get", "install", "-y", "-qq", "--no-install-recommends", *packages, env=env)


def program(name):
    """The path of a program, which is installed first if need be."""
    if name in DEBIAN:
        debian(name)
        return Path(_on_path(name))
    path = LAB / name / "bin" / name
    with exclusive("conda"):
        if path.exists():
            return path
        if shutil.which("micromamba"):
            _install("micromamba", "create", "-q", "-y", "-p", LAB / name, "-c", "conda-forge", CONDA_FORGE[name])
            return path
    if found := shutil.which(name):
        return Path(found).resolve()
    raise Missing(f"install {CONDA_FORGE[name]}, or micromamba")


def gateway_package(release):
    """The folder of an unmodified gateway release, from npm."""
    folder, node = LAB / f"openclaw-{release}", program("node")
    if int(subprocess.check_output([node, "-p", "parseInt(process.versions.node)"])) < 24:
        raise Missing("install Node.js 24 or newer, or micromamba")
    with exclusive(folder.name):
        if not (folder / "installed").exists():
            folder.mkdir(exist_ok=True)
            env = os.environ | {"PATH": f"{node.parent}:{os.environ['PATH']}"}
            flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
            _install("npm", "install", "--prefix", folder, *flags, f"openclaw@{release}", env=env)
            (folder / "installed").touch()
    return folder / "node_modules/openclaw"


def main():
    with ThreadPoolExecutor(3) as pool:
        jobs = [pool.submit(debian, *DEBIAN), *(pool.submit(gateway_package, r) for r in GATEWAY_RELEASES)]
        jobs += [pool.submit(program, name) for name in CONDA_FORGE]
    for problem in {str(job.exception()) for job in jobs if job.exception()}:
        print(f"Some tests cannot run: {problem}", file=sys.stderr)


if __name__ == "__main__":
    main()
