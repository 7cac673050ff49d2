"""A real Prometheus scrapes the mock, and the dashboard has something to draw."""

import json
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.parse import urlsplit

import httpx
import pytest
import yaml

from nimkit_mock import Mock
from tests.gateway.support import CHAT, KEY, ORDER, bearer, chat, gateway_process
from tests.monitoring.support import ALERTS, DASHBOARD, panel_queries, prometheus, targets, unanswered

pytestmark = pytest.mark.xdist_group("prometheus")
PROFILES = ["nim-1-late", "nim-2-vllm", "nim-2-sglang"]


@pytest.fixture(scope="module")
def scraped(tmp_path_factory):
    """One Prometheus for all the tests, since each waits 5 s before its first scrape."""
    folder = tmp_path_factory.mktemp("prometheus")
    with ExitStack() as stack:
        mocks = {profile: stack.enter_context(Mock(profile)) for profile in PROFILES}
        upstream = stack.enter_context(Mock())
        gateway = stack.enter_context(gateway_process(upstream.url, folder, "--metrics-port", "0"))
        urls = [mock.url for mock in mocks.values()]
        ask = stack.enter_context(prometheus(folder, nim=urls, gateway=[gateway.metrics]))
        yield SimpleNamespace(mocks=mocks, upstream=upstream, gateway=gateway, ask=ask)


def queries_about(address):
    return [query.replace("job='nim'", f"job='nim', instance='{address}'") for query in panel_queries("nim")]


def test_every_panel_reads_one_of_the_two_jobs():
    nim, gateway = panel_queries("nim"), panel_queries("gateway")
    assert nim and gateway
    assert len(nim) + len(gateway) == len(targets(json.loads(DASHBOARD.read_text())))


@pytest.mark.external
@pytest.mark.parametrize("profile", PROFILES)
def test_every_nim_query_returns_data(scraped, profile):
    mock, ask = scraped.mocks[profile], scraped.ask
    queries = queries_about(urlsplit(mock.url).netloc)
    hello = {"model": mock.settings.model, "messages": [{"role": "user", "content": "Hello"}]}
    with httpx.Client(base_url=mock.url) as http:
        assert unanswered(queries, ask, lambda: http.post("/chat/completions", json=hello).raise_for_status()) == []
    assert not any(value for query in queries_about("nobody") for value in ask(query))  # no mock answers for another


@pytest.mark.external
def test_every_gateway_query_returns_data_and_a_server_that_stops_enforcing_raises_the_alert(scraped):
    rules = [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]
    alert = next(rule["expr"] for rule in rules if rule["alert"] == "NimStoppedEnforcing")
    with httpx.Client(base_url=scraped.gateway.url, headers=bearer(KEY)) as http:

        def send():
            http.post(CHAT, json=chat(guided_json=ORDER)).raise_for_status()

        assert unanswered(panel_queries("gateway"), scraped.ask, send) == []
        assert scraped.ask(alert) == []
        scraped.upstream.configure(profile="ignores-all")
        scraped.upstream.script("Fourteen bolts it is.")
        assert unanswered([alert], scraped.ask, send) == []
