"""Everything that a client has learnt about its server."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from time import monotonic
from typing import Any

from nimkit.errors import ModelNotFound, RequestRejected, UsageError
from nimkit.protocol.exchange import read_json
from nimkit.protocol.spellings import Mode
from nimkit.server.probe import Prober, Thinking
from nimkit.server.quirks import Quirks
from nimkit.server.retries import Line
from nimkit.server.shared import SharedWork
from nimkit.server.verdict import Capabilities, Detector
from nimkit.transport.endpoint import Endpoint
from nimkit.types.result import Downgrade
from nimkit.types.steps import Fetch, Flow, Response

VERDICT_SECONDS = 300.0
_REMEMBERED_SCHEMAS = 1024


class Server:
    def __init__(self, endpoint: Endpoint, model: str | None = None, lifetime: float = VERDICT_SECONDS) -> None:
        self.endpoint = endpoint
        self.model = model
        self.context: int | None = None
        """The model's context in tokens, once the list of models or an overflow has told it."""
        self.quirks = Quirks()
        self._named = model is not None
        self._lifetime = lifetime
        self._listing = SharedWork()
        self._refusals: dict[str, tuple[float, dict[Mode, Downgrade]]] = {}
        self._told: dict[tuple[str, ...], float] = {}
        self.detector = lru_cache(64)(self._new_detector)

    def _new_detector(self, model: str, thinking: Thinking) -> Detector:
        return Detector(Prober(model, thinking, self.quirks), self._lifetime)

    def find_model(self, line: Line) -> Flow[str]:
        while self.model is None:
            yield from self._listing.join(self._choose_model(line), line.deadline)
        return self.model

    def forget_model(self, model: str) -> bool:
        """After an upgrade the only model may have another name. False if the caller chose this one."""
        if not self._named and self.model == model:
            self.model = self.context = None
        return not self._named

    def capabilities(self, line: Line, thinking: Thinking, full: bool) -> Flow[Capabilities]:
        model = yield from self.find_model(line)
        detector = self.detector(model, thinking)
        mode, conclusive = yield from detector.choose(line)
        served_by = None
        if full:
            yield from detector.survey_all(line)
            headers = (yield Fetch("/v1/models", line.deadline)).headers
            served_by = next((name for name in ("gateway", "mock") if f"x-nimkit-{name}" in headers), None)
        return Capabilities(model, mode, conclusive, dict(detector.verdict.findings), served_by)

    def refusals(self, fingerprint: str) -> dict[Mode, Downgrade]:
        """The modes in which this schema was refused lately."""
        expires, refused = self._refusals.get(fingerprint, (0.0, {}))
        return dict(refused) if expires > monotonic() else {}

    def remember_refusal(self, fingerprint: str, downgrade: Downgrade) -> None:
        if len(self._refusals) >= _REMEMBERED_SCHEMAS:
            self._refusals.clear()
        refused = {**self.refusals(fingerprint), downgrade.mode: downgrade}
        self._refusals[fingerprint] = (monotonic() + self._lifetime, refused)

    def is_news(self, *event: str) -> bool:
        """True once in a verdict's lifetime, so that a batch does not fill the log with one warning."""
        if self._told.get(event, 0.0) > monotonic():
            return False
        if len(self._told) >= _REMEMBERED_SCHEMAS:
            self._told.clear()
        self._told[event] = monotonic() + self._lifetime
        return True

    def _choose_model(self, line: Line) -> Flow[None]:
        def list_models() -> Flow[Any]:
            response: Response = yield Fetch("/v1/models", line.deadline)
            return read_json(self.endpoint, response).get("data")

        try:
            listed = yield from line.retrying(list_models)
        except RequestRejected as error:
            error.args = (f"{error} If the server has no list of models, pass `model`.",)
            raise
        cards = [card for card in listed if isinstance(card, dict)] if isinstance(listed, list) else []
        names = list(dict.fromkeys(str(card["id"]) for card in cards if "id" in card))
        if not names:
            raise ModelNotFound(f"{self.endpoint.url} lists no model. Wait for it to load, or pass `model`.")
        if len(names) > 1:
            raise UsageError(
                f"{self.endpoint.url} serves several models. Pass `model`, or set NIM_MODEL, to one of: "
                + ", ".join(names)
            )
        with suppress(TypeError, ValueError):
            self.context = int(cards[0].get("max_model_len") or cards[0].get("context_window") or 0) or None
        self.model = names[0]
