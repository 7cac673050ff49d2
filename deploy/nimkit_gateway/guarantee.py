"""A request with a constraint: the SDK's ladder, and its outcome as a completion or a stream."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

import orjson
from aiohttp import web

from nimkit import Result
from nimkit.engine.settings import Settings
from nimkit.transport.async_driver import AsyncDriver
from nimkit_gateway.answers import Answer, summary
from nimkit_gateway.isolation import IsolatedCall, Offload, contract_of
from nimkit_gateway.requests import ConstrainedRequest
from nimkit_gateway.state import RequestState
from nimkit_gateway.upstream import Upstream

KEEP_ALIVE_SECONDS = 1.0


async def guarantee(
    state: RequestState, order: ConstrainedRequest, upstream: Upstream, offload: Offload, deadline: float
) -> web.StreamResponse:
    settings = Settings(
        # A probe allows a few tokens, and would take the error of a thinking model for a refused spelling.
        max_tokens=None if state.is_probe else order.max_tokens,
        lenient=order.constraint.bare,  # asked for a choice, a model may well leave out the quotes
        deadline=deadline,
        fields=order.fields,
    )
    contract = await contract_of(order, offload)

    async def climb() -> Answer:
        with upstream.server(order.model) as server:
            call = IsolatedCall(server, contract, settings, order, offload)
            try:
                async with upstream.pool(state.is_probe) as pool:
                    outcome = await AsyncDriver(pool, call.climb(order.messages, order.tools)).run()
            finally:
                state.summary, state.downgrades = summary(call.attempts), call.rungs.downgrades
        state.outcome = "valid" if isinstance(outcome, Result) else "passed"
        return Answer(server.model or "", outcome, call.attempts, order.constraint.bare)

    if order.stream:
        return await _stream(state, climb, order.wants_usage)
    return await state.send_json((await climb()).completion())


async def _stream(
    state: RequestState, climb: Callable[[], Coroutine[Any, Any, Answer]], usage: bool
) -> web.StreamResponse:
    response = await state.begin_stream(200, {"Content-Type": "text/event-stream", "Cache-Control": "no-cache"})
    try:
        events = list((await _keeping_alive(response, climb())).chunks(usage))
    except ConnectionError:
        raise
    except Exception as error:
        events = [state.fail(error).body() | {"nimkit": state.summary}]
    await state.finish(response, b"".join(b"data: %b\n\n" % data for data in [*map(orjson.dumps, events), b"[DONE]"]))
    return response


async def _keeping_alive(response: web.StreamResponse, work: Coroutine[Any, Any, Answer]) -> Answer:
    """Nothing unvalidated may be shown, so comments keep proxies and clients from giving up meanwhile."""
    task = asyncio.create_task(work)
    try:
        while not (await asyncio.wait([task], timeout=KEEP_ALIVE_SECONDS))[0]:
            await response.write(b": keep-alive\n\n")
        return task.result()
    finally:
        task.cancel()
