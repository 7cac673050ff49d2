"""The command, its health, metrics and log, and its end."""

import asyncio
import json
import os
import signal
from typing import get_args

import httpx
from aiohttp import web
from aiohttp.test_utils import RawTestServer

import nimkit
from nimkit.types.result import DowngradeReason
from nimkit_mock import Fault
from tests.gateway.support import (
    BAD,
    CHAT,
    GOOD,
    KEY,
    ORDER,
    PROMPT,
    bearer,
    chat,
    content,
    gateway_process,
    until,
    valid_order,
)
from tests.support import cli


def test_with_no_keys_it_does_not_start_and_open_excludes_keys(nim_mock):
    for keys, flags in [(" , ", []), (KEY, ["--open"])]:
        done = cli("gateway", "--url", nim_mock.url, *flags, env=os.environ | {"NIMKIT_GATEWAY_KEYS": keys})
        assert done.returncode == 2 and "--open" in done.stderr and "Traceback" not in done.stderr


async def test_ready_follows_the_server_and_live_does_not(http, nim_mock):
    nim_mock.configure(load_seconds=60)
    assert [(await http.get(f"/health/{route}")).status_code for route in ("live", "ready")] == [200, 503]


async def test_a_server_that_is_slow_to_say_so_stays_ready(serve, monkeypatch):
    monkeypatch.setattr("nimkit_gateway.upstream._HEALTH_SECONDS", 0)
    statuses = asyncio.Queue()

    async def health(request):
        return web.Response(status=await statuses.get())

    async with RawTestServer(health) as server:
        http = await serve(str(server.make_url("/v1")))
        statuses.put_nowait(200)
        assert (await http.get("/health/ready")).status_code == 200
        assert (await http.get("/health/ready")).status_code == 200  # the server has not answered this time
        for _ in range(2):  # the check that waits, and one that may follow it
            statuses.put_nowait(503)
        assert (await http.get("/health/ready")).status_code == 503


async def test_metrics_count_by_mode_outcome_and_repair(http, nim_mock):
    fresh = (await http.get(http.metrics)).text
    assert all(f'downgrades_total{{reason="{reason}"}} 0.0' in fresh for reason in get_args(DowngradeReason))

    nim_mock.script(GOOD, BAD, GOOD, BAD, BAD, BAD, "Hello", Fault("500"), "Fourteen.", GOOD)
    for request in [*[chat(guided_json=ORDER)] * 3, chat(), chat(), chat(guided_json=ORDER)]:
        await http.post(CHAT, json=request)
    metrics = (await http.get(http.metrics)).text
    for series in [
        'requests_total{mode="json_schema",outcome="valid",repaired="false"} 1.0',
        'requests_total{mode="json_schema",outcome="valid",repaired="true"} 2.0',
        'requests_total{mode="json_schema",outcome="shape",repaired="true"} 1.0',
        'requests_total{mode="none",outcome="passed",repaired="false"} 1.0',
        'requests_total{mode="none",outcome="upstream_error",repaired="false"} 1.0',
        'downgrades_total{reason="unenforced"} 1.0',
        "request_seconds_count 6.0",
    ]:
        assert f"nimkit_gateway_{series}" in metrics


async def test_the_sdk_recognises_it_and_finds_every_mode_enforced(http, nim_mock):
    nim_mock.configure(profile="nim-1-early", thinking="field")
    nim_mock.script(GOOD)
    async with nimkit.AsyncClient(str(http.base_url), api_key=KEY) as client:
        found = await client.capabilities(full=True)
        assert (await client.generate(ORDER, PROMPT)).value == GOOD  # no probe took the scripted reply
    assert found.served_by == "gateway"
    assert {finding.status for finding in found.spellings.values()} == {"enforced"}


async def test_sigterm_drains_and_the_log_holds_no_prompt_or_key(nim_mock, tmp_path):
    with gateway_process(nim_mock.url, tmp_path, NIM_API_KEY="the-servers-key") as gateway:
        async with httpx.AsyncClient(base_url=gateway.url, headers=bearer(KEY), verify=False) as http:
            nim_mock.script(Fault("400", f"Grammar error near {PROMPT} the-servers-key"), GOOD)
            await http.post(CHAT, json=chat(guided_json=ORDER))
            await http.post(f"/{KEY}", json=chat())
            reader, writer = await asyncio.open_connection(http.base_url.host, http.base_url.port)
            writer.write(f"GET /v1/models HTTP/1.1\r\nAuthorization Bearer {KEY}\r\n\r\n".encode())
            await reader.read()
            writer.close()

            nim_mock.configure(ttft_ms=1500)
            running = asyncio.create_task(http.post(CHAT, json=chat(guided_json=ORDER)))
            await until(lambda: nim_mock.running)
            await http.get("/health/live")  # leaves a second connection open
            gateway.popen.send_signal(signal.SIGTERM)
            await until(lambda: "draining" in gateway.log.read_text())
            ready = await http.get("/health/ready")
            assert (ready.status_code, ready.headers["Connection"]) == (503, "close")
            valid_order(content(await running))
        assert gateway.popen.wait(30) == 0

    requests = [line for line in gateway.lines() if line["event"] == "request"]
    assert [line["outcome"] for line in requests] == ["valid", "unknown_route", "valid"]
    assert requests[0]["downgrades"] == ["json_schema: schema_refused"]
    assert not any(secret in json.dumps(gateway.lines()) for secret in (KEY, "the-servers-key", "Ada", "bolts"))
