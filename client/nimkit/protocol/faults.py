"""A server's complaint, in any of its shapes, as an error that says what to do."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from time import time
from typing import Any, Literal

import orjson

from nimkit.errors import (
    AccessDenied,
    ContextOverflow,
    ModelNotFound,
    NimkitError,
    RequestRejected,
    ServerBusy,
    ServerError,
)
from nimkit.protocol.spellings import FIELDS, Mode
from nimkit.transport.endpoint import Endpoint

_READ, _SHOWN = 20_000, 500  # characters of a complaint

_OVERFLOW = re.compile(
    r"context[ _](length|size|window)|max_model_len|maximum allowed length|maximum model length"
    r"|max_tokens must be at least 1, got (-|0)|prompt is too long|max_(completion_)?tokens'? is too large",
    re.I,
)
_LIMIT = re.compile(r"(?:context length (?:is only|is|of) |(?:allowed length|context size) \(|max_model_len=)(\d+)")
_PROMPT = re.compile(
    r"\b(\d+) (?:input tokens|in the messages|tokens from the input)|(?:resulted in |Input length \(|request \()(\d+)"
)
_NO_MODEL = re.compile(r"\bmodel\W+(\S{1,200} )?(does not exist|(is )?not found)|(unknown|invalid|no such) model", re.I)
_NO_TOOL_PARSER = re.compile(r"enable-auto-tool-choice|tool-call-parser|requires --jinja")

_UNKNOWN_FIELD = re.compile(
    r"unknown|unrecogni[sz]ed|unsupported|unexpected|extra|not (permitted|supported|allowed)|not support|should be",
    re.I,
)
_COMPILER = re.compile(
    r"grammar|invalid (json )?schema|compile|schema conversion|features|keyword|failed to parse input|generate parser",
    re.I,
)
_SCHEMA_WORDS = re.compile(
    r"schema|regex|pattern|\$ref|outlines|guidance|unimplemented|[a-z]Of\b|[a-z](Items|Properties)\b", re.I
)
_LISTED_ERROR = re.compile(r"'loc': (.{0,200}?), 'msg': (['\"])(.{0,300}?)\2")


def fault(endpoint: Endpoint, status: int, raw: bytes, headers: Mapping[str, str]) -> NimkitError:
    """The error for a response, or for an error event if the status is 200."""
    body = endpoint.redact(raw.decode(errors="replace"))
    if status == 200:
        status = _code(body)
    said = complaint(body)
    shown = said if len(said) <= _SHOWN else f"{said[:_SHOWN]}…"
    head = f"{endpoint.url} answered {status}" + (f" ({shown})" if shown else "")
    if status not in (401, 403, 429) and (status == 413 or _OVERFLOW.search(said)):
        return _overflow(head, said, body)
    kind, advice = _diagnose(status, said)
    return kind(f"{head}. {advice}", status=status, body=body, retry_after=_retry_after(headers))


def _diagnose(status: int, said: str) -> tuple[type[ServerError], str]:
    if status in (401, 403):
        return AccessDenied, "Pass a valid api_key, or set NIM_API_KEY."
    if status == 410 or (status in (400, 404) and _NO_MODEL.search(said)):
        return ModelNotFound, "Name a model that /v1/models lists, or leave `model` out."
    if status in (429, 503, 529) or "DEGRADED" in said:
        return ServerBusy, "It is overloaded or still loading: lower the load, or call wait_until_ready()."
    if status in (408, 502, 504):
        return ServerBusy, "A proxy got no answer from the model server: check that it is up, and its log."
    if _NO_TOOL_PARSER.search(said):
        return RequestRejected, "It has no tool parser: set the chart value model.toolCallParser."
    if status >= 500:
        return ServerError, "The cause is in the server's log."
    if status in (404, 405) or status < 400:
        return (
            RequestRejected,
            "No OpenAI-compatible API is there (redirects are not followed): check the URL.",
        )
    return RequestRejected, "Change what it names; the same request would fail again."


def complaint(body: str) -> str:
    """What the server objects to, on one line, without markup and without its echo of the request."""
    try:
        text = _message(orjson.loads(body))[:_READ]
    except ValueError:
        text = re.sub(r"(?is)<(head|script|style)\b.*?</\1>|<[^<>]*>", " ", body[:_READ])
    if listed := _LISTED_ERROR.findall(text):
        text = "; ".join(f"{place}: {message}" for place, _, message in listed)
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split())


def _message(data: Any, depth: int = 0) -> str:
    if depth > 8 or data is None:
        return ""
    if isinstance(data, list):
        return "; ".join(_message(item, depth + 1) for item in data[:20])
    if not isinstance(data, dict):
        return str(data)
    if "msg" in data:
        return f"{data.get('loc', '')}: {data['msg']}"
    return _message(data.get("message") or data.get("error") or data.get("detail") or data.get("title"), depth + 1)


def _code(body: str) -> int:
    """The status that an error under HTTP 200 would have had."""
    found = re.search(r'"(?:code|status)": ?"?([45]\d\d)\b', body)
    return int(found[1]) if found else 500


def _overflow(head: str, said: str, body: str) -> ContextOverflow:
    limit, prompt = _LIMIT.search(said), _PROMPT.search(said)
    return ContextOverflow(
        f"{head}. Shorten the prompt, lower max_tokens, or serve the model with a longer context.",
        limit=int(limit[1]) if limit else None,
        prompt_tokens=int(prompt[1] or prompt[2]) if prompt else None,
        body=body,
    )


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time())
    return None


def blame(error: ServerError, mode: Mode) -> Literal["spelling", "schema"] | None:
    """Whether a refusal is of the way that the constraint was spelt, of this schema, or of neither."""
    if mode == "prompt" or error.status not in (400, 422, 500, 501):
        return None
    said = complaint(error.body).partition("expected one of")[0]
    if _COMPILER.search(said):
        return "schema"
    names = set(FIELDS[mode].split(".")) - {"json"}
    if any(name in said for name in names) and _UNKNOWN_FIELD.search(said):
        return "spelling"
    return "schema" if _SCHEMA_WORDS.search(said) else None
