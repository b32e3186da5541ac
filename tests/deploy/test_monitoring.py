"""The alert rules and the dashboard, against a real Prometheus that scrapes a real controller."""

import json
import math
import re
from pathlib import Path
from urllib.parse import urlencode

import pytest
import yaml

from tests.deploy.programs import ALERTS, fetch, free_address, query, run, serving
from tests.lab import tools
from tests.lab.site import ROOT, eventually

pytestmark = pytest.mark.tools
CASES = Path(__file__).with_name("alert_cases.yaml")
RULES = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
DASHBOARD = json.loads(ALERTS.with_name("dashboard.json").read_text())
MANUAL = ROOT / "docs/metrics.md"


def test_every_alert_has_a_case_and_a_runbook_entry():
    assert "SUCCESS" in run(tools.program("promtool"), "test", "rules", CASES)
    checks = [check for case in yaml.safe_load(CASES.read_text())["tests"] for check in case["alert_rule_test"]]
    names = [rule["alert"] for rule in RULES]
    assert [check["alertname"] for check in checks if "exp_alerts" in check] == names
    assert re.findall(r"^### (Clawherd\w+)$", MANUAL.read_text(), re.MULTILINE) == names
    assert [rule["annotations"]["runbook"] for rule in RULES] == [f"docs/metrics.md#{name.lower()}" for name in names]


@pytest.mark.engine
def test_the_manual_lists_exactly_the_metrics_that_are_served(site):
    page = site.start().get("/metrics")[1]
    served = set(re.findall(r"^# TYPE (clawherd_\w+) (\w+)", page, re.MULTILINE))
    assert set(re.findall(r"^\| `(clawherd_\w+)` \| (\w+)", MANUAL.read_text(), re.MULTILINE)) == served


@pytest.mark.engine
def test_every_query_returns_data(site, tmp_path):
    site.configure(herd={"resyncInterval": "1s"})
    target, prometheus = free_address(), free_address()
    site.start("--listen", target)
    config = yaml.safe_load((ROOT / "deploy/prometheus/prometheus.yml").read_text())
    config |= {"global": {"scrape_interval": "1s"}, "rule_files": [str(ALERTS)]}
    config["scrape_configs"][0]["static_configs"] = [{"targets": [target]}]
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    flags = [f"--config.file={tmp_path}/prometheus.yml", f"--storage.tsdb.path={tmp_path}/data"]

    def has_numbers(expression):
        filled = expression.replace("$instance", target).replace("$__rate_interval", "5m")
        return any(not math.isnan(float(series["value"][1])) for series in query(prometheus, filled))

    with serving([tools.program("prometheus"), *flags, f"--web.listen-address={prometheus}"], tmp_path / "log"):
        eventually(lambda: has_numbers("clawherd_engine_up"))
        site.session()
        eventually(lambda: has_numbers('clawherd_sandboxes{phase="Ready"} == 1'))
        for panel in DASHBOARD["panels"]:
            for each in panel["targets"]:
                assert eventually(lambda expression=each["expr"]: has_numbers(expression))

        selector = re.fullmatch(r"label_values\((.*), instance\)", DASHBOARD["templating"]["list"][1]["query"])[1]
        assert [series["metric"]["instance"] for series in query(prometheus, selector)] == [target]
        for rule in RULES:
            selectors = re.findall(r"\b(?:up|clawherd_\w+)(?:\{.*?\})?", rule["expr"])
            assert selectors and all(map(has_numbers, selectors)), rule["alert"]
            answer = fetch(f"http://{prometheus}/api/v1/query?{urlencode({'query': rule['expr']})}")
            assert json.loads(answer)["data"]["result"] == [], "it would fire for a healthy controller"
