"""What a server dislikes about an ordinary request, learnt from its first refusal."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from nimkit.errors import ServerError
from nimkit.protocol.completion import Completion, text_of
from nimkit.protocol.exchange import Watcher
from nimkit.protocol.faults import complaint
from nimkit.protocol.request import ChatRequest
from nimkit.server.retries import Line
from nimkit.types.messages import with_text
from nimkit.types.steps import Flow


def _rename_token_limit(request: ChatRequest) -> ChatRequest:
    renamed = {"max_tokens": "max_completion_tokens"}
    return replace(request, fields={renamed.get(name, name): value for name, value in request.fields.items()})


def _keep_temperature(request: ChatRequest) -> ChatRequest:
    return replace(request, repair=False) if request.repair else request


def _fold_system_message(request: ChatRequest) -> ChatRequest:
    first, *rest = request.messages
    if first["role"] != "system" or not rest:
        return request
    return replace(request, messages=[with_text(rest[0], text_of(first["content"]), before=True), *rest[1:]])


_CURES: dict[str, Callable[[ChatRequest], ChatRequest]] = {
    r"use '?max_completion_tokens": _rename_token_limit,
    r"temperature.{0,200}(immutable|not support|only the default)": _keep_temperature,
    r"system (role|message|prompt)s?.{0,10} not (supported|allowed)|roles must alternate": _fold_system_message,
}


class Quirks:
    def __init__(self) -> None:
        self._learnt: tuple[str, ...] = ()

    def complete(self, line: Line, request: ChatRequest, watcher: Watcher | None = None) -> Flow[Completion]:
        while True:
            applied, adapted = self._learnt, request
            for symptom in applied:
                adapted = _CURES[symptom](adapted)
            try:
                return (yield from line.complete(adapted, watcher))
            except ServerError as error:
                said = complaint(error.body)
                found = [s for s in _CURES if s not in applied and re.search(s, said, re.I)]
                if not found or _CURES[found[0]](adapted) is adapted:
                    raise
                self._learnt = (*applied, found[0])
