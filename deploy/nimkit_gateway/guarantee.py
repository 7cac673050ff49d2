"""A request with a constraint: one call of the SDK's engine, and its outcome as a completion or a stream."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from functools import partial
from typing import Any

import orjson
from aiohttp import web

from nimkit.engine import Call, Settings, Tools
from nimkit.types.steps import Deadline
from nimkit_gateway.answers import Answer
from nimkit_gateway.dispatch import Dispatch
from nimkit_gateway.isolation import Offload, compile_contract, judge_safely, read_safely
from nimkit_gateway.plain import PlainRequest
from nimkit_gateway.requests import ConstrainedRequest
from nimkit_gateway.routing import Route
from nimkit_gateway.state import RequestState
from nimkit_gateway.token_limit import token_limit

KEEP_ALIVE_SECONDS = 1.0


async def relay_or_guarantee(dispatch: Dispatch) -> web.StreamResponse:
    state = dispatch.state
    request = await read_safely(state.request.path, dispatch.body, dispatch.offload)
    route = await dispatch.route(request.model)
    if isinstance(request, PlainRequest):
        return await dispatch.relay(route, request)
    # A bad schema is a 400, also for a stream.
    call = await _call_for(state, request, dispatch.offload, dispatch.deadline)
    if request.stream:
        return await _stream(dispatch, route, request, call)
    answer = await _answer(dispatch, route, request, call)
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


async def _answer(dispatch: Dispatch, route: Route, request: ConstrainedRequest, call: Call[Any]) -> Answer:
    report = await dispatch.run(route, call)
    if report.result is not None:
        dispatch.state.outcome = "valid"
    return Answer(report, bare=request.constraint.bare)


async def _stream(dispatch: Dispatch, route: Route, request: ConstrainedRequest, call: Call[Any]) -> web.StreamResponse:
    state = dispatch.state
    response = await state.begin_stream(200, {"Content-Type": "text/event-stream", "Cache-Control": "no-cache"})
    try:
        answer = await _keeping_alive(state, response, _answer(dispatch, route, request, call))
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
