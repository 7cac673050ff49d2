"""Input past a limit is refused, and other callers are served meanwhile."""

import asyncio
import json
import os
import re
import signal

import pytest

from nimkit_gateway.errors import GatewayError
from nimkit_gateway.isolation import is_plain
from nimkit_gateway.limits import DELIMITERS, MIB, SCHEMA_BYTES, VALUES
from nimkit_gateway.workers import Workers
from nimkit_mock import Fault
from tests.gateway.support import CHAT, GOOD, ORDER, OTHER_KEY, bearer, chat, content, error, until, valid_order

PATTERNED = {"type": "string", "pattern": "^[a-z]{3}$"}


def nested(depth):
    return {"type": "array", "items": nested(depth - 1)} if depth else {"type": "string"}


async def test_each_limit_of_size_has_its_refusal(serve, nim_mock):
    http = await serve(body_bytes=MIB)

    async def unannounced():
        for _ in range(3):
            yield b" " * MIB

    for body in (b" " * (MIB + 1), unannounced()):
        assert error(await http.post(CHAT, content=body)) == (413, "too_large", None)
    for fields, status, words in [
        ({"guided_json": {"description": "x" * SCHEMA_BYTES}}, 413, "schema"),
        ({"guided_json": nested(101)}, 400, "100 levels"),
        ({"guided_json": ORDER, "tools": [0] * VALUES}, 413, "JSON values"),
        ({"input": "," * DELIMITERS}, 413, "commas"),
        ({"guided_json": ORDER, "chat_template_kwargs": {"x": "x" * 70_000}}, 413, "beside"),
        ({"guided_json": ORDER, "model": "x" * 300}, 413, "name"),
        ({"guided_regex": r"(\p{L}{1,999}){1,999}"}, 400, "limit"),
    ]:
        response = await http.post(CHAT, json=chat(**fields))
        assert response.status_code == status and words in response.text
    assert nim_mock.requests == []

    long = {"messages": [{"role": "user", "content": "word " * 20_000}]}
    assert content(await http.post(CHAT, json=long))
    nim_mock.script(answer := GOOD | {"item": "bolts " * 2000})
    assert json.loads(content(await http.post(CHAT, json=long | {"guided_json": ORDER}))) == answer


async def test_calls_in_flight_are_limited_per_key_and_in_all(serve, nim_mock):
    http = await serve(calls_per_key=2, calls=3)
    nim_mock.script(*[Fault("stall")] * 3)
    held = [asyncio.create_task(http.post(CHAT, json=chat())) for _ in range(2)]
    await until(lambda: len(nim_mock.requests) == 2)
    refused = await http.get("/models")
    assert (error(refused)[:2], refused.headers["Retry-After"]) == ((429, "too_many_calls"), "1")
    assert (await http.get("/models", headers=bearer(OTHER_KEY))).is_success

    held.append(asyncio.create_task(http.post(CHAT, json=chat(), headers=bearer(OTHER_KEY))))
    await until(lambda: len(nim_mock.requests) == 3)
    assert (await http.get("/models", headers=bearer(OTHER_KEY))).status_code == 429
    assert (await http.get("/health/ready")).is_success

    for call in held:
        call.cancel()
    await until(lambda: nim_mock.disconnects == 3)
    assert (await http.get("/models")).is_success


async def test_bodies_that_never_end_are_limited_in_bytes_and_in_time(http, monkeypatch):
    monkeypatch.setattr("nimkit_gateway.admission.BODY_SECONDS", 1)
    monkeypatch.setattr("nimkit_gateway.Limits.bytes_per_key", 1500)

    async def stall():
        reader, writer = await asyncio.open_connection(http.base_url.host, http.base_url.port)
        head = f"Authorization: {http.headers['Authorization']}\r\nContent-Length: 2000\r\nExpect: 100-continue"
        writer.write(f"POST /v1{CHAT} HTTP/1.1\r\nHost: x\r\n{head}\r\n\r\n".encode())
        assert await reader.readuntil(b"\r\n\r\n") == b"HTTP/1.1 100 Continue\r\n\r\n"
        writer.write(b" " * 1000)
        status = int((await reader.readline()).split()[1])
        writer.close()
        return status

    assert sorted(await asyncio.gather(stall(), stall())) == [408, 429]


@pytest.mark.parametrize("words", ["context length is 9", "use max_completion_tokens"])
async def test_words_that_the_server_echoes_teach_other_calls_nothing(http, nim_mock, words):
    nim_mock.configure(profile="nim-3-dynamo")
    assert (await http.post(CHAT, json=chat(guided_json=ORDER, **{words: 1}))).status_code == 400
    valid_order(content(await http.post(CHAT, json=chat(guided_json=ORDER))))
    assert nim_mock.requests[-1]["max_tokens"] == 4096


async def test_a_costly_pattern_is_stopped_while_others_are_served(http, nim_mock):
    costly = {"type": "string", "pattern": "1[01]{20000}2"}
    nim_mock.script(json.dumps("".join(f"{number:b}" for number in range(20_000)) + "2"))
    attack = asyncio.create_task(http.post(CHAT, json=chat(guided_json=costly, max_tokens=200_000)))
    await until(lambda: nim_mock.requests)
    valid_order(content(await http.post(CHAT, json=chat(guided_json=ORDER))))
    assert not attack.done()

    other = await http.post(CHAT, json=chat(guided_json=PATTERNED), headers=bearer(OTHER_KEY))
    assert re.fullmatch('"[a-z]{3}"', content(other))
    assert error(await attack) == (422, "too_costly", None)
    assert content(await http.post(CHAT, json=chat(guided_json=PATTERNED)))


async def test_a_caller_holds_one_worker_even_after_hanging_up_and_a_dead_worker_is_replaced():
    workers, turn = Workers(256 * MIB), asyncio.Lock()
    try:
        pid = await workers.run(turn, os.getpid)
        assert await workers.run(turn, os.getpid) == pid
        stuck = asyncio.create_task(workers.run(turn, signal.pause))
        await until(turn.locked)
        stuck.cancel()
        queued = asyncio.create_task(workers.run(turn, os.getpid))
        assert await workers.run(asyncio.Lock(), os.getpid) != pid
        assert not queued.done()
        os.kill(pid, signal.SIGKILL)
        assert await queued != pid

        with pytest.raises(ValueError, match="invalid literal"):  # a bug is not blamed on the schema
            await workers.run(turn, int, "x")
        with pytest.raises(GatewayError, match="too_costly"):
            await workers.run(turn, bytearray, 256 * MIB)
    finally:
        await workers.close()


async def test_a_worker_that_has_grown_is_replaced_and_a_large_gateway_makes_none_look_so():
    workers, turn, ballast = Workers(256 * MIB), asyncio.Lock(), b"x" * (100 * MIB)
    try:
        pid = await workers.run(turn, os.getpid)
        assert await workers.run(turn, os.getpid) == pid
        await workers.run(turn, exec, f"import sys; sys.kept = b'x' * {len(ballast)}")
        assert await workers.run(turn, os.getpid) != pid
    finally:
        await workers.close()


@pytest.mark.parametrize(
    ("schema", "plain"),
    [
        (ORDER, True),
        ({"items": {"anyOf": [{"$ref": "#/$defs/Order"}, {"type": "null"}]}, "$defs": {"Order": ORDER}}, True),
        ({"properties": {"pattern": {"type": "string"}}}, True),
        ({"properties": {"a": PATTERNED}}, False),
        ({"items": {"$ref": "#/$defs/A"}, "$defs": {"A": PATTERNED}}, False),
        ({"$ref": "#/$defs/A", "$defs": {"A": {"items": {"$ref": "#/$defs/A"}}}}, False),
        ({"$ref": "#/default", "default": PATTERNED}, False),
        ({"anyOf": [ORDER], "properties": {}}, False),
        ({"allOf": [ORDER]}, False),
        ({"anyOf": [ORDER, ORDER]}, False),
        ({"enum": ["a", "b"]}, True),
        ({"enum": [0.5, 1.5]}, False),
        ({"required": list(map(str, range(100)))}, False),
        (nested(70), False),
    ],
)
def test_only_small_plain_schemas_stay_on_the_event_loop(schema, plain):
    assert is_plain(schema) == plain
