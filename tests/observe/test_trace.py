import asyncio
import json
import os
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from nimkit import AsyncClient, Client, NimkitError, OutputError, PromptError, UsageError
from nimkit.observe import Stats, read_trace
from nimkit_mock import Fault, Reply, ToolCall
from tests.observe.support import BAD, FENCED, GOOD, Order
from tests.support import ROOT

SECRET = "hunter2"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "trace.jsonl"


@pytest.fixture
def client(nim_mock, path):
    with Client(nim_mock.url, mode="prompt", trace=path) as client:
        yield client


def find_item(name: str) -> str:
    """Look an item up."""
    return f"{name} is in stock"


def test_a_record_tells_how_the_call_went(client, nim_mock, path):
    nim_mock.script(BAD, FENCED)
    before = datetime.now(UTC)
    result = client.generate(Order, "Hi")
    (record,) = read_trace(path)
    assert before <= datetime.fromisoformat(record["time"]) <= datetime.now(UTC)
    head = [record[key] for key in ("version", "contract", "model", "mode", "outcome", "session", "error")]
    assert head == [1, "Order", nim_mock.settings.model, "prompt", "ok", None, None]
    assert [(a["outcome"], a["how"], a["repair"], a.get("paths")) for a in record["attempts"]] == [
        ("shape", None, False, ["$.items[*].qty"]),
        ("ok", "fenced", True, None),
    ]
    assert record["usage"]["completion_tokens"] == result.usage.completion_tokens > 0
    assert record["seconds"] >= sum(attempt.seconds for attempt in result.attempts)
    assert path.stat().st_mode & 0o777 == 0o600


def test_counters_need_no_trace(nim_mock):
    nim_mock.script(GOOD, FENCED, f"Here: {GOOD}", GOOD[:-1] + ",}", BAD, GOOD, "No.", BAD, Fault("400"))
    with Client(nim_mock.url, mode="prompt", repairs=0, lenient=True) as client:
        before = client.stats
        list(client.map(Order, ["Hi"] * 4, concurrency=1))
        client.generate(Order, "Hi", repairs=1)
        client.generate(Order, "Hi", fallback=Order(items=[]))
        list(client.map(Order, ["Hi"] * 2, concurrency=1))
    failed = {"no_json": 1, "shape": 1, "request_rejected": 1}
    assert client.stats == Stats(8, direct=3, fenced=1, scanned=1, fixed=1, repaired=1, failed=failed, fallbacks=1)
    assert before == Stats()


@pytest.mark.parametrize(
    ("reply", "options"),
    [
        ({"items": [{"qty": SECRET}], SECRET: 1, "notes": {SECRET: "x", f'a"].{SECRET}': "x"}}, {}),
        (f'{{"items": {SECRET}}}', {}),
        (Reply(refusal=SECRET, reasoning=SECRET), {}),
        (Fault("400", SECRET), {}),
        (GOOD, {"checks": [lambda value: SECRET]}),
        (GOOD, {"input_guardrails": [lambda subject: subject.prompt]}),
        (GOOD, {"output_guardrails": [lambda subject: SECRET]}),
    ],
)
def test_without_content_nothing_that_a_user_or_model_wrote_is_kept(client, nim_mock, path, reply, options):
    nim_mock.respond(lambda body: reply)
    with pytest.raises(NimkitError, match=SECRET):
        client.generate(Order, SECRET, **options)
    assert [record["outcome"] for record in read_trace(path)] == ["failed"]
    assert SECRET not in path.read_text()


def test_a_servers_complaint_and_a_made_up_tool_are_content_too(nim_mock, path):
    nim_mock.script(Fault("400", f"Invalid JSON schema near {SECRET}"), GOOD)
    nim_mock.script(Reply(tool_calls=[ToolCall("find_item", {"name": SECRET}), ToolCall(SECRET, {})]), GOOD)
    with Client(nim_mock.url, trace=path) as client:
        client.generate(Order, "Hi")
        client.session(Order, tools=[find_item], id="s1").chat("Hi")
    call, turn = read_trace(path)
    assert call["downgrades"] == [{"mode": "json_schema", "reason": "schema_refused"}]
    assert (turn["session"], turn["tools"], turn["attempts"][0]["tools"]) == ("s1", ["find_item"], ["find_item", "*"])
    assert SECRET not in path.read_text()


def test_a_record_with_content_can_be_replayed(nim_mock, path):
    big = '{\n "items": [{"qty": 123456789012345678901234567890}],\r\n "notes": {}}'
    nim_mock.script(ToolCall("find_item", {"name": "bolt"}), BAD, big, big)
    with Client(nim_mock.url, mode="prompt", trace=path, trace_content=True) as client:
        client.session(Order, tools=[find_item]).chat("Zoë")
        (record,) = read_trace(path)
        assert client.generate(record["schema"], record["messages"]).value == record["value"] == json.loads(big)
    asked, failed, mended = record["attempts"]
    assert record["messages"][-1] == {"role": "user", "content": "Zoë"}
    assert json.loads(asked["tool_calls"][0]["arguments"]) == {"name": "bolt"}
    assert (failed["text"], failed["problems"][0]["path"], mended["text"]) == (BAD, "$.items[1].qty", big)


def test_a_prompt_that_is_not_json_data_is_still_recorded(nim_mock, path):
    with Client(nim_mock.url, mode="prompt", trace=path, trace_content=True) as client, pytest.raises(PromptError):
        client.generate(Order, "half a character: \ud800")
    assert [record["error"] for record in read_trace(path)] == [{"kind": "prompt_error"}]


async def test_a_cancelled_call_and_an_abandoned_stream_are_recorded(client, nim_mock, path):
    nim_mock.script(GOOD, Fault("stall"))
    with client.stream(Order, "Hi") as stream:
        next(stream)
    async with AsyncClient(nim_mock.url, mode="prompt", trace=path) as other:
        task = asyncio.create_task(other.generate(Order, "Hi"))
        while len(nim_mock.requests) < 2:
            await asyncio.sleep(0.01)
        task.cancel()
        await asyncio.wait([task])
    assert [record["outcome"] for record in read_trace(path)] == ["cancelled"] * 2
    assert client.stats == other.stats == Stats(calls=1, cancelled=1)


def test_threads_and_processes_share_a_file(nim_mock, path):
    nim_mock.respond(lambda body: "1")
    script = (
        "import nimkit, sys\n"
        "with nimkit.Client(sys.argv[1], mode='prompt', trace=sys.argv[2], trace_content=True) as client:\n"
        "    list(client.map({'type': 'integer'}, (f'{sys.argv[3]}{n} ' * 9000 for n in range(40)), 8))"
    )
    writers = [subprocess.Popen([sys.executable, "-c", script, nim_mock.url, path, name]) for name in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    prompts = sorted(record["messages"][0]["content"].split()[0] for record in read_trace(path))
    assert prompts == sorted(f"{name}{n}" for name in "ab" for n in range(40))


def test_a_trace_cut_at_any_byte_opens_also_when_a_running_writer_goes_on(path):
    first, second, *_ = (ROOT / "tests/samples/trace-v1.jsonl").read_bytes().splitlines(keepends=True)
    assert not second.isascii()
    for size in range(len(second) - 1):
        path.write_bytes(first + second[:size])
        assert list(read_trace(path)) == [json.loads(first)]
        path.write_bytes(second[:size] + first)
        assert list(read_trace(path)) == [json.loads(first)]


@pytest.mark.parametrize("line_end", [b"\r\n", b"\r", b"\n\n"])
def test_a_trace_that_an_editor_saved_keeps_every_record(path, line_end):
    sample = ROOT / "tests/samples/trace-v1.jsonl"
    path.write_bytes(b"\xef\xbb\xbf" + sample.read_bytes().replace(b"\n", line_end))
    assert list(read_trace(path)) == list(read_trace(sample))


def test_a_new_client_starts_on_a_line_of_its_own(nim_mock, path, caplog):
    path.write_text('{"version":1,"time":"20')
    with Client(nim_mock.url, mode="json_schema", trace=path) as client:
        client.generate(Order, "Hi")
    assert list(read_trace(path)) == [json.loads(path.read_text().splitlines()[1])]
    assert "line 1: the record is cut" in caplog.text


@pytest.mark.parametrize("options", [{"trace": "absent/trace.jsonl"}, {"trace": "."}, {"trace_content": True}])
def test_a_trace_that_cannot_be_written_stops_the_client_from_being_made(options):
    with pytest.raises(UsageError, match="trace"):
        Client("http://localhost:8000", **options)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_costs_no_result_and_hides_no_error(nim_mock, caplog):
    nim_mock.script(GOOD, BAD)
    with Client(nim_mock.url, mode="prompt", repairs=0, trace="/dev/full") as client:
        assert client.generate(Order, "Hi").value.items[0].qty == 14
        with pytest.raises(OutputError):
            client.generate(Order, "Hi")
    assert caplog.text.count(os.strerror(28)) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [("notes\n", "not a trace"), ('{"version": 1, "id": 1}\n', "not a trace"), ('{"version": 2}\n', "Upgrade")],
)
def test_another_kind_of_file_is_named_as_such(path, text, message):
    path.write_text(text)
    with pytest.raises(UsageError, match=f"line 1.*{message}"):
        list(read_trace(path))
