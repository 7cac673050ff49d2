"""A request with a constraint: one call of the SDK's engine, and its outcome as a completion or a stream."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from functools import partial
from typing import Any

import orjson
from aiohttp import web

from nimkit.engine import Call, Report, Settings, Tools, run_call
from nimkit.transport.async_driver import AsyncDriver
from nimkit.types.steps import Deadline
from nimkit_gateway.answers import Answer, summary
from nimkit_gateway.isolation import Offload, compile_contract, judge_safely
from nimkit_gateway.requests import ConstrainedRequest
from nimkit_gateway.state import RequestState
from nimkit_gateway.token_limit import token_limit
from nimkit_gateway.upstream import Upstream

KEEP_ALIVE_SECONDS = 1.0


async def guarantee(
    state: RequestState, request: ConstrainedRequest, upstream: Upstream, offload: Offload, deadline: Deadline
) -> web.StreamResponse:
    call = await _call_for(state, request, offload, deadline)  # a bad schema is a 400, also for a stream
    if request.stream:
        return await _stream(state, request, call, upstream)
    answer = await _answer(state, request, call, upstream)
    return await state.send_json(answer.completion())


async def _call_for(
    state: RequestState, request: ConstrainedRequest, offload: Offload, deadline: Deadline
) -> Call[Any]:
    contract = await compile_contract(request, offload)
    max_tokens = token_limit(request.constraint, request.max_tokens)
    if state.is_probe:  # it allows a few tokens, and would take a thinking model's error for a refused mode
        max_tokens = None
    settings = Settings(
        model=request.model,
        max_tokens=max_tokens,
        lenient=request.constraint.bare,  # asked for a choice, a model may well leave out the quotes
        deadline=deadline.check(),
        fields=request.fields,
    )
    tools = Tools(request.tool_fields, request.tool_names) if request.tool_fields else None
    judge = partial(judge_safely, request, contract, offload, deadline)
    return Call(contract, request.messages, settings, tools=tools, judge=judge)


async def _answer(state: RequestState, request: ConstrainedRequest, call: Call[Any], upstream: Upstream) -> Answer:
    def note(report: Report[Any]) -> None:
        state.summary = summary(report.attempts)
        state.downgrades = report.downgrades

    async with upstream.pool(is_probe=state.is_probe) as pool:
        report = await AsyncDriver(pool, run_call(call, upstream.caller(state.caller), on_end=note)).run()
    if report.error is not None:
        raise report.error
    if report.result is not None:
        state.outcome = "valid"
    return Answer(report, bare=request.constraint.bare)


async def _stream(
    state: RequestState, request: ConstrainedRequest, call: Call[Any], upstream: Upstream
) -> web.StreamResponse:
    response = await state.begin_stream(200, {"Content-Type": "text/event-stream", "Cache-Control": "no-cache"})
    try:
        answer = await _keeping_alive(state, response, _answer(state, request, call, upstream))
        events = list(answer.chunks(with_usage=request.wants_usage))
    except ConnectionError:
        raise
    except Exception as error:
        events = [state.fail(error).body() | {"nimkit": state.summary}]
    payloads = [*map(orjson.dumps, events), b"[DONE]"]
    await state.finish(response, b"".join(b"data: %b\n\n" % payload for payload in payloads))
    return response


async def _keeping_alive(
    state: RequestState, response: web.StreamResponse, work: Coroutine[Any, Any, Answer]
) -> Answer:
    """Nothing unvalidated may be shown, so comments keep proxies and clients from giving up meanwhile."""
    task = asyncio.create_task(work)
    try:
        while True:
            await asyncio.wait([task], timeout=KEEP_ALIVE_SECONDS)
            if task.done():
                return task.result()
            await state.write(response, b": keep-alive\n\n")
    finally:
        task.cancel()
