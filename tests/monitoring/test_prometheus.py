"""A real Prometheus scrapes the mock, and the dashboard has something to draw."""

import json

import httpx
import pytest

from nimkit_mock import Mock
from tests.monitoring.support import DASHBOARD, panel_queries, prometheus, targets, unanswered


def test_every_panel_reads_one_of_the_two_jobs():
    nim, gateway = panel_queries("nim"), panel_queries("gateway")
    assert nim and gateway
    assert len(nim) + len(gateway) == len(targets(json.loads(DASHBOARD.read_text())))


@pytest.mark.external
@pytest.mark.parametrize("profile", ["nim-1-late", "nim-2-vllm", "nim-2-sglang"])
def test_every_nim_query_returns_data(profile, tmp_path):
    queries = panel_queries("nim")
    with Mock(profile) as mock, prometheus(tmp_path, nim=mock.url) as ask, httpx.Client(base_url=mock.url) as http:
        chat = {"model": mock.settings.model, "messages": [{"role": "user", "content": "Hello"}]}
        assert unanswered(queries, ask, lambda: http.post("/chat/completions", json=chat).raise_for_status()) == []
        assert ask(panel_queries("gateway")[0]) == []  # a query with nothing behind it is seen as such
