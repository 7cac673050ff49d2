"""A bare call: httpx's transports with no client above them, bytes encoded beforehand, and pydantic."""

import json
import ssl
from functools import cache, cached_property, lru_cache
from typing import Any

import httpx

from .base import MODEL, Ask, AsyncAsk, Contender, given, user

_OPTIONS: dict[str, Any] = {
    "verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
    "limits": httpx.Limits(max_connections=None),
}
_TIMEOUTS = {"timeout": dict.fromkeys(["connect", "read", "write", "pool"], 600)}


class Bare(Contender):
    def connect(self) -> httpx.HTTPTransport:
        return httpx.HTTPTransport(**_OPTIONS)

    @cached_property
    def async_client(self) -> httpx.AsyncBaseTransport:
        from httpx_aiohttp import AiohttpTransport

        return AiohttpTransport(**_OPTIONS)

    def call(self, schema: Any) -> Ask:
        def ask(prompt: str) -> Any:
            return _value(schema, self.client.handle_request(self._request(schema, prompt)).read())

        return ask

    def async_call(self, schema: Any) -> AsyncAsk:
        async def ask(prompt: str) -> Any:
            response = await self.async_client.handle_async_request(self._request(schema, prompt))
            return _value(schema, await response.aread())

        return ask

    def stream(self, schema: Any) -> Ask:
        """It reads the events, and makes no partial values."""

        def ask(prompt: str) -> Any:
            response = self.client.handle_request(self._request(schema, prompt, stream=True))
            return schema.model_validate_json("".join([_delta(line) for line in response.iter_lines() if line]))

        return ask

    def async_stream(self, schema: Any) -> AsyncAsk:
        async def ask(prompt: str) -> Any:
            response = await self.async_client.handle_async_request(self._request(schema, prompt, stream=True))
            return schema.model_validate_json("".join([_delta(line) async for line in response.aiter_lines() if line]))

        return ask

    def _request(self, schema: Any, prompt: str, stream: bool = False) -> httpx.Request:
        body, headers = _body(schema, prompt, stream, self.max_tokens), {"content-type": "application/json"}
        return httpx.Request("POST", _address(self.url), headers=headers, content=body, extensions=_TIMEOUTS)


@cache
def _address(url: str) -> httpx.URL:
    return httpx.URL(f"{url}/chat/completions")


@lru_cache(8)
def _body(schema: Any, prompt: str, stream: bool, max_tokens: int | None) -> bytes:
    constraint = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema.model_json_schema()}}
    body = given(model=MODEL, messages=user(prompt), response_format=constraint, stream=stream, max_tokens=max_tokens)
    return json.dumps(body).encode()


def _value(schema: Any, body: bytes) -> Any:
    return schema.model_validate_json(json.loads(body)["choices"][0]["message"]["content"])


def _delta(line: str) -> str:
    if line == "data: [DONE]":
        return ""
    return json.loads(line[6:])["choices"][0]["delta"].get("content") or ""
