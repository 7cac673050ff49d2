import socket
import time
from email.utils import formatdate

import httpx
import pytest

import nimkit
from nimkit_mock import Fault
from tests.clients import ADA, GOOD, PROMPT, Fake, Order, completion, error


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr("nimkit.transport.driver.sleep", taken.append)
    return taken


@pytest.mark.usefixtures("no_backoff")
@pytest.mark.parametrize("kind", ["429", "502", "503", "504", "500", "degraded", "reset", "cut"])
def test_a_transient_fault_is_retried_and_is_no_attempt(nim_mock, connect, kind):
    nim_mock.script(Fault(kind), GOOD)
    result = connect(nim_mock.url).generate(Order, PROMPT)
    assert (result.value, result.mode, len(result.attempts), len(nim_mock.requests)) == (ADA, "json_schema", 1, 2)


@pytest.mark.parametrize("status", [400, 401, 403, 404, 422])
def test_a_lasting_fault_is_not_retried(status):
    server = Fake(error(status, "no"))
    with pytest.raises(nimkit.ServerError):
        server.client().generate(Order, PROMPT)
    assert len(server.requests) == 1


def test_pauses_grow_with_jitter_and_the_first_fault_is_kept(pauses):
    server = Fake(error(502, "first"), error(503, "later"))
    for _ in range(2):
        with pytest.raises(nimkit.ServerBusy, match="later") as caught:
            server.client(retries=4).generate(Order, PROMPT)
        assert len(server.requests) > 5 or "first" in caught.value.__notes__[0]
    assert len(server.requests) == 10
    assert pauses[:4] == sorted(pauses[:4]) != pauses[4:]


@pytest.mark.parametrize("header", [lambda: "30", lambda: formatdate(time.time() + 31, usegmt=True)])
def test_retry_after_is_honoured(pauses, header):
    Fake(error(429, "slow", **{"retry-after": header()}), completion()).client().generate(Order, PROMPT)
    assert pauses == [pytest.approx(30, abs=5)]


def test_a_pause_past_the_deadline_is_not_begun(pauses):
    with pytest.raises(nimkit.ServerBusy) as caught:
        Fake(error(429, "slow", **{"retry-after": "30"})).client().generate(Order, PROMPT, deadline=10)
    assert (caught.value.retry_after, pauses) == (30, [])


def test_one_deadline_covers_a_stall_after_a_repair(nim_mock, connect):
    client = connect(nim_mock.url, nim_mock.settings.model, mode="prompt")
    nim_mock.script("no", Fault("stall"))
    with pytest.raises(nimkit.DeadlineExceeded, match=r"within 0\.6 s") as caught:
        client.generate(Order, PROMPT, deadline=0.6)
    assert len(caught.value.attempts) == 1


@pytest.mark.usefixtures("no_backoff")
def test_a_proxys_504_is_retried_as_a_stream(nim_mock, connect):
    nim_mock.script(Fault("html_504"), GOOD)
    assert connect(nim_mock.url).generate(Order, PROMPT).value == ADA
    assert [body.get("stream") for body in nim_mock.requests] == [None, True]


def test_a_202_is_polled_on_the_same_host(pauses):
    pending = httpx.Response(202, headers={"NVCF-REQID": "id/1", "location": "http://elsewhere.test"})
    replies = iter([pending, completion()])
    server = Fake(pending, routes={"/v1/status/id/1": lambda body: next(replies)})
    assert server.client().generate(Order, PROMPT).value == ADA
    assert (len(server.requests), len(pauses)) == (1, 2)


@pytest.mark.usefixtures("no_backoff")
def test_a_server_that_is_down_is_named(connect):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        client = connect(f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(nimkit.ServerUnreachable, match=r"127\.0\.0\.1.*wait_until_ready") as raised:
            client.generate(Order, PROMPT)
        assert "SSLContext" not in str(raised.value)
        with pytest.raises(nimkit.DeadlineExceeded, match="not ready"):
            client.wait_until_ready(0.1)


def test_wait_until_ready_waits_for_a_model_that_is_loading(connect):
    from nimkit_mock import Mock

    with Mock(load_seconds=0.3) as mock:
        client = connect(mock.url, retries=0)
        client.wait_until_ready()
        assert client.generate(Order, PROMPT).value


def test_health_routes_are_optional(pauses):
    server = Fake()
    server.client().wait_until_ready()
    assert server.paths == ["/v1/health/ready", "/health", "/v1/models"]
    statuses = iter([503, 200])
    server = Fake(routes={"/v1/health/ready": lambda body: httpx.Response(next(statuses))})
    server.client().wait_until_ready()
    assert server.paths == ["/v1/health/ready"] * 2
