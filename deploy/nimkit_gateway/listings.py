"""The requests that have no body: the models, and what a server says of itself."""

from __future__ import annotations

from typing import Any

from aiohttp import web

from nimkit.protocol import routes
from nimkit.protocol.exchange import read_json
from nimkit.types.steps import Response
from nimkit_gateway.dispatch import Dispatch
from nimkit_gateway.plain import PlainRequest
from nimkit_gateway.relay import forward
from nimkit_gateway.routing import Route, no_such_model, not_ready


async def list_models(dispatch: Dispatch) -> web.StreamResponse:
    if not dispatch.router.has_file and dispatch.key.models is None:
        return await about_the_server(dispatch)
    return await dispatch.state.send_json({"object": "list", "data": await _cards(dispatch)})


async def show_model(dispatch: Dispatch) -> web.StreamResponse:
    for card in await _cards(dispatch):
        if card.get("id") == dispatch.path_id:
            return await dispatch.state.send_json(card)
    raise no_such_model()


async def about_the_server(dispatch: Dispatch) -> web.StreamResponse:
    """Of a server of the model that `?model=` names, or else of the first that the key may use."""
    return await dispatch.relay(_routes(dispatch)[0], PlainRequest())


async def show_status(dispatch: Dispatch) -> web.StreamResponse:
    """Only the server that gave out a ticket knows it, and another replica may have asked that one."""
    backends = {backend.upstream: backend for route in _routes(dispatch) for backend in route.live()}
    if not backends:
        raise not_ready()
    *others, last = [Route(None, [backend]) for backend in backends.values()]
    for route in others:
        reply = await dispatch.open(route, dispatch.state.request.path, None, PlainRequest())
        if reply.status != 404:
            return await forward(dispatch.state, reply)
    return await dispatch.relay(last, PlainRequest())


def _routes(dispatch: Dispatch) -> list[Route]:
    router = dispatch.router
    if not router.has_file:
        return [router.any_name(None)]
    if model := dispatch.state.request.query.get("model"):
        return [router.find(dispatch.key, model)]
    if allowed := router.routes_of(dispatch.key):
        return allowed
    raise no_such_model()


async def _cards(dispatch: Dispatch) -> list[dict[str, Any]]:
    """Of the models that the key may use."""
    router, key = dispatch.router, dispatch.key
    if router.has_file:
        names = [route.name for route in router.routes_of(key)]
        return [{"id": name, "object": "model", "created": 0, "owned_by": "nimkit"} for name in names]
    reply = await dispatch.open(router.any_name(None), routes.MODELS, None, PlainRequest())
    response = Response(reply.status, reply.headers, await reply.whole())
    cards = read_json(reply.upstream.server.endpoint, response).get("data")
    if not isinstance(cards, list):
        return []
    return [card for card in cards if isinstance(card, dict) and key.may_use(str(card.get("id")))]
