"""A one-node Kubernetes cluster of the real programs.

It has network, mount and process namespaces of its own, so it reaches nothing outside, changes nothing on this
machine, and ends with its first process.
"""

import glob
import json
import os
import secrets
import subprocess
from contextlib import suppress

import yaml

from tests.deploy.programs import CHART, run
from tests.lab import tools
from tests.lab.site import eventually

NODE = "10.250.0.1"
_RUNTIME = "/run/containerd/containerd.sock"
# The kubelet sets these for the whole machine unless it finds them set.
_KERNEL_SETTINGS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
}


class Cluster:
    def __init__(self, folder):
        folder.mkdir()
        self.folder = folder
        self._programs = tools.program("kube-apiserver").parent
        self._env = {"KUBECONFIG": str(folder / "kubeconfig"), "HOME": str(folder)}
        self._daemons = []
        namespaces = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        first = ["sh", "-c", "echo started; cat; true"]  # it reaps orphans, and ends when our end of its input closes
        self._holder = subprocess.Popen([*namespaces, *first], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if not self._holder.stdout.readline():
            raise tools.Missing("this test needs to make namespaces")
        held = f"/proc/{self._holder.pid}/ns"
        self._enter = ["nsenter", f"--net={held}/net", f"--mount={held}/mnt", f"--pid={held}/pid_for_children"]

    def run(self, *command, **details):
        return run(*self._enter, *command, env=self._env, **details)

    def start(self, *command):
        env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": str(self.folder)}
        with open(self.folder / f"{os.path.basename(command[0])}.log", "a") as log:
            self._daemons.append(subprocess.Popen([*self._enter, *map(str, command)], env=env, stdout=log, stderr=log))

    def kubectl(self, *arguments, **details):
        return self.run(tools.program("kubectl"), *arguments, **details)

    def ctr(self, *arguments):
        return self.run(tools.program("containerd").with_name("ctr"), "--namespace=k8s.io", *arguments)

    def get(self, *what):
        return json.loads(self.kubectl("get", *what, "--ignore-not-found", "-o", "json") or "{}")

    def apply(self, *objects):
        self.kubectl("apply", "-f", "-", stdin=yaml.safe_dump_all(objects))

    def deploy(self, release, values):
        command = [tools.program("helm"), "upgrade", "--install", release, CHART, "--values=-"]
        return self.run(*command, stdin=yaml.safe_dump(values))

    def _write(self, name, content):
        (self.folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return self.folder / name

    def start_api(self):
        ip, key, certificate = tools.program("ip"), self.folder / "key.pem", self.folder / "certificate.pem"
        self.run(
            "sh",
            "-ec",
            f"{ip} link set lo up; {ip} link add pods type bridge; {ip} address add {NODE}/24 dev pods; "
            f"{ip} link set pods up; for folder in /run /var/lib /var/log; do mount -t tmpfs none $folder; done",
        )
        subject = ["-subj", "/CN=lab", "-addext", f"subjectAltName=IP:{NODE}", "-keyout", key, "-out", certificate]
        run(tools.program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject)
        token, server = secrets.token_hex(16), {"server": f"https://{NODE}:6443"}
        self._write(
            "kubeconfig",
            {
                "clusters": [{"name": "lab", "cluster": server | {"certificate-authority": str(certificate)}}],
                "users": [{"name": "lab", "user": {"token": token}}],
                "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
                "current-context": "lab",
            },
        ).chmod(0o600)
        self.start(tools.program("etcd"), "--data-dir=/run/etcd")
        self.start(
            self._programs / "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            f"--advertise-address={NODE}",
            "--service-cluster-ip-range=10.251.0.0/24",
            f"--tls-cert-file={certificate}",
            f"--tls-private-key-file={key}",
            f"--token-auth-file={self._write('tokens', f'{token},admin,admin,system:masters')}",
            f"--service-account-issuer={server['server']}",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--kubelet-preferred-address-types=InternalIP",
            "--allow-privileged",
        )
        ready = f"{tools.program('kubectl')} get --raw /readyz || true"
        eventually(lambda: self.run("sh", "-c", ready) == "ok", 120)

    def start_node(self, pause, *references):
        """The kubelet and containerd, which is given these images of the lab's engine."""
        bridge = {"type": "bridge", "bridge": "pods", "ipam": {"type": "host-local", "subnet": f"{NODE[:-1]}0/24"}}
        self._write("pods.conflist", {"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]})
        runtime = f"""
            version = 2
            root = "{self.folder}/containerd"
            [plugins."io.containerd.internal.v1.opt"]
            path = "/run/opt"
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "{pause}"
            restrict_oom_score_adj = true
            disable_apparmor = true
            cni = {{bin_dir = "{tools.program("/usr/lib/cni/bridge").parent}", conf_dir = "{self.folder}"}}
        """
        self.start(tools.program("containerd"), "--config", self._write("containerd.toml", runtime))
        for name in ("kube-controller-manager", "kube-scheduler"):
            self.start(self._programs / name, f"--kubeconfig={self.folder}/kubeconfig", "--leader-elect=false")
        for name, value in _KERNEL_SETTINGS.items():
            self.run("mount", "--bind", self._write(name.replace("/", "."), f"{value}\n"), f"/proc/sys/{name}")
        # On disk, but at a path short enough for the kubelet's sockets.
        for folder in f"{self.folder}/kubelet", "/var/lib/kubelet":
            self.run("mkdir", folder)
        self.run("mount", "--bind", f"{self.folder}/kubelet", "/var/lib/kubelet")
        archive = self.folder / "images.tar"
        run(tools.program("docker"), "save", "-o", archive, pause, *references)
        self.ctr("images", "import", archive)
        archive.unlink()
        kubelet = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "containerRuntimeEndpoint": f"unix://{_RUNTIME}",
            "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"},
            "cgroupsPerQOS": False,
            "enforceNodeAllocatable": [],
            "failCgroupV1": False,
            "failSwapOn": False,
            "oomScoreAdj": 0,
            "maxOpenFiles": 1024,
            "makeIPTablesUtilChains": False,
            "resolvConf": "",
            "evictionHard": {"memory.available": "1Mi"},
            "imageGCHighThresholdPercent": 100,
            # A ConfigMap's change, and a crashed container's next start, in seconds instead of minutes.
            "syncFrequency": "2s",
            "featureGates": {"KubeletCrashLoopBackOffMax": True},
            "crashLoopBackOff": {"maxContainerRestartPeriod": "5s"},
        }
        self.start(
            self._programs / "kubelet",
            f"--config={self._write('kubelet.yaml', kubelet)}",
            f"--kubeconfig={self.folder}/kubeconfig",
            f"--node-ip={NODE}",
            "--hostname-override=node",
        )

    def add_volume(self, folder):
        on_node = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["node"]}]}
        spec = {
            "capacity": {"storage": "10Gi"},
            "accessModes": ["ReadWriteOnce"],
            "local": {"path": str(folder)},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [on_node]}},
        }
        self.apply({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "home"}, "spec": spec})

    def close(self):
        containers = glob.glob(f"{self.folder}/containerd/io.containerd.grpc.v1.cri/*/*")
        self._holder.communicate(timeout=60)
        for daemon in self._daemons:
            daemon.wait(60)
        for container in map(os.path.basename, containers):  # cgroups outlive their processes
            for top in [*glob.glob(f"/sys/fs/cgroup/*/k8s.io/{container}"), f"/sys/fs/cgroup/k8s.io/{container}"]:
                for cgroup, _, _ in os.walk(top, topdown=False):
                    with suppress(OSError):
                        os.rmdir(cgroup)
