from contextlib import AsyncExitStack

import httpx
import pytest

from nimkit_gateway import Gateway, Keys, Limits, listening
from tests.gateway.support import KEY, OTHER_KEY, bearer


@pytest.fixture
async def serve(nim_mock, monkeypatch):
    """Starts a gateway on the test's own loop, and returns a client with a key. `metrics` is set on it."""
    monkeypatch.setattr("nimkit_gateway.gateway._QUIET_SECONDS", 0)
    async with AsyncExitStack() as stack:

        async def start(url=nim_mock.url, api_key=None, keys=None, **limits):
            gateway = Gateway(url, api_key, keys or Keys(f"{KEY},{OTHER_KEY}"), Limits(**limits))
            addresses = await stack.enter_async_context(listening(gateway, "127.0.0.1", 0, 0))
            # No TLS is in play, and loading certificates would take longer than most tests.
            http = httpx.AsyncClient(base_url=addresses.url, headers=bearer(KEY), timeout=60, verify=False)
            http.metrics = addresses.metrics
            return await stack.enter_async_context(http)

        yield start


@pytest.fixture
async def http(serve):
    return await serve()
