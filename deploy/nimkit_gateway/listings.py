"""The requests that have no body: the models, and what a server says of itself."""

from __future__ import annotations

import orjson
from aiohttp import web

from nimkit.protocol import routes
from nimkit_gateway.dispatch import Dispatch
from nimkit_gateway.errors import GatewayError
from nimkit_gateway.plain import PlainRequest


async def about_the_server(dispatch: Dispatch) -> web.StreamResponse:
    return await dispatch.relay(await dispatch.route(None), PlainRequest())


async def list_models(dispatch: Dispatch) -> web.StreamResponse:
    return await about_the_server(dispatch)


async def show_model(dispatch: Dispatch) -> web.StreamResponse:
    async with dispatch.open(await dispatch.route(None), routes.MODELS, None, PlainRequest()) as reply:
        cards = orjson.loads(await reply.whole())["data"]
    for card in cards:
        if card["id"] == dispatch.path_id:
            return await dispatch.state.send_json(card)
    raise GatewayError(404, "model_not_found", f"Name a model that {routes.MODELS} lists.", "model")
