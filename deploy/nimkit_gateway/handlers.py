"""Who answers a request with a body: the server, or the gateway."""

from __future__ import annotations

from aiohttp import web

from nimkit.protocol import routes
from nimkit_gateway.apis.chat_writer import ChatWriter
from nimkit_gateway.apis.item_ids import refers_to_items
from nimkit_gateway.apis.messages_writer import MessagesWriter
from nimkit_gateway.apis.responses_writer import ResponsesWriter
from nimkit_gateway.apis.writing import Writer
from nimkit_gateway.dispatch import Dispatch
from nimkit_gateway.errors import GatewayError
from nimkit_gateway.guarantee import Guarantee, say_unchecked
from nimkit_gateway.isolation import read_safely
from nimkit_gateway.plain import PlainRequest
from nimkit_gateway.relay import forward
from nimkit_gateway.requests import EngineRequest, UncheckedRequest, read_plain, read_request, translate_request
from nimkit_gateway.routing import Route
from nimkit_gateway.streaming import stream

_TRANSLATED = (routes.RESPONSES, routes.MESSAGES)
_NO_SUCH_ROUTE = (404, 405, 501)


async def relay_or_guarantee(dispatch: Dispatch) -> web.StreamResponse:
    state, path = dispatch.state, dispatch.state.request.path
    request = await read_safely(read_request, path, dispatch.body, dispatch.offload)
    if isinstance(request, PlainRequest):
        return await _relay(dispatch, await dispatch.route(request.model), request)
    route = await dispatch.route(request.plain.model)
    if isinstance(request, UncheckedRequest):
        say_unchecked(state, [request.param])
        return await _relay(dispatch, route, request.plain)
    if request.tools and (not route.checks_tools or request.tools.unchecked):
        say_unchecked(state, [request.tools.unchecked or "tools"])
        if path == routes.CHAT and request.constraint is None:
            return await dispatch.relay(route, request.plain)
    return await _guarantee(dispatch, route, request)


async def count_tokens(dispatch: Dispatch) -> web.StreamResponse:
    plain = await read_safely(read_plain, routes.COUNT_TOKENS, dispatch.body, dispatch.offload)
    route = await dispatch.route(plain.model)
    if (response := await _relay_if_served(dispatch, route, plain)) is not None:
        return response
    guarantee = await Guarantee.of(dispatch, route, await _translated(dispatch), checks_tools=False)
    tokens = (await guarantee.answer()).usage.prompt_tokens
    if not tokens:
        raise GatewayError(501, "unknown_route", "The model server reports no usage, so tokens cannot be counted.")
    return await dispatch.state.send_json({"input_tokens": tokens})


async def _relay(dispatch: Dispatch, route: Route, plain: PlainRequest) -> web.StreamResponse:
    if dispatch.state.request.path not in _TRANSLATED:
        return await dispatch.relay(route, plain)
    if not _refers_to_items(dispatch) and (response := await _relay_if_served(dispatch, route, plain)) is not None:
        return response
    return await _guarantee(dispatch, route, await _translated(dispatch))


async def _relay_if_served(dispatch: Dispatch, route: Route, plain: PlainRequest) -> web.StreamResponse | None:
    """None if the server lacks the route. Nothing is remembered, for the next server behind its address may have it."""
    reply = await dispatch.open(route, dispatch.state.request.path, dispatch.body, plain)
    if reply.status not in _NO_SUCH_ROUTE:
        return await forward(dispatch.state, reply)
    await reply.whole()  # reading to the end keeps the connection
    return None


async def _translated(dispatch: Dispatch) -> EngineRequest:
    return await read_safely(translate_request, dispatch.state.request.path, dispatch.body, dispatch.offload)


async def _guarantee(dispatch: Dispatch, route: Route, request: EngineRequest) -> web.StreamResponse:
    guarantee = await Guarantee.of(dispatch, route, request, checks_tools=route.checks_tools)
    writer = _writer(dispatch, request)
    if request.stream:
        return await stream(dispatch.state, route, writer, guarantee.answer)
    return await dispatch.state.send_json(writer.whole(await guarantee.answer()))


def _writer(dispatch: Dispatch, request: EngineRequest) -> Writer:
    match dispatch.state.request.path:
        case routes.RESPONSES:
            return ResponsesWriter(request.for_writer, ids_carry_items=_refers_to_items(dispatch))
        case routes.MESSAGES:
            return MessagesWriter(**request.for_writer)
    return ChatWriter(wants_usage=request.wants_usage)


def _refers_to_items(dispatch: Dispatch) -> bool:
    """Such a client needs the gateway's ids even with no schema and no tools: servers store no items by default."""
    http = dispatch.state.request
    return http.path == routes.RESPONSES and refers_to_items(http.headers.get("User-Agent", ""))
