"""One request and its reply, whole or streamed, with no retry."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, Protocol
from urllib.parse import quote

import orjson

from nimkit.errors import DeadlineExceeded, NimkitError, ServerError, ServerUnreachable
from nimkit.protocol import routes
from nimkit.protocol.events import ErrorEvent, StreamReader
from nimkit.protocol.faults import fault
from nimkit.protocol.request import ChatRequest
from nimkit.protocol.responses import MALFORMED, is_error, read_completion
from nimkit.protocol.wording import error_message
from nimkit.transport.endpoint import Endpoint
from nimkit.transport.limits import too_large
from nimkit.types.completion import Completion
from nimkit.types.steps import Deadline, Fetch, Flow, HangUp, Partial, Read, Response, Sleep

_POLL_SECONDS = 0.25
_LINGER_SECONDS = 2.0


class Watcher(Protocol):
    """Sees a reply as it arrives."""

    def begin(self) -> None:
        """A request is about to be sent, and earlier text is void."""

    def see(self, text: str) -> Partial | None:
        """The answer grew by this text. An empty one stands for thought or a tool call."""

    def see_thought(self, text: str) -> None:
        """The thought of a streamed reply grew by this text."""


def exchange(
    endpoint: Endpoint, request: ChatRequest, deadline: Deadline, watcher: Watcher | None = None
) -> Flow[Completion]:
    if watcher:
        watcher.begin()
    body = request.encode()
    response: Response = yield Fetch(routes.CHAT, deadline, body, request.is_probe)
    if response.status == 202:
        response = yield from _poll(response, deadline)
    if response.body is None:
        completion = yield from _read_stream(endpoint, deadline, watcher)
    else:
        completion = _read_whole(endpoint, response)
        if watcher and (partial := watcher.see(completion.text)):
            yield partial
    completion.request = body
    return completion


def _read_whole(endpoint: Endpoint, response: Response) -> Completion:
    data = read_json(endpoint, response)
    try:
        return read_completion(data)
    except MALFORMED as error:
        raise _not_the_api(endpoint, response.body or b"") from error


def read_json(endpoint: Endpoint, response: Response) -> dict[str, Any]:
    """The object in a good response; the fitting error for any other."""
    body = response.body or b""
    if response.status != 200:
        raise fault(endpoint, response.status, body, response.headers)
    try:
        data = orjson.loads(body)
    except ValueError as error:
        if body.lstrip()[:1] in (b"{", b""):
            raise ServerUnreachable(f"the reply of {endpoint.url} broke off or is not valid JSON.") from error
        raise _not_the_api(endpoint, body) from error
    if not isinstance(data, dict):
        raise _not_the_api(endpoint, body)
    if is_error(data):
        raise fault(endpoint, 200, body, response.headers)
    return data


def _not_the_api(endpoint: Endpoint, raw: bytes) -> ServerError:
    body = endpoint.redact(raw.decode(errors="replace"))
    return ServerError(
        f"{endpoint.url} answered 200 with something other than the OpenAI API's reply "
        f"({error_message(body)[:200] or ascii(body[:200])}). Check the URL, and any proxy or login page before it.",
        status=200,
        body=body,
    )


def _poll(response: Response, deadline: Deadline) -> Flow[Response]:
    """NVIDIA's hosted API answers 202 while it works. The key is only ever sent to the same host."""
    ticket = response.headers.get("nvcf-reqid")
    while ticket and response.status == 202:
        yield Sleep(min(_POLL_SECONDS, deadline.check()))
        response = yield Fetch(routes.STATUS.format(id=quote(ticket, safe="")), deadline)
    return response


def _read_stream(endpoint: Endpoint, deadline: Deadline, watcher: Watcher | None) -> Flow[Completion]:
    reader = StreamReader(watcher.see_thought if watcher else None)
    read = Read(deadline)
    try:
        while not reader.done:
            try:
                chunk = yield read
            except DeadlineExceeded:
                if not reader.finish_reason:
                    raise
                chunk = b""
            was_silent = not reader.size
            for text in reader.feed(chunk):
                if watcher and (partial := watcher.see(text)):
                    yield partial
            if watcher and was_silent and reader.size and (partial := watcher.see("")):
                yield partial
            if reader.too_large():
                raise too_large(endpoint)
            if reader.finish_reason and read.deadline is deadline:  # only the usage is still to come
                read = Read(Deadline(min(_LINGER_SECONDS, deadline.left())))
        completion = reader.completion()
    except ErrorEvent as event:
        yield HangUp()
        raise _stream_fault(endpoint, event.data, begun=bool(reader.size)) from None
    except MALFORMED as error:
        yield HangUp()
        raise ServerUnreachable(f"the stream of {endpoint.url} held a broken event.") from error

    if chunk and completion and not reader.runaway:
        # Reading to the end keeps the connection for the next call.
        with suppress(ServerUnreachable, DeadlineExceeded):
            yield read
    yield HangUp()
    if completion is None:
        raise ServerUnreachable(f"the stream of {endpoint.url} ended before the reply did. Check its log.")
    return completion


def _stream_fault(endpoint: Endpoint, data: bytes, begun: bool) -> NimkitError:
    error = fault(endpoint, 200, data, {})
    if begun and isinstance(error, ServerError):
        # The request was accepted, so whatever the code says, asking again may work.
        return ServerUnreachable(f"the stream broke off: {error}", body=error.body)
    return error
