"""Whether a server is ready to answer."""

from __future__ import annotations

from nimkit.errors import AccessDenied, DeadlineExceeded, NimkitError, ServerError
from nimkit.protocol import routes
from nimkit.protocol.faults import fault
from nimkit.transport.endpoint import Endpoint
from nimkit.types.steps import Deadline, Fetch, Flow, Response, Sleep

_CHECK_SECONDS = 15.0
_SETTLE_SECONDS = 0.3  # a dying engine still answers its health route for a moment
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0


def check_health(endpoint: Endpoint, seconds: float = _CHECK_SECONDS) -> Flow[NimkitError | None]:
    """What stands in the way of an answer, if anything does."""
    deadline = Deadline(min(seconds, _CHECK_SECONDS))
    try:
        for route in routes.HEALTH:
            response: Response = yield Fetch(route, deadline)
            if response.status == 200:
                return None
            if _says_down(response.status):
                break
    except (ServerError, DeadlineExceeded) as error:
        return error
    return fault(endpoint, response.status, response.body or b"", response.headers)


def outage(endpoint: Endpoint, seconds: float = _CHECK_SECONDS) -> Flow[NimkitError | None]:
    """The error that shows the engine to be dead, if it is. One that refuses the check is alive."""
    error = yield from check_health(endpoint, seconds)
    return error if is_outage(error) else None


def is_outage(error: NimkitError | None) -> bool:
    """Of what `check_health` found."""
    if isinstance(error, ServerError) and error.status is not None:
        return _says_down(error.status)
    return error is not None


def outage_after_crash(endpoint: Endpoint, seconds: float = _CHECK_SECONDS) -> Flow[NimkitError | None]:
    """`outage`, right after a request that may have caused one."""
    deadline = Deadline(seconds)
    yield Sleep(min(_SETTLE_SECONDS, seconds))
    return (yield from outage(endpoint, deadline.check()))


def _says_down(status: int) -> bool:
    return status >= 500 and status != 501  # 501 only means that there is no such route


def until_ready(endpoint: Endpoint, timeout: float) -> Flow[None]:
    deadline, pause = Deadline(timeout), _FIRST_PAUSE
    while error := (yield from check_health(endpoint, max(deadline.left(), pause))):
        is_untrusted_certificate = type(error) is ServerError and error.status is None
        if isinstance(error, AccessDenied) or is_untrusted_certificate:  # no wait mends these
            raise error
        if deadline.left() <= pause:
            raise DeadlineExceeded(
                f"{endpoint.url} was not ready within {timeout:g} s; a first start can take an hour. Last seen: {error}"
            ) from error
        yield Sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)
