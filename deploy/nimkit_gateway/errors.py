"""Every way a request can fail, in OpenAI's shape and with the blame where it belongs."""

from __future__ import annotations

from typing import Any

import nimkit
from nimkit.protocol.wording import error_message

_SHOWN = 500  # characters of the server's own words
_TYPES = {401: "authentication_error", 422: "output_error", 429: "rate_limit_error"}
_WORTH_RETRYING = frozenset(["too_many_calls", "upstream_busy", "upstream_unreachable", "upstream_error"])


class GatewayError(Exception):
    """`kind` is the error's `code` and the outcome in the metrics, so it never holds a caller's text."""

    def __init__(self, status: int, kind: str, message: str, param: str | None = None, retry_after: float = 1) -> None:
        super().__init__(status, kind, message, param)
        self.status, self.kind, self.message, self.param, self.retry_after = status, kind, message, param, retry_after

    def body(self) -> dict[str, Any]:
        kind_of = _TYPES.get(self.status, "invalid_request_error" if self.status < 500 else "server_error")
        return {"error": {"message": self.message, "type": kind_of, "param": self.param, "code": self.kind}}

    def headers(self) -> dict[str, str]:
        if self.kind in _WORTH_RETRYING:
            return {"Retry-After": f"{max(self.retry_after, 1):.0f}"}
        # OpenAI's clients obey this header, and would otherwise repeat any 5xx.
        return {"X-Should-Retry": "false"} | ({"WWW-Authenticate": "Bearer"} if self.status == 401 else {})


def invalid(param: str | None, message: str) -> GatewayError:
    return GatewayError(400, "invalid_request", message, param)


def unsupported(param: str, why: str) -> GatewayError:
    param = param[:100]
    return GatewayError(400, "unsupported_option", f"`{param}` is refused: {why}.", param)


def too_large(what: str, limit: int, unit: str = "bytes") -> GatewayError:
    return GatewayError(413, "too_large", f"{what} is past the gateway's limit of {limit:,} {unit}. Send less.")


def upstream_denied() -> GatewayError:
    return GatewayError(
        502,
        "upstream_denied",
        "The model server refused the gateway's own key. Yours is fine; the operator must set NIM_API_KEY.",
    )


def gateway_error(error: Exception) -> GatewayError:
    """The SDK's messages name the server's address and advise its programmer, so most are worded anew."""
    match error:
        case GatewayError():
            return error
        case nimkit.OutputError():
            return GatewayError(422, error.kind, str(error))
        case nimkit.SchemaError():
            return GatewayError(400, "invalid_schema", str(error))
        case nimkit.UsageError():
            return invalid(None, "Name a model that /v1/models lists." if "NIM_MODEL" in str(error) else str(error))
        case nimkit.ContextOverflow():
            return GatewayError(
                400, "context_length_exceeded", f"Shorten the prompt or lower max_tokens{_said(error.body)}"
            )
        case nimkit.DeadlineExceeded():
            return GatewayError(504, "deadline_exceeded", "No usable answer came in time. Ask for a shorter one.")
        case nimkit.ServerError():
            return _upstream(error)
    return GatewayError(500, "internal_error", "The gateway failed. Its log says where.")


def _upstream(error: nimkit.ServerError) -> GatewayError:
    said = _said(error.body)
    match error:
        case nimkit.AccessDenied():
            return upstream_denied()
        case nimkit.ModelNotFound():
            return GatewayError(404, "model_not_found", f"Name a model that /v1/models lists{said}", "model")
        case nimkit.RequestRejected(status=400 | 422):
            return GatewayError(400, "rejected", f"The model server refused the request{said}")
        case nimkit.ServerBusy():
            message = f"The model server is overloaded or still loading{said}"
            return GatewayError(503, "upstream_busy", message, retry_after=min(error.retry_after or 1, 3600))
        case nimkit.ServerUnreachable():
            return GatewayError(502, "upstream_unreachable", f"The connection to the model server failed{said}")
    return GatewayError(502, "upstream_error", f"The model server failed{said}")


def _said(body: str) -> str:
    words = error_message(body)[:_SHOWN]
    return f": {words}" if words else "."
