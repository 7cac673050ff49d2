"""Two gateways as processes, with a real Valkey or Redis, before two chat models and an embedding server."""

import asyncio
import json
import shutil
import socket
import subprocess
import time
from collections import Counter
from contextlib import AsyncExitStack, contextmanager, suppress
from itertools import cycle
from types import SimpleNamespace

import aiohttp
import httpx
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from nimkit import UsageError
from nimkit_gateway import Keys
from nimkit_gateway.windows import Store
from nimkit_mock import Mock
from tests.gateway.support import CHAT, KEY, ORDER, bearer, chat, gateway_process, metric, until, write_routes
from tests.support import NIMKIT

pytestmark = pytest.mark.external
pytest.importorskip("redis", reason="needs the extra `redis`")

PASSWORD = "password-of-the-store"
SECRETS = {team: f"key-of-{team}-0123456789" for team in ("search", "ads", "support")}
KEYS = f"""
{SECRETS["search"]} name=search models=large,embed
{SECRETS["ads"]} name=ads models=small tokens_per_minute=6000
{SECRETS["support"]} name=support models=small requests_per_minute=60
"""
KINDS = [{}, {"stream": True}, {"guided_json": ORDER}, {"guided_json": ORDER, "stream": True}]


class StoreServer:
    def __init__(self, folder):
        program = shutil.which("valkey-server") or shutil.which("redis-server")
        if not program:
            pytest.skip("needs valkey-server or redis-server")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"valkey://:{PASSWORD}@127.0.0.1:{self.port}/1"
        self.command = [program, "--bind", "127.0.0.1", "--port", str(self.port), "--requirepass", PASSWORD]
        self.command += ["--save", "", "--dir", str(folder)]

    def start(self):
        self.process = subprocess.Popen(self.command, stdout=subprocess.DEVNULL)
        while self.process.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return
            time.sleep(0.02)
        pytest.fail("the store did not start")

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def store(tmp_path):
    server = StoreServer(tmp_path)
    server.start()
    yield server
    server.kill()


@contextmanager
def mock_process(model):
    command = [*NIMKIT, "mock", "--port=0", f"--model={model}", "--ttft-ms=5"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as popen:
        try:
            yield SimpleNamespace(url=popen.stdout.readline().strip(), kill=popen.kill)
        finally:
            popen.kill()


async def tallied(stack, session, mock, spent):
    """The URL of a proxy that adds up what a server itself says that it spent, probes aside."""

    async def handle(request):
        url = mock.url.removesuffix("/v1") + request.path
        async with session.request(request.method, url, data=await request.read(), headers=request.headers) as reply:
            body = await reply.read()
        if request.method == "POST" and "X-Nimkit-Probe" not in request.headers:
            last = [line for line in body.splitlines() if b'"prompt_tokens"' in line][-1]
            spent.append(json.loads(last.removeprefix(b"data: "))["usage"]["total_tokens"])
        return web.Response(status=reply.status, body=body, content_type=reply.content_type)

    return str((await stack.enter_async_context(RawTestServer(handle))).make_url(""))


@pytest.fixture
async def platform(store, tmp_path):
    async with AsyncExitStack() as stack:
        session = await stack.enter_async_context(aiohttp.ClientSession())
        spent = {name: [] for name in ("stable", "canary", "small", "embedder")}
        urls = {
            name: await tallied(stack, session, stack.enter_context(Mock(model=name)), spent[name]) for name in spent
        }
        servers = {name: {"url": url, "model": name} for name, url in urls.items()}
        models = {
            "large": [servers["stable"] | {"weight": 90}, servers["canary"] | {"weight": 10}],
            "small": [servers["small"]],
            "embed": [servers["embedder"]],
        }
        routes = write_routes(tmp_path, **models)
        replicas = []
        for name in ("one", "two"):
            (tmp_path / name).mkdir()
            variables = {"NIMKIT_GATEWAY_KEYS": KEYS, "NIMKIT_GATEWAY_LIMIT_STORE": store.url}
            starting = gateway_process(routes, tmp_path / name, "--metrics-port=0", **variables)
            replicas.append(await asyncio.to_thread(stack.enter_context, starting))  # its checks need this loop
        http = await stack.enter_async_context(httpx.AsyncClient(verify=False, timeout=60))
        turns = cycle(replicas)

        async def post(team, body, route=CHAT):
            return await http.post(next(turns).url + route, json=body, headers=bearer(SECRETS[team]))

        async def total(name, **labels):
            return sum([await metric(http, name, replica.metrics, **labels) for replica in replicas])

        yield SimpleNamespace(post=post, total=total, spent=spent, replicas=replicas, models=models)


async def flood(post, team, model, count):
    """The statuses of that many calls of every kind, 12 at a time."""
    kinds, statuses = iter([KINDS[number // 2 % 4] for number in range(count)]), Counter()

    async def caller():
        for fields in kinds:
            response = await post(team, chat(model=model, **fields))
            assert not response.is_success or '"error"' not in response.text
            statuses[response.status_code] += 1

    await asyncio.gather(*(caller() for _ in range(12)))
    return statuses


def logged_tokens(replicas):
    tokens = Counter()
    for replica in replicas:
        for line in replica.lines():
            if line["event"] == "request":
                tokens[line["team"], line["model"]] += line["prompt_tokens"] + line["completion_tokens"]
    return +tokens


async def test_three_teams_on_two_replicas(platform, tmp_path):
    post, total, spent = platform.post, platform.total, platform.spent

    assert await flood(post, "support", "small", 100) == {200: 60, 429: 40}
    of_support = sum(spent["small"])
    assert (await flood(post, "ads", "small", 300)).keys() == {200, 429}
    assert sum(spent["small"]) - of_support == pytest.approx(6000, rel=0.1)

    for team, model in [("ads", "large"), ("support", "embed"), ("search", "small"), ("search", "stable")]:
        assert await flood(post, team, model, 8) == {403: 8}
    assert spent["stable"] == spent["canary"] == spent["embedder"] == []

    assert await flood(post, "search", "large", 400) == {200: 400}
    assert 14 <= len(spent["canary"]) <= 72  # a true 10% falls outside less than once in 500,000 runs
    assert (await post("search", {"model": "embed", "input": ["bolts", "nuts"]}, "/embeddings")).is_success

    expected = {
        ("search", "large"): sum(spent["stable"] + spent["canary"]),
        ("search", "embed"): sum(spent["embedder"]),
        ("support", "small"): of_support,
        ("ads", "small"): sum(spent["small"]) - of_support,
    }
    for (team, model), tokens in expected.items():
        assert await total("tokens_total", team=team, model=model, source="server") == tokens
    assert await total("tokens_total", source="estimate") == 0
    await until(lambda: logged_tokens(platform.replicas).total() >= sum(expected.values()))  # the log lags a little
    assert logged_tokens(platform.replicas) == expected

    with mock_process("large") as doomed:
        write_routes(tmp_path, large=[{"url": doomed.url, "weight": 100}, platform.models["large"][0]])
        assert await flood(post, "search", "large", 40) == {200: 40}
        assert await total("server_requests_total", served_model="large") > 0
        doomed.kill()
        assert await flood(post, "search", "large", 80) == {200: 80}
    await until(lambda: all("server_down" in replica.log.read_text() for replica in platform.replicas))
    assert not any(PASSWORD in replica.log.read_text() for replica in platform.replicas)


async def test_while_the_store_is_down_each_replica_limits_alone_and_says_so(serve, store, caplog):
    one, two = [await serve(keys=Keys(f"{KEY} requests_per_minute=10"), store_url=store.url) for _ in range(2)]

    async def admitted(http, count):
        statuses = [(await http.post(CHAT, json=chat())).status_code for _ in range(count)]
        assert set(statuses) <= {200, 429}
        return statuses.count(200)

    assert [await admitted(one, 6), await admitted(two, 6)] == [6, 4]
    assert await metric(one, "limit_store_up") == 1

    store.kill()
    assert await admitted(one, 12) == 4  # it remembers its own six
    await two.gateway.check()
    assert [await metric(http, "limit_store_up") for http in (one, two)] == [0, 0]
    assert [record.msg for record in caplog.records] == ["limit_store_down"] * 2

    store.start()
    for http in (one, two):
        await http.gateway.check()
        assert await metric(http, "limit_store_up") == 1
    assert [await admitted(two, 7), await admitted(one, 7)] == [7, 3]  # the new store began empty


async def test_a_store_that_is_silent_delays_one_request_and_fails_none(serve, monkeypatch):
    monkeypatch.setattr("nimkit_gateway.windows._STORE_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"redis://127.0.0.1:{silent.getsockname()[1]}"
        http = await serve(keys=Keys(f"{KEY} requests_per_minute=2"), store_url=url)
        assert [(await http.post(CHAT, json=chat())).status_code for _ in range(3)] == [200, 200, 429]
        assert await metric(http, "limit_store_up") == 0


@pytest.mark.parametrize(
    "url", ["store:6379", "http://:s3cret@store", "redis://:s3cret@store:port", "redis://a?s3cret=1"]
)
def test_a_bad_url_for_the_store_is_refused_and_not_quoted(url):
    with pytest.raises(UsageError, match="redis://") as raised:
        Store(url)
    assert "s3cret" not in str(raised.value)
