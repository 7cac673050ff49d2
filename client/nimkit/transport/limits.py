"""How much of a reply is kept in memory."""

from __future__ import annotations

from nimkit.errors import ServerError
from nimkit.transport.endpoint import Endpoint

MAX_REPLY_BYTES = 64 * 2**20
"""The most that is kept of one response: a whole body, or the text and the open event of a stream."""


def too_large(endpoint: Endpoint) -> ServerError:
    limit = MAX_REPLY_BYTES // 2**20
    return ServerError(f"the reply of {endpoint.url} is past the limit of {limit} MiB. Ask for less.", status=200)
