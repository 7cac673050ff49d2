"""What has no constraint passes through, and nothing of the caller but its body."""

import asyncio
from types import SimpleNamespace

import httpx
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from nimkit_mock import Fault
from tests.gateway.support import CHAT, KEY, ORDER, bearer, chat, content, error, events, streamed, until


@pytest.fixture
async def witness():
    """A server that notes each request, and sends the second half of its reply only when told to."""
    seen, connections, go_on = [], [], asyncio.Event()

    async def handle(request):
        seen.append((request.path_qs, dict(request.headers), await request.read()))
        connections.append(request.transport)
        response = web.StreamResponse(status=201, headers={"Set-Cookie": "a=b", "X-Request-Id": "7"})
        await response.prepare(request)
        await response.write(b"first")
        await go_on.wait()
        await response.write(b"second")
        return response

    async with RawTestServer(handle) as server:
        yield SimpleNamespace(url=str(server.make_url("")), seen=seen, connections=connections, go_on=go_on)


@pytest.mark.parametrize("route", [CHAT, "/completions", "/responses", "/embeddings", "/ranking"])
async def test_bytes_pass_unchanged_and_unbuffered(serve, witness, route):
    http = await serve(witness.url)
    body = b'{ "n":2,\n"seed": 123456789012345678901234567890, "text": {"format": {"type": "text"}}, "regex": null}'
    async with http.stream("POST", route, content=body) as response:
        chunks = response.aiter_raw()
        assert await anext(chunks) == b"first"
        witness.go_on.set()
        assert [chunk async for chunk in chunks] == [b"second"]
    assert (response.status_code, response.headers["X-Request-Id"]) == (201, "7")
    assert "Set-Cookie" not in response.headers
    assert [(path, sent) for path, _, sent in witness.seen] == [(f"/v1{route}", body)]


@pytest.mark.parametrize("own_key", [None, "the-servers-key"])
async def test_the_callers_key_and_host_never_go_upstream(serve, witness, nim_mock, own_key):
    http = await serve(witness.url, api_key=own_key)
    witness.go_on.set()
    elsewhere = httpx.URL(nim_mock.url).netloc.decode()
    headers = {"Host": elsewhere, "X-Forwarded-Host": elsewhere, "X-Api-Key": KEY, "Cookie": KEY}
    absolute = {"target": f"{nim_mock.url}{CHAT}?key={KEY}".encode()}
    await http.post(CHAT, json=chat(), headers=headers, extensions=absolute)
    ((path, headers, _),) = witness.seen
    assert path == f"/v1{CHAT}" and nim_mock.requests == []
    assert KEY not in str(headers) and elsewhere not in str(headers)
    assert headers.get("Authorization") == (own_key and bearer(own_key)["Authorization"])


async def test_connections_to_the_server_are_reused_for_a_while_and_end_only_after_their_calls(
    serve, witness, monkeypatch
):
    monkeypatch.setattr("nimkit_gateway.upstream.monotonic", lambda: now)
    now = 0
    http = await serve(witness.url)
    calls = [asyncio.create_task(http.get("/models"))]
    await until(lambda: witness.seen)
    now = 60
    calls.append(asyncio.create_task(http.get("/models")))
    await until(lambda: len(witness.seen) == 2)
    witness.go_on.set()
    assert [(await call).text for call in calls] == ["firstsecond"] * 2

    await http.get("/models")
    old, new, reused = witness.connections
    assert reused is new
    await until(old.is_closing)


async def test_only_listed_routes_are_forwarded(serve, witness):
    http = await serve(witness.url)
    for target in ("/metrics", "/v1/metrics", "/v1/models/../metrics", "/v1/status/..%2fmetrics", f"/v1{CHAT}/"):
        assert error(await http.get("/", extensions={"target": target.encode()}))[:2] == (404, "unknown_route")
    assert (await http.delete("/models")).status_code == 405
    assert witness.seen == []


async def test_models_and_the_servers_own_errors_pass_with_both_signatures(http, nim_mock):
    models, missing = await http.get("/models"), await http.post(CHAT, json=chat(model="other"))
    assert models.json()["data"][0]["id"] == "nimkit/mock"
    assert (missing.status_code, missing.json()["error"]["message"]) == (404, "The model `other` does not exist.")
    assert {"x-nimkit-gateway", "x-nimkit-mock"} <= models.headers.keys() & missing.headers.keys()


async def test_a_cut_reply_does_not_pass_for_a_whole_one(http, nim_mock):
    nim_mock.script(Fault("cut"))
    with pytest.raises(httpx.RemoteProtocolError):
        await http.post(CHAT, json=chat())


@pytest.mark.parametrize("constraint", [{}, {"guided_json": ORDER}])
async def test_a_refusal_of_the_gateways_own_key_is_not_the_callers_fault(serve, nim_mock, constraint):
    nim_mock.configure(api_key="the-servers-key")
    right, wrong = await serve(api_key="the-servers-key"), await serve(api_key="a-stale-key")
    assert content(await right.post(CHAT, json=chat(**constraint)))
    assert error(await wrong.post(CHAT, json=chat(**constraint))) == (502, "upstream_denied", None)


@pytest.mark.parametrize("constraint", [{}, {"guided_json": ORDER}])
async def test_an_error_never_shows_the_gateways_own_key(serve, nim_mock, constraint):
    nim_mock.respond(lambda body: Fault("400", message="bad the-servers-key"))
    http = await serve(api_key="the-servers-key")
    assert "bad [redacted]" in (await http.post(CHAT, json=chat(**constraint))).text


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("constraint", [{}, {"guided_json": {"type": "string"}}])
async def test_an_answer_never_shows_the_gateways_own_key(serve, nim_mock, constraint, stream):
    nim_mock.script('"It is the-servers-key."')
    http = await serve(api_key="the-servers-key")
    response = await http.post(CHAT, json=chat(**constraint, stream=stream))
    said = streamed(events(response.text)) if stream else content(response)
    assert said.endswith('[redacted]."') and "the-s" not in said


async def test_an_error_event_never_shows_the_gateways_own_key(serve, nim_mock):
    nim_mock.script(Fault("error_event", message="bad secret"))
    http = await serve(api_key="secret")
    assert "bad [redacted]" in (await http.post(CHAT, json=chat(stream=True))).text


async def test_a_relayed_header_never_shows_the_gateways_own_key(serve):
    async def handle(request):
        return web.Response(headers={"X-Request-Id": request.headers["Authorization"]})

    async with RawTestServer(handle) as server:
        http = await serve(str(server.make_url("")), api_key="the-servers-key")
        assert (await http.get("/models")).headers["X-Request-Id"] == "Bearer [redacted]"
