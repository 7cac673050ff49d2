"""Clients for tests: one blocking face on both drivers, and a server written in the test itself."""

import asyncio
import inspect
import json
from contextlib import suppress

import httpx
from pydantic import BaseModel

import nimkit


class Order(BaseModel):
    customer: str
    quantity: int


ADA = Order(customer="Ada", quantity=14)
GOOD = ADA.model_dump_json()
BAD = '{"customer": "Ada", "quantity": "many"}'
PROMPT = "Ada wants 14 bolts."


class Blocking:
    """An async client, session, stream or iterator behind the sync interface, so that one test covers both."""

    def __init__(self, target, runner):
        self._target, self._runner = target, runner

    def __getattr__(self, name):
        member = getattr(self._target, name)
        return (lambda *args, **kwargs: self._settle(member(*args, **kwargs))) if callable(member) else member

    def _settle(self, value):
        if inspect.isawaitable(value):
            value = self._runner.run(asyncio.wait_for(value, None))
        wrap = isinstance(value, nimkit.AsyncStream | nimkit.AsyncSession) or inspect.isasyncgen(value)
        return Blocking(value, self._runner) if wrap else value

    def __iter__(self):
        return self

    def __next__(self):
        with suppress(StopAsyncIteration):
            return self._settle(anext(self._target))
        raise StopIteration

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        self._settle(
            getattr(self._target, "aclose", None)() if hasattr(self._target, "aclose") else self._target.close()
        )


def completion(text=GOOD, finish_reason="stop", usage=(10, 5), **message):
    choice = {"message": {"role": "assistant", "content": text, **message}, "finish_reason": finish_reason}
    tokens = {"prompt_tokens": usage[0], "completion_tokens": usage[1]}
    return httpx.Response(200, json={"choices": [choice], "usage": tokens})


def error(status, message, **headers):
    return httpx.Response(status, json={"error": {"message": message, "code": status}}, headers=headers)


def events(*items):
    lines = [item if isinstance(item, str) else f"data: {json.dumps(item)}" for item in items]
    return httpx.Response(200, text="\n\n".join(lines) + "\n\n", headers={"content-type": "text/event-stream"})


def delta(text=None, finish_reason=None, **fields):
    return {"choices": [{"delta": {"content": text, **fields}, "finish_reason": finish_reason}]}


def honour_json_schema(body):
    schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
    return completion(json.dumps({"code": schema["properties"]["code"]["enum"][0]}) if schema else "Hi!")


class Fake:
    """Gives its replies in turn, the last one for ever. A reply may be a function of the request's body."""

    def __init__(self, *replies, probe=honour_json_schema, routes=None):
        self.replies, self.probe = list(replies or [completion()]), probe
        self.routes = {"/v1/models": httpx.Response(200, json={"data": [{"id": "m"}]}), **(routes or {})}
        self.requests, self.probes, self.paths = [], [], []

    def __call__(self, request):
        self.paths.append(request.url.path)
        body = json.loads(request.content or "{}")
        if request.method == "GET":
            reply = self.routes.get(request.url.path, httpx.Response(404))
        elif "x-nimkit-probe" in request.headers:
            self.probes.append(body)
            reply = self.probe
        else:
            self.requests.append(body)
            reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        reply = reply(body) if callable(reply) else reply
        if isinstance(reply, Exception):
            raise reply
        return httpx.Response(reply.status_code, headers=reply.headers, content=reply.content)

    def client(self, **options):
        return nimkit.Client(
            "http://nim.test", http_client=httpx.Client(transport=httpx.MockTransport(self)), **options
        )


def said(body):
    """All the text of a request's messages."""
    return "\n".join(str(message["content"]) for message in body["messages"])
