"""Connections for one event loop. They are aiohttp's own, since httpx's wrappers cost CPU time."""

from __future__ import annotations

import ssl
from base64 import b64encode
from functools import lru_cache
from typing import Any

import aiohttp
import httpx
from yarl import URL

from nimkit.transport.connection import KEEP_ALIVE_SECONDS, Request


class _PlainRequest(aiohttp.ClientRequest):
    """Sends no `Accept` or `Accept-Encoding` of its own. `skip_auto_headers` would work that out for each request."""

    DEFAULT_HEADERS = {}  # noqa: RUF012


class AiohttpResponse:
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self.status = response.status
        self.headers = response.headers
        self._response = response

    @property
    def has_arrived(self) -> bool:
        return self._response.content.is_eof()

    async def read(self) -> bytes:
        return await self._response.content.readany()

    async def close(self) -> None:
        self._response.release()  # which keeps the connection only if the body has come whole


class Session:
    def __init__(self, url: httpx.URL, tls: ssl.SSLContext, proxy: httpx.Proxy | None, connect_seconds: float) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            request_class=_PlainRequest,
            timeout=aiohttp.ClientTimeout(connect=connect_seconds),
        )
        self._options: dict[str, Any] = {"allow_redirects": False, "ssl": tls}
        self._headers: dict[str, str] = {}
        if proxy:
            self._options["proxy"] = str(proxy.url)
        if proxy and proxy.raw_auth:
            login = {"Proxy-Authorization": f"Basic {b64encode(b':'.join(proxy.raw_auth)).decode()}"}
            if url.scheme == "https":
                self._options["proxy_headers"] = login
            else:  # aiohttp sends those only with CONNECT
                self._headers = login

    async def send(self, request: Request) -> AiohttpResponse:
        headers = {**request.headers, **self._headers}
        url = _encoded(request.address)
        body = None
        if request.body is not None:  # given bare bytes, aiohttp would search for a wrapper and guess their type
            body = aiohttp.BytesPayload(request.body, content_type=headers["content-type"])
        response = await self._session.request(request.method, url, headers=headers, data=body, **self._options)
        return AiohttpResponse(response)

    async def close(self) -> None:
        await self._session.close()


@lru_cache(256)
def _encoded(address: str) -> URL:
    """As httpx writes it, so that both clients send the same."""
    return URL(str(httpx.URL(address)), encoded=True)
