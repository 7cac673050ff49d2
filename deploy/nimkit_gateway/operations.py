"""The table of what the gateway answers: each path, its method, its handler and the shape of its errors."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from nimkit.protocol import routes
from nimkit_gateway.apis import messages_writer
from nimkit_gateway.dispatch import Dispatch
from nimkit_gateway.errors import GatewayError
from nimkit_gateway.handlers import count_tokens, relay_or_guarantee
from nimkit_gateway.listings import about_the_server, list_models, show_model, show_status


@dataclass(frozen=True, slots=True)
class Operation:
    path: str
    method: str
    handle: Callable[[Dispatch], Awaitable[web.StreamResponse]]
    error_body: Callable[[GatewayError], Any] = GatewayError.body
    id_pattern: str | None = None
    """What may stand for `{id}` in the path."""


OPERATIONS = (
    Operation(routes.CHAT, "POST", relay_or_guarantee),
    Operation(routes.COMPLETIONS, "POST", relay_or_guarantee),
    Operation(routes.RESPONSES, "POST", relay_or_guarantee),
    Operation(routes.MESSAGES, "POST", relay_or_guarantee, messages_writer.error_body),
    Operation(routes.COUNT_TOKENS, "POST", count_tokens, messages_writer.error_body),
    Operation(routes.EMBEDDINGS, "POST", relay_or_guarantee),
    Operation(routes.RANKING, "POST", relay_or_guarantee),
    Operation(routes.TOKENIZE, "POST", relay_or_guarantee),
    Operation(routes.MODELS, "GET", list_models),
    Operation(routes.MODEL, "GET", show_model, id_pattern="[^.].{0,255}"),
    Operation(routes.VERSION, "GET", about_the_server),
    Operation(routes.METADATA, "GET", about_the_server),
    Operation(routes.STATUS, "GET", show_status, id_pattern="[A-Za-z0-9-]{1,64}"),
)

_BY_PATH = {operation.path: operation for operation in OPERATIONS if not operation.id_pattern}
_WITH_ID = [
    (re.compile(operation.path.format(id=f"({operation.id_pattern})")), operation)
    for operation in OPERATIONS
    if operation.id_pattern
]


def find_operation(path: str) -> tuple[Operation | None, str]:
    """The operation, and the id in its path if it has one."""
    if path in _BY_PATH:
        return _BY_PATH[path], ""
    for pattern, operation in _WITH_ID:
        if found := pattern.fullmatch(path):
            return operation, found[1]
    return None, ""


def unknown_path() -> GatewayError:
    listed = ", ".join(operation.path for operation in OPERATIONS)
    return GatewayError(404, "unknown_route", f"The gateway forwards only these routes: {listed}.")
