import asyncio
import os
import subprocess
import sys

import httpx
import pytest

import nimkit
from nimkit_mock import Fault
from tests.clients import ADA, GOOD, PROMPT, Fake, Order


def test_the_public_names_are_all_listed():
    values = {name: getattr(nimkit, name) for name in dir(nimkit)}
    public = {name for name, value in values.items() if name[0] != "_" and not isinstance(value, type(nimkit))}
    assert public == set(nimkit.__all__)


def test_importing_loads_nothing_that_a_sync_call_may_not_need():
    code = "import sys, nimkit; nimkit.Client('http://localhost'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert "nimkit" in loaded and not {"aiohttp", "jsonschema_rs", "llguidance", "typer"} & set(loaded)
    assert not {"asyncio", "sqlite3", "nimkit.conversation", "nimkit.extraction.extractor"} & set(loaded)


def test_a_name_that_the_package_lacks_is_an_import_error():
    with pytest.raises(ImportError, match="AsyncClint"):
        from nimkit import AsyncClint  # noqa: F401


@pytest.mark.parametrize("tail", ["", "/", "/v1", "/v1/", "/v1/chat/completions"])
def test_the_url_works_with_or_without_v1(tail):
    assert nimkit.Client(f"https://host:8/nim{tail}").base_url == "https://host:8/nim/v1"


@pytest.mark.parametrize("url", [None, "", "localhost:8000", "ftp://host", "http://", "http://host:port", "http://a b"])
def test_a_missing_or_bad_url_is_misuse(url):
    with pytest.raises(nimkit.UsageError, match="http://localhost:8000"):
        nimkit.Client(url)


def test_the_environment_names_server_model_and_key(nim_mock, monkeypatch, connect):
    nim_mock.configure(api_key="sesame-open")
    monkeypatch.setenv("NIM_BASE_URL", nim_mock.url)
    with pytest.raises(nimkit.AccessDenied, match="NIM_API_KEY"):
        connect().generate(Order, PROMPT)
    monkeypatch.setenv("NIM_API_KEY", "sesame-open\n")
    assert connect().generate(Order, PROMPT).value
    monkeypatch.setenv("NIM_MODEL", "nonesuch")
    with pytest.raises(nimkit.ModelNotFound, match="nonesuch"):
        connect().generate(Order, PROMPT)


def test_several_models_are_an_error_that_lists_them():
    server = Fake(routes={"/v1/models": httpx.Response(200, json={"data": [{"id": "a"}, {"id": "b"}]})})
    with pytest.raises(nimkit.UsageError, match="a, b"):
        server.client().generate(Order, PROMPT)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"repair": 1}, "Did you mean 'repairs'"),
        ({"timeout": 1}, "Did you mean 'deadline'"),
        ({"mode": "json"}, "one of json_schema"),
        ({"repairs": -1}, "at least 0"),
        ({"max_tokens": 0}, "at least 1"),
        ({"deadline": 0}, "above 0"),
        ({"checks": ["x"]}, "functions"),
        ({"extra_body": {"nvext": {"guided_json": {}}}}, "guided_json"),
        ({"extra_body": {"tools": []}}, "session"),
        ({"extra_body": {"x": object()}}, "plain JSON"),
    ],
)
def test_a_wrong_option_is_named_and_nothing_is_sent(options, message):
    server = Fake()
    with pytest.raises(nimkit.UsageError, match=message):
        server.client().generate(Order, PROMPT, **options)
    assert not server.requests


@pytest.mark.parametrize("prompt", ["", " ", None, [], ["hi"], [{"content": "hi"}], {"role": "user"}, "\ud800"])
def test_a_wrong_prompt_is_named(prompt):
    with pytest.raises(nimkit.PromptError):
        Fake().client().generate(Order, prompt)


def test_a_closed_client_says_so(nim_mock, connect):
    client = connect(nim_mock.url)
    client.close()
    with pytest.raises(nimkit.UsageError, match="closed"):
        client.generate(Order, PROMPT)


async def test_a_callers_own_http_client_is_used_and_left_open(nim_mock):
    nim_mock.configure(api_key="sesame-open")
    async with httpx.AsyncClient(headers={"authorization": "Bearer sesame-open"}) as own:
        async with nimkit.AsyncClient(nim_mock.url, http_client=own) as client:
            assert (await client.generate(Order, PROMPT)).value
        assert not own.is_closed
        with pytest.raises(nimkit.UsageError, match=r"httpx\.Client"):
            nimkit.Client(nim_mock.url, http_client=own)


async def test_the_sync_client_works_inside_a_running_loop(nim_mock):
    async def rule(subject):
        await asyncio.sleep(0)

    with nimkit.Client(nim_mock.url, input_guardrails=[rule]) as client:
        assert [type(outcome) for outcome in client.map(Order, [PROMPT] * 3)] == [nimkit.Result] * 3


def test_an_async_client_outlives_an_event_loop(nim_mock):
    client = nimkit.AsyncClient(nim_mock.url)
    assert all(asyncio.run(client.generate(Order, PROMPT)).value for _ in range(2))
    asyncio.run(client.aclose())


async def test_a_cancelled_call_leaves_the_client_usable(nim_mock):
    nim_mock.script(Fault("stall"), GOOD)
    async with nimkit.AsyncClient(nim_mock.url) as client:
        call = asyncio.create_task(client.generate(Order, PROMPT))
        while not nim_mock.requests:
            await asyncio.sleep(0.001)
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call
        assert (await client.generate(Order, PROMPT)).value == ADA


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_forked_child_does_not_read_its_parents_replies(nim_mock):
    nim_mock.respond(lambda body: body["messages"][-1]["content"])

    def echoes(numbers):
        return all(client.generate(int, str(number)).value == number for number in numbers)

    with nimkit.Client(nim_mock.url, repairs=0, retries=0, deadline=20) as client:
        assert echoes([0])
        if not (child := os.fork()):
            try:
                os._exit(0 if echoes(range(100, 150)) else 1)
            finally:
                os._exit(2)
        assert echoes(range(50))
    assert os.waitpid(child, 0)[1] == 0
