"""Whether a server is ready to answer."""

from __future__ import annotations

from nimkit.errors import AccessDenied, DeadlineExceeded, NimkitError, ServerError
from nimkit.protocol.faults import fault
from nimkit.transport.endpoint import Endpoint
from nimkit.types.steps import Deadline, Fetch, Flow, Response, Sleep

_ROUTES = ("/v1/health/ready", "/health", "/v1/models")  # NIM's own, the engines', and one that all have
_CHECK_SECONDS = 15.0
_LONGEST_PAUSE = 2.0


def trouble(endpoint: Endpoint, patience: float = _CHECK_SECONDS) -> Flow[NimkitError | None]:
    """What stands in the way of an answer, if anything does."""
    deadline = Deadline(min(patience, _CHECK_SECONDS))
    try:
        for route in _ROUTES:
            response: Response = yield Fetch(route, deadline)
            if response.status == 200:
                return None
            if response.status >= 500 and response.status != 501:
                break
    except (ServerError, DeadlineExceeded) as error:
        return error
    return fault(endpoint, response.status, response.body or b"", response.headers)


def until_ready(endpoint: Endpoint, timeout: float) -> Flow[None]:
    deadline, pause = Deadline(timeout), 0.05
    while error := (yield from trouble(endpoint, max(deadline.left(), pause))):
        if isinstance(error, AccessDenied) or (type(error) is ServerError and error.status is None):  # a certificate
            raise error
        if deadline.left() <= pause:
            raise DeadlineExceeded(
                f"{endpoint.url} was not ready within {timeout:g} s; a first start can take an hour. Last seen: {error}"
            ) from error
        yield Sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)
