"""The chart: linted, rendered, and installed on a real API server."""

import json
import os
import sysconfig

import pytest
import yaml

from tests.deploy.programs import ALERTS, CHART, run
from tests.lab import tools
from tests.lab.site import ROOT

pytestmark = pytest.mark.tools
PEERS = [{"namespaceSelector": {"matchLabels": {"team": "ops"}}}]
EVERYTHING = {
    "monitoring": {"podMonitor": True, "prometheusRule": True, "dashboard": True, "labels": {"release": "ops"}},
    "networkPolicy": {"metricsFrom": PEERS, "gatewayFrom": [{"podSelector": {}}]},
    "clawherd": {"registrySecret": "registry"},
    "envFrom": [{"secretRef": {"name": "provider-keys"}}],
    "runtimeClassName": "kata",
    "persistence": {"storageClassName": "fast"},
    "tolerations": [{"operator": "Exists"}],
}


def helm(*arguments, values, **details):
    return run(tools.program("helm"), *arguments, CHART, "--values=-", stdin=yaml.safe_dump(values), **details)


def rendered(values):
    return {item["kind"]: item for item in yaml.safe_load_all(helm("template", values=values)) if item}


@pytest.mark.parametrize("values", [{}, EVERYTHING])
def test_lint(values):
    assert "0 chart(s) failed" in helm("lint", "--strict", values=values)


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"gatway": {}}, "gatway"),
        ({"config": {"agents": {"defaults": {"sandbox": {"mode": False}}}}}, "mode"),
        ({"config": {"agents": {"defaults": {"model": "x"}}}}, "model"),
        ({"monitoring": {"podMonitor": True}}, "networkPolicy.metricsFrom"),
    ],
)
def test_mistaken_values_are_refused(values, named):
    assert named in helm("template", values=values, code=1)


def test_by_default_only_the_engine_is_privileged_and_nothing_may_connect():
    objects = rendered({})
    pod = objects["StatefulSet"]["spec"]["template"]["spec"]
    containers = pod["initContainers"] + pod["containers"]
    assert [c["name"] for c in containers if not c["securityContext"].get("readOnlyRootFilesystem")] == ["engine"]
    assert {kind for volume in pod["volumes"] for kind in volume} == {"name", "emptyDir", "configMap"}
    assert objects["NetworkPolicy"]["spec"]["ingress"] == []
    assert "Secret" not in rendered({"gateway": {"tokenSecret": "mine"}})


def test_a_cell_never_starts_without_sandboxes_and_links_a_new_agent(tmp_path):
    state, config = tmp_path / ".openclaw", tmp_path / "config.yml"
    state.mkdir()
    (state / "openclaw.json").write_text("{agents: {entries: {main: {}}}}")
    env = {"HOME": str(tmp_path), "CLAWHERD_CONFIG": str(config), "DOCKER_HOST": f"unix://{tmp_path}/no-engine"}
    env["PATH"] = f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}"

    def publish(agents, code=0):
        config.write_text(yaml.safe_dump({"agents": agents}))
        return run("sh", CHART / "files/publish.sh", env=env, code=code)

    assert "pidsLimit" in publish({"defaults": {"sandbox": {"docker": {"pidsLimit": "many"}}}}, code=1)
    defaults = {"defaults": {"sandbox": {"mode": "all"}}}
    publish(defaults)
    (state / "openclaw.json").write_text(
        (state / "openclaw.json").read_text().replace("entries: {", "ownership: 'explicit', entries: {work: {}, ")
    )
    publish(defaults | {"entries": {"work": {"sandbox": {"scope": "agent"}}}})
    assert "agent-work.json" in (state / "openclaw.json").read_text()
    assert '"scope": "agent"' in (state / "clawherd/published/agent-work.json").read_text()


def operator_kind(kind):
    """The Prometheus operator's own definitions are in no package, so these accept any content."""
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{names['plural']}.monitoring.coreos.com"},
        "spec": {"group": "monitoring.coreos.com", "scope": "Namespaced", "names": names, "versions": versions},
    }


def test_install_and_upgrade_with_every_option(cluster):
    cluster.apply(operator_kind("PodMonitor"), operator_kind("PrometheusRule"))
    cluster.kubectl("wait", "--for=condition=Established", "crd", "--all")
    assert "privileged" in cluster.deploy("other", {})
    assert "privileged" not in cluster.deploy("team", EVERYTHING)
    token = cluster.get("secret/team-clawherd")["data"]
    assert token != cluster.get("secret/other-clawherd")["data"]
    assert cluster.get("prometheusrule/team-clawherd")["spec"] == yaml.safe_load(ALERTS.read_text())
    dashboard = cluster.get("configmap/team-clawherd-dashboard")["data"]["clawherd.json"]
    assert json.loads(dashboard) == json.loads(ALERTS.with_name("dashboard.json").read_text())
    [_, metrics] = cluster.get("networkpolicy/team-clawherd")["spec"]["ingress"]
    assert metrics == {"from": PEERS, "ports": [{"port": 9477, "protocol": "TCP"}]}

    cluster.deploy("team", EVERYTHING | {"config": {"clawherd": {"maxSandboxes": 7}}})
    assert "maxSandboxes: 7" in cluster.get("configmap/team-clawherd")["data"]["config.yml"]
    assert cluster.get("statefulset/team-clawherd")["metadata"]["generation"] == 1
    assert cluster.get("secret/team-clawherd")["data"] == token


def test_the_sidecar_snippet_fits_a_pod_that_lacks_it(cluster):
    theirs = rendered({})["StatefulSet"]
    pod = theirs["spec"]["template"]["spec"]
    charts = pod["initContainers"].pop()
    cluster.apply(theirs)
    name = f"statefulset/{theirs['metadata']['name']}"
    cluster.kubectl("patch", name, "--patch-file", ROOT / "deploy/sidecar.yaml")
    [added] = [c for c in cluster.get(name)["spec"]["template"]["spec"]["initContainers"] if c["name"] == "clawherd"]
    for key in ("image", "command", "restartPolicy", "resources"):
        assert added[key] == charts[key]
