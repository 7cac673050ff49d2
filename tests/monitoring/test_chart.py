"""The chart's copies of the rules and the dashboard read their own release, and nothing else."""

import json
import re
import subprocess

import pytest
import yaml

from tests.chart.support import GATEWAY, NAMESPACE, SCRAPER, render
from tests.monitoring.support import targets
from tests.support import program

pytestmark = pytest.mark.external

ENABLED = {"enabled": True}
EVERYTHING = {"metrics": {"serviceMonitor": ENABLED, "prometheusRule": ENABLED, "dashboard": ENABLED}} | SCRAPER


def dashboard_map(manifests):
    (found,) = [item for item in manifests.all("ConfigMap") if item["metadata"]["name"].endswith("-dashboard")]
    return found


def dashboard(manifests):
    ((name, text),) = dashboard_map(manifests)["data"].items()
    return {"file": name} | json.loads(text)


def rules(manifests):
    return [rule for group in manifests.one("PrometheusRule")["spec"]["groups"] for rule in group["rules"]]


def scraped_services(manifests):
    """The Services that the ServiceMonitors select. The operator puts their names in the label `service`."""
    return {
        service["metadata"]["name"]
        for monitor in manifests.all("ServiceMonitor")
        for service in manifests.all("Service")
        if monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
        and monitor["spec"]["endpoints"][0]["port"] in [port["name"] for port in service["spec"].get("ports", [])]
    }


@pytest.mark.parametrize("names", [{}, {"service": {"name": "llama"}, "fullnameOverride": "other"}])
def test_queries_read_exactly_the_services_that_are_scraped(names):
    manifests = render(EVERYTHING | GATEWAY | names)
    expected = {f"namespace='{NAMESPACE}', service='{name}'" for name in scraped_services(manifests)}
    for queries in (rules(manifests), targets(dashboard(manifests))):
        matchers = [found for query in queries for found in re.findall(r"\{(.*?)\}", query["expr"])]
        assert {", ".join(found.split(", ")[:2]) for found in matchers} == expected


def test_prometheus_accepts_the_rendered_rules_and_queries(tmp_path):
    manifests = render(EVERYTHING | GATEWAY)
    panels = [
        {"record": "panel", "expr": target["expr"].replace("$__rate_interval", "1m")}
        for target in targets(dashboard(manifests))
    ]
    path = tmp_path / "rules.yaml"
    path.write_text(yaml.safe_dump({"groups": [{"name": "all", "rules": rules(manifests) + panels}]}))
    done = subprocess.run([program("promtool"), "check", "rules", "--lint=none", path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_alerts_name_their_release():
    labels = {(rule["labels"]["namespace"], rule["labels"]["release"]) for rule in rules(render(EVERYTHING))}
    assert labels == {(NAMESPACE, "nim")}


def test_gateway_alerts_come_and_go_with_the_gateway():
    assert "NimGatewayDown" in [rule["alert"] for rule in rules(render(EVERYTHING | GATEWAY))]
    assert "gateway" not in json.dumps(rules(render(EVERYTHING)))


def test_two_releases_do_not_overwrite_each_others_dashboard():
    first, second = (dashboard(render(EVERYTHING, release=release)) for release in ("one", "two"))
    assert all(first[key] != second[key] for key in ("file", "uid", "title"))


def test_the_labels_that_prometheus_and_grafana_select_by_are_set():
    labelled = {"prometheusRule": ENABLED | {"additionalLabels": {"release": "stack"}}, "dashboard": ENABLED}
    manifests = render({"metrics": labelled})
    assert manifests.one("PrometheusRule")["metadata"]["labels"]["release"] == "stack"
    assert dashboard_map(manifests)["metadata"]["labels"]["grafana_dashboard"] == "1"


def test_neither_is_installed_by_default():
    assert "monitoring" not in [item["metadata"]["labels"].get("app.kubernetes.io/component") for item in render()]
