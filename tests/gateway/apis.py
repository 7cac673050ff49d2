"""One question in each of the three APIs, and what came of it in one form, whole or streamed."""

import json
from dataclasses import dataclass, field

import httpx

from tests.gateway.support import CHAT, MESSAGES, ORDER, PROMPT, RESPONSES, chat, events, json_schema

STOCK = {"type": "object", "properties": {"item": {"type": "string"}}, "required": ["item"]}
TOOLS = {"order": ORDER, "stock": STOCK}


@dataclass
class Said:
    response: httpx.Response
    text: str = ""
    thought: str = ""
    calls: list = field(default_factory=list)
    """Each as its name and its arguments."""
    ids: list = field(default_factory=list)
    ending: str | None = None
    error: dict | None = None

    def add_call(self, call_id, name, arguments):
        self.ids.append(call_id)
        self.calls.append((name, json.loads(arguments) if isinstance(arguments, str) else arguments))


def named_events(text):
    found = []
    for block in text.split("\n\n"):
        if block and not block.startswith(":"):
            name, data = block.split("\n")
            found.append(json.loads(data.removeprefix("data: ")))
            assert name == f"event: {found[-1]['type']}"
    return found


class Api:
    def __init__(self, *, stream):
        self.stream = stream

    def __repr__(self):
        return type(self).__name__ + (" streamed" if self.stream else "")

    async def send(self, http, tools=None, choice=None, schema=None, limit=None, **fields):
        """`choice` is auto, none, required or a tool's name."""
        body = self.body(tools or {}, choice, schema, limit) | {"stream": self.stream} | fields
        return await http.post(self.path, json={name: value for name, value in body.items() if value})

    async def ask(self, *arguments, **options):
        said = Said(await self.send(*arguments, **options))
        if said.response.status_code != 200:
            said.error = said.response.json()["error"]
        elif self.stream:
            self.read_stream(said)
        else:
            self.read(said, said.response.json())
        return said


class Chat(Api):
    path, calling, cut = CHAT, "tool_calls", "length"

    def body(self, tools, choice, schema, limit):
        return chat(
            tools=[{"type": "function", "function": {"name": name, "parameters": tools[name]}} for name in tools],
            tool_choice={"type": "function", "function": {"name": choice}} if choice in tools else choice,
            response_format=schema and json_schema(schema),
            max_tokens=limit,
        )

    def read(self, said, body):
        (choice,) = body["choices"]
        self._add(said, choice["message"], choice["finish_reason"])

    def read_stream(self, said):
        for chunk in events(said.response.text):
            said.error = chunk.get("error")
            for choice in chunk.get("choices", ()):
                self._add(said, choice["delta"], choice["finish_reason"])

    def _add(self, said, message, finish_reason):
        said.text += message.get("content") or ""
        said.thought += message.get("reasoning") or ""
        said.ending = finish_reason
        for call in message.get("tool_calls", ()):  # so each must come whole
            said.add_call(call["id"], **call["function"])


class Responses(Api):
    path, calling, cut = RESPONSES, "completed", "max_output_tokens"

    def body(self, tools, choice, schema, limit):
        return {
            "input": PROMPT,
            "tools": [{"type": "function", "name": name, "parameters": tools[name]} for name in tools],
            "tool_choice": {"type": "function", "name": choice} if choice in tools else choice,
            "text": schema and {"format": {"type": "json_schema", "name": "order", "schema": schema}},
            "max_output_tokens": limit,
        }

    def read(self, said, body):
        said.error = body["error"]
        said.ending = (body["incomplete_details"] or {}).get("reason", body["status"])
        for item in body["output"]:
            if item["type"] == "function_call":
                said.add_call(item["call_id"], item["name"], item["arguments"])
            elif item["type"] == "reasoning":
                said.thought += item["content"][0]["text"]
            else:
                said.text += item["content"][0]["text"]

    def read_stream(self, said):
        found = named_events(said.response.text)
        assert [event["sequence_number"] for event in found] == list(range(len(found)))
        assert found[0]["type"] == "response.created"
        self.read(said, found[-1]["response"])
        text = "".join(event["delta"] for event in found if event["type"] == "response.output_text.delta")
        assert said.error or text == said.text
        said.text = text


class Messages(Api):
    path, calling, cut = MESSAGES, "tool_use", "max_tokens"

    def body(self, tools, choice, schema, limit):
        named = {"type": "tool", "name": choice}
        return chat(
            tools=[{"name": name, "input_schema": tools[name]} for name in tools],
            tool_choice=named if choice in tools else choice and {"type": choice.replace("required", "any")},
            output_config=schema and {"format": {"type": "json_schema", "schema": schema}},
            max_tokens=limit or 1000,
            thinking={"type": "adaptive"},
        )

    def read(self, said, body):
        said.ending = body["stop_reason"]
        for block in body["content"]:
            said.text += block.get("text", "")
            said.thought += block.get("thinking", "")
            if block["type"] == "tool_use":
                said.add_call(block["id"], block["name"], block["input"])

    def read_stream(self, said):
        blocks, stop_reason = [], None
        for event in named_events(said.response.text):
            match event:
                case {"type": "content_block_start"}:
                    blocks.append(event["content_block"] | {"input": ""})
                case {"delta": {"partial_json": piece}}:
                    blocks[event["index"]]["input"] += piece
                case {"type": "content_block_delta", "delta": delta}:
                    name = delta["type"].removesuffix("_delta")
                    blocks[event["index"]][name] += delta[name]
                case {"type": "message_delta"}:
                    stop_reason = event["delta"]["stop_reason"]
                case {"type": "error"}:
                    said.error = event["error"]
        self.read(said, {"content": blocks, "stop_reason": stop_reason})


APIS = [kind(stream=stream) for kind in (Chat, Responses, Messages) for stream in (False, True)]
