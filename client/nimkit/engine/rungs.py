"""Getting a reply on the highest rung that works, for one call."""

from __future__ import annotations

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Generic, TypeVar

from nimkit.engine.budget import Budget
from nimkit.engine.partials import Partials
from nimkit.engine.prompts import with_schema
from nimkit.engine.settings import Settings
from nimkit.errors import (
    ContextOverflow,
    ModelNotFound,
    NimkitError,
    RequestRejected,
    SchemaError,
    ServerError,
)
from nimkit.protocol.completion import Completion
from nimkit.protocol.faults import blame, complaint
from nimkit.protocol.request import ChatRequest, Message
from nimkit.protocol.spellings import SCHEMA_SPELLINGS, Mode
from nimkit.schema import Contract
from nimkit.server.health import trouble
from nimkit.server.probe import Thinking
from nimkit.server.retries import Line
from nimkit.server.server import Server
from nimkit.server.verdict import Detector, Verdict
from nimkit.types.result import Downgrade, DowngradeReason
from nimkit.types.steps import Flow, Sleep

T = TypeVar("T")

log = logging.getLogger("nimkit")

_DEMANDS_STRICT = re.compile(r"additionalProperties|'required'|strict|must be .*object")
_SETTLE_SECONDS = 0.3  # a dying engine still answers its health route for a moment


@dataclass(slots=True)
class Rung(Generic[T]):
    """`form` is the contract as this rung carries it. A rung that the caller chose has no proof."""

    mode: Mode
    form: Contract[T]
    proof: tuple[Detector, Verdict] | None = None


@dataclass(slots=True)
class Reply(Generic[T]):
    completion: Completion
    rung: Rung[T]
    seconds: float


class Rungs(Generic[T]):
    def __init__(self, server: Server, line: Line, contract: Contract[T], settings: Settings, stream: bool) -> None:
        self._server = server
        self._line = line
        self._contract = contract
        self._settings = settings
        self._stream = stream
        # What an output guardrail has not yet passed must not be seen.
        self._partials = Partials(contract) if stream and not settings.output_guardrails else None
        self._avoid = server.refusals(contract.fingerprint)
        self._strict = self._crashed = self._relisted = False
        self.budget = Budget(server, settings.max_tokens)
        self.downgrades: list[Downgrade] = list(self._avoid.values())

    def ask(
        self, messages: Sequence[Message], repair: bool = False, tools: Mapping[str, Any] | None = None
    ) -> Flow[Reply[T]]:
        """`tools` are the request's fields for them. With a constraint too, engines would never call one."""
        first_refusal = None
        while True:
            model = yield from self._server.find_model(self._line)
            rung = Rung("prompt", self._contract)
            try:
                if not tools:
                    rung = yield from self._choose(model, messages)
                return (yield from self._send(model, rung, messages, repair, tools or {}))
            except ContextOverflow as overflow:
                if not self.budget.shrink(overflow):
                    raise
            except ModelNotFound:
                if self._relisted or not self._server.forget_model(model):
                    raise
                self._relisted = True
            except ServerError as error:
                if not (yield from self._step_down(rung, error)):
                    if first_refusal:
                        error.args = (f"{error} Before that, under a constraint: {first_refusal}",)
                    raise
                first_refusal = first_refusal or error

    def recheck(self, rung: Rung[T], detail: str) -> Flow[bool]:
        """After a reply that the constraint cannot have allowed: True if the server now has another best mode."""
        if not rung.proof:
            return False
        detector, verdict = rung.proof
        detector.doubt(verdict)
        mode, _ = yield from detector.choose(self._line, self._avoid)
        self._note(rung.mode, "unenforced", detail, avoid=mode != rung.mode)
        return mode != rung.mode

    def suspect(self, rung: Rung[T], detail: str) -> None:
        """The same after a reply that could be used: this call goes on, and the next one probes."""
        if rung.proof and rung.mode != "prompt":
            detector, verdict = rung.proof
            detector.doubt(verdict)
            self._note(rung.mode, "unenforced", detail, avoid=False)

    def _choose(self, model: str, messages: Sequence[Message]) -> Flow[Rung[T]]:
        if mode := self._settings.mode:
            return Rung(mode, self._contract.strict if self._strict else self._contract)
        detector = self._server.detector(model, Thinking.of(messages, self._settings.fields))
        while True:
            mode, conclusive = yield from detector.choose(self._line, self._avoid)
            rung = Rung(mode, self._contract, (detector, detector.verdict))
            if not conclusive:
                self._note("json_schema", "undetected", f"the probes could not tell; using {mode}", avoid=False)
            if mode == "json_object" and not self._contract.is_object:
                return Rung("prompt", self._contract)
            finding = detector.verdict.findings.get(mode)
            try:
                if mode == "json_schema" and (self._strict or (finding and finding.strict)):
                    rung.form = self._contract.strict
                return rung
            except SchemaError as error:
                self._note(mode, "no_strict_form", str(error), remember=True)

    def _send(
        self, model: str, rung: Rung[T], messages: Sequence[Message], repair: bool, tools: Mapping[str, Any]
    ) -> Flow[Reply[T]]:
        form = rung.form
        messages = with_schema(messages, form.text, bool(tools))
        fields = {**self._settings.fields, **tools, "max_tokens": self.budget.tokens(messages)}
        request = ChatRequest(model, messages, fields, rung.mode, stream=self._stream, repair=repair)
        if rung.mode in SCHEMA_SPELLINGS:
            request.schema, request.name = form.wire_json, form.name
        if self._partials:
            self._partials.form = form
        started = perf_counter()
        completion = yield from self._server.quirks.complete(self._line, request, self._partials)
        reply = Reply(completion, rung, perf_counter() - started)
        if self._partials and (partial := self._partials.end()):
            yield partial
        return reply

    def _step_down(self, rung: Rung[T], error: ServerError) -> Flow[bool]:
        """Learn from a refusal or a crash; False if no other request would fare better."""
        blamed, said = blame(error, rung.mode), complaint(error.body)
        if blamed == "schema" and rung.mode == "json_schema" and self._may_turn_strict(rung, said):
            self._strict = True
            return True
        if error.status == 500 and not blamed and rung.mode in SCHEMA_SPELLINGS:
            return (yield from self._after_crash(rung, error))
        if not rung.proof or rung.mode == "prompt":
            return False
        detector, verdict = rung.proof
        if blamed == "schema":
            self._note(rung.mode, "schema_refused", said, remember=True)
            return True
        if blamed == "spelling":
            detector.void(verdict)
        elif isinstance(error, RequestRejected) and error.status in (400, 422):
            # Words that we do not know. Only a new probe can say whether they are about the spelling.
            detector.doubt(verdict)
            if (yield from detector.choose(self._line, self._avoid)) in [
                (rung.mode, True),
                (rung.mode, False),
            ]:
                return False
        else:
            return False
        self._note(rung.mode, "spelling_refused", said)
        return True

    def _may_turn_strict(self, rung: Rung[T], said: str) -> bool:
        """With no probe, a strict server shows itself only by what it says of an ordinary schema."""
        return not (rung.proof or self._strict) and bool(_DEMANDS_STRICT.search(said))

    def _after_crash(self, rung: Rung[T], error: ServerError) -> Flow[bool]:
        """A 500 may be chance, or this schema's doing, and some schemas take the whole engine down."""
        yield Sleep(min(_SETTLE_SECONDS, self._line.deadline.check()))
        down = yield from trouble(self._server.endpoint, self._line.deadline.check())
        dead = isinstance(down, NimkitError) and not isinstance(down, RequestRejected)
        if not dead and not self._crashed and self._line.retries:
            self._crashed = True
            return True
        if dead:
            error.args = (f"{error} It went down right after it was sent the schema {rung.form.name}.",)
        if not rung.proof:
            return False
        for mode in SCHEMA_SPELLINGS[SCHEMA_SPELLINGS.index(rung.mode) :]:  # one engine is behind them all
            self._note(mode, "schema_refused", str(error), remember=dead)
        return not dead and bool(self._line.retries)

    def _note(
        self, mode: Mode, reason: DowngradeReason, detail: str, avoid: bool = True, remember: bool = False
    ) -> None:
        downgrade = Downgrade(mode, reason, detail[:500])
        if avoid:
            self._avoid[mode] = downgrade
        if remember:
            self._server.remember_refusal(self._contract.fingerprint, downgrade)
        if not any((seen.mode, seen.reason) == (mode, reason) for seen in self.downgrades):
            self.downgrades.append(downgrade)
            is_news = self._server.is_news(self._contract.fingerprint, mode, reason)
            tell = log.warning if is_news else log.debug
            tell("%s: no %s for %s: %s", reason, mode, self._contract.name, downgrade.detail)
