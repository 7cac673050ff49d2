import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

import nimkit
from nimkit.protocol.events import ErrorEvent, StreamReader
from nimkit.types.completion import ToolCall
from tests.clients import PROMPT, Fake, Order, delta, events
from tests.support import rows


def read(raw, cuts=()):
    reader, edges = StreamReader(), [0, *sorted(cuts), len(raw)]
    chunks = [raw[start:end] for start, end in pairwise(edges) if raw[start:end]]
    for chunk in [*chunks, b""]:
        if not reader.done:
            list(reader.feed(chunk))
    return reader.completion()


@given(st.lists(st.text(max_size=6), max_size=8), st.sampled_from(["\n", "\r\n", "\r"]), st.booleans(), st.data())
def test_chunking_and_line_ends_never_change_a_completion(pieces, newline, escaped, data):
    items = [*(delta(piece) for piece in pieces), delta(None, "stop")]
    lines = [f": ping\nevent: message\ndata:{json.dumps(item, ensure_ascii=escaped)}\n\n" for item in items]
    raw = "".join([*lines, "data: [DONE]\n\n"]).replace("\n", newline).encode()
    completion = read(raw, data.draw(st.lists(st.integers(0, len(raw)), max_size=40)))
    assert (completion.text, completion.finish_reason) == ("".join(pieces), "stop")


@given(st.data())
def test_a_stream_cut_anywhere_before_its_finish_reason_is_no_completion(data):
    raw = events(delta("a"), delta("b"), delta(None, "stop")).content.rstrip()
    assert read(raw[: data.draw(st.integers(0, len(raw) - 1))]) is None


KEYS = st.sampled_from(["choices", "delta", "content", "tool_calls", "function", "index", "usage", "finish_reason"])
LEAVES = st.none() | st.integers(0, 3) | st.text(max_size=2)


@given(st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3)))
def test_an_event_of_any_shape_ends_in_a_typed_error(event):
    with (
        pytest.raises(nimkit.NimkitError),
        Fake(events(f"data: {json.dumps(event)}")).client(retries=0, mode="prompt").stream(Order, PROMPT) as stream,
    ):
        stream.result()


def test_an_event_may_span_lines_and_the_last_may_lack_its_blank_line():
    raw = b'\xef\xbb\xbfdata: {"choices":\ndata: [{"delta": {"content": "a"}, "finish_reason": "stop"}]}'
    assert read(raw).text == "a"


@pytest.mark.parametrize("indexes", [(0, 1, 0, 1), (0, 0, 0, 0), (None, None, None, None)])
def test_parallel_tool_calls_are_reassembled(indexes):
    heads = [{"id": name * 2, "function": {"name": name, "arguments": "{"}} for name in "ab"]
    tails = [{"function": {"arguments": f'"{name}": 1}}'}} for name in "ab"]
    order = [*heads, *tails] if indexes[1] else [heads[0], tails[0], heads[1], tails[1]]
    fragments = [delta(tool_calls=[{**part, "index": index}]) for part, index in zip(order, indexes, strict=True)]
    completion = read(events(*fragments, delta(None, "tool_calls")).content)
    assert completion.tool_calls == (ToolCall("aa", "a", '{"a": 1}'), ToolCall("bb", "b", '{"b": 1}'))


def test_an_endless_event_is_refused(monkeypatch):
    monkeypatch.setattr("nimkit.protocol.events.MAX_REPLY_BYTES", 1000)
    with pytest.raises(nimkit.ServerError, match="past the limit"):
        Fake(events(delta("x" * 2000))).client().stream(Order, PROMPT).result()


@pytest.mark.parametrize("engine", ["llama.cpp-b9222", "vllm-0.11.0", "vllm-0.32.0"])
def test_the_streams_of_real_engines_are_read_whole_and_byte_by_byte(engine):
    streams = {
        row["name"]: row["sse"].encode()
        for row in rows(f"captures/{engine}.jsonl")
        if "sse" in row and row["request"]["path"].endswith("chat/completions")
    }
    for name, raw in streams.items():
        if b'data: {"error"' in raw:
            with pytest.raises(ErrorEvent):
                read(raw)
            continue
        chunks = [json.loads(line[5:]) for line in raw.splitlines() if line.startswith(b"data: {")]
        deltas = [chunk["choices"][0]["delta"] for chunk in chunks if chunk["choices"]]
        fragments = [call["function"] for part in deltas for call in part.get("tool_calls", [])]
        completion = read(raw)
        assert completion == read(raw, range(len(raw))), name
        assert completion.text == "".join(part.get("content") or "" for part in deltas)
        assert "".join(c.arguments for c in completion.tool_calls) == "".join(f.get("arguments", "") for f in fragments)

    whole = read(streams["stream/usage"])
    assert json.loads(whole.text) and whole.usage.prompt_tokens == 23
    assert read(streams["stream/no_usage_truncated"]).finish_reason == "length"
    (call,) = read(streams["tools/auto_streamed"]).tool_calls
    assert call.id and (call.name, json.loads(call.arguments)) == ("get_weather", {"city": "Paris"})
