"""A server's refusal as an error that says what to do, and what such an error is about."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from time import time
from typing import Literal

from nimkit.errors import (
    AccessDenied,
    ContextOverflow,
    ModelNotFound,
    NimkitError,
    RequestRejected,
    ServerBusy,
    ServerError,
)
from nimkit.protocol import wording
from nimkit.protocol.constraints import MODE_FIELDS
from nimkit.protocol.wording import Symptom, error_message
from nimkit.transport.endpoint import Endpoint
from nimkit.types.modes import Mode

_SHOWN_CHARACTERS = 500


def fault(endpoint: Endpoint, status: int, raw: bytes, headers: Mapping[str, str]) -> NimkitError:
    """The error for a response, or for an error event if the status is 200."""
    body = endpoint.redact(raw.decode(errors="replace"))
    if status == 200:
        status = wording.stated_status(body) or 500
    message = error_message(body)
    head = f"{endpoint.url} answered {status}"
    if len(message) > _SHOWN_CHARACTERS:
        head += f" ({message[:_SHOWN_CHARACTERS]}…)"
    elif message:
        head += f" ({message})"
    if _is_overflow(status, message):
        return ContextOverflow(
            f"{head}. Shorten the prompt, lower max_tokens, or serve the model with a longer context.",
            limit=wording.stated_context_limit(message),
            prompt_tokens=wording.stated_prompt_tokens(message),
            body=body,
        )
    kind, advice = _diagnose(status, message)
    return kind(f"{head}. {advice}", status=status, body=body, retry_after=_retry_after(headers))


def _is_overflow(status: int, message: str) -> bool:
    if status in (401, 403, 429):  # a quota may be stated in the same words
        return False
    return status == 413 or Symptom.OVERFLOW.is_in(message)


def _diagnose(status: int, message: str) -> tuple[type[ServerError], str]:
    if status in (401, 403):
        return AccessDenied, "Pass a valid api_key, or set NIM_API_KEY."
    if status == 410 or (status in (400, 404) and Symptom.NO_SUCH_MODEL.is_in(message)):
        return ModelNotFound, "Name a model that /v1/models lists, or leave `model` out."
    if status in (429, 503, 529) or Symptom.DEGRADED.is_in(message):
        return ServerBusy, "It is overloaded or still loading: lower the load, or call wait_until_ready()."
    if status in (408, 502, 504):
        return ServerBusy, "A proxy got no answer from the model server: check that it is up, and its log."
    if Symptom.NO_TOOL_PARSER.is_in(message):
        return RequestRejected, "It has no tool parser: set the chart value model.toolCallParser."
    if status >= 500:
        return ServerError, "The cause is in the server's log."
    if status in (404, 405) or status < 400:
        return RequestRejected, "No OpenAI-compatible API is there (redirects are not followed): check the URL."
    return RequestRejected, "Change what it names; the same request would fail again."


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time())
    return None


def shows(error: ServerError | ContextOverflow, symptom: Symptom) -> bool:
    return symptom.is_in(error_message(error.body))


def is_bad_request(error: ServerError) -> bool:
    """Whether the server objects to something in the request's body."""
    return isinstance(error, RequestRejected) and error.status in (400, 422)


def is_wrong_key(error: ServerError) -> bool:
    return error.status == 401


def may_be_wrong_place(error: ServerError) -> bool:
    """Whether the URL may be wrong, or closed to this key."""
    return error.status in (301, 302, 307, 308, 403, 404, 405)


def may_be_down(error: ServerError) -> bool:
    return error.status is None or error.status >= 500


def is_crash(error: BaseException) -> bool:
    return type(error) is ServerError and error.status == 500


def may_be_refusal(error: ServerError) -> bool:
    """Some servers answer 500 or 501 to a request that they do not understand."""
    return is_bad_request(error) or error.status in (500, 501)


def blame(error: ServerError, mode: Mode) -> Literal["mode", "schema"] | None:
    """Whether a refusal is of the field that carried the constraint, of this schema, or of neither."""
    if mode == "prompt" or not may_be_refusal(error):
        return None
    message = wording.without_suggestions(error_message(error.body))
    if Symptom.GRAMMAR_NOT_COMPILED.is_in(message):
        return "schema"
    names = set(MODE_FIELDS[mode].split(".")) - {"json"}  # that word is in many other messages
    if any(name in message for name in names) and Symptom.UNKNOWN_FIELD.is_in(message):
        return "mode"
    if Symptom.ABOUT_A_SCHEMA.is_in(message):
        return "schema"
    return None
