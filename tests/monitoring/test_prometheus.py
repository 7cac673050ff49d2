"""A real Prometheus scrapes the mock, and the dashboard has something to draw."""

import json

import httpx
import pytest
import yaml

from nimkit_mock import Mock
from tests.gateway.support import CHAT, KEY, ORDER, bearer, chat, gateway_process
from tests.monitoring.support import ALERTS, DASHBOARD, panel_queries, prometheus, targets, unanswered


def test_every_panel_reads_one_of_the_two_jobs():
    nim, gateway = panel_queries("nim"), panel_queries("gateway")
    assert nim and gateway
    assert len(nim) + len(gateway) == len(targets(json.loads(DASHBOARD.read_text())))


@pytest.mark.external
@pytest.mark.parametrize("profile", ["nim-1-late", "nim-2-vllm", "nim-2-sglang"])
def test_every_nim_query_returns_data(profile, tmp_path):
    queries = panel_queries("nim")
    with Mock(profile) as mock, prometheus(tmp_path, nim=mock.url) as ask, httpx.Client(base_url=mock.url) as http:
        hello = {"model": mock.settings.model, "messages": [{"role": "user", "content": "Hello"}]}
        assert unanswered(queries, ask, lambda: http.post("/chat/completions", json=hello).raise_for_status()) == []
        assert ask(panel_queries("gateway")[0]) == []  # a query with nothing behind it is seen as such


@pytest.mark.external
def test_every_gateway_query_returns_data_and_a_server_that_stops_enforcing_raises_the_alert(nim_mock, tmp_path):
    rules = [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]
    alert = next(rule["expr"] for rule in rules if rule["alert"] == "NimStoppedEnforcing")
    with (
        gateway_process(nim_mock.url, tmp_path, "--metrics-port", "0") as gateway,
        prometheus(tmp_path, gateway=gateway.metrics) as ask,
        httpx.Client(base_url=gateway.url, headers=bearer(KEY)) as http,
    ):

        def send():
            http.post(CHAT, json=chat(guided_json=ORDER)).raise_for_status()

        assert unanswered(panel_queries("gateway"), ask, send) == []
        assert ask(alert) == []
        nim_mock.configure(profile="ignores-all")
        nim_mock.script("Fourteen bolts it is.")
        assert unanswered([alert], ask, send) == []
