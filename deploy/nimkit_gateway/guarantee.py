"""A request with a constraint: the SDK's engine, and its outcome as a completion or a stream."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

import orjson
from aiohttp import web

from nimkit.engine import Call, Report, Settings, Tools, run_call
from nimkit.protocol.fields import tool_names
from nimkit.transport.async_driver import AsyncDriver
from nimkit_gateway.answers import Answer, summary
from nimkit_gateway.isolation import Offload, contract_of, judge_for
from nimkit_gateway.requests import ConstrainedRequest
from nimkit_gateway.state import RequestState
from nimkit_gateway.upstream import Upstream

KEEP_ALIVE_SECONDS = 1.0


async def guarantee(
    state: RequestState, order: ConstrainedRequest, upstream: Upstream, offload: Offload, deadline: float
) -> web.StreamResponse:
    settings = Settings(
        model=order.model,
        # A probe allows a few tokens, and would take the error of a thinking model for a refused spelling.
        max_tokens=None if state.is_probe else order.max_tokens,
        lenient=order.constraint.bare,  # asked for a choice, a model may well leave out the quotes
        deadline=deadline,
        fields=order.fields,
    )
    contract = await contract_of(order, offload)

    call: Call[Any] = Call(contract, order.messages, settings, judge=judge_for(contract, order, offload, deadline))
    if order.tools:
        call.tools = Tools(order.tools, tool_names(order.tools))

    def note(report: Report[Any]) -> None:
        state.summary, state.downgrades = summary(report.attempts), report.downgrades

    async def answer() -> Answer:
        async with upstream.pool(state.is_probe) as pool:
            report = await AsyncDriver(pool, run_call(call, upstream.caller(state.caller), note)).run()
        if report.error:
            raise report.error
        state.outcome = "valid" if report.result else "passed"
        return Answer(report, order.constraint.bare)

    if order.stream:
        return await _stream(state, answer, order.wants_usage)
    return await state.send_json((await answer()).completion())


async def _stream(
    state: RequestState, answer: Callable[[], Coroutine[Any, Any, Answer]], usage: bool
) -> web.StreamResponse:
    response = await state.begin_stream(200, {"Content-Type": "text/event-stream", "Cache-Control": "no-cache"})
    try:
        events = list((await _keeping_alive(response, answer())).chunks(usage))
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
