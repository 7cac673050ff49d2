"""The partial values of a streamed call, across all its attempts."""

from __future__ import annotations

from typing import Any

from nimkit.reply import PartialReader
from nimkit.schema import Contract
from nimkit.types.steps import Partial


class Partials:
    """`form` is the contract as the next request will carry it."""

    def __init__(self, form: Contract[Any]) -> None:
        self.form = form
        self._reader = PartialReader(form)
        self._source: tuple[PartialReader, int] | None = None
        self._attempt = 0

    def begin(self) -> None:
        self._reader = PartialReader(self.form)

    def see(self, text: str) -> Partial | None:
        return self._hand_out() if self._reader.feed(text) else None

    def end(self) -> Partial | None:
        return self._hand_out() if self._reader.flush() else None

    def _hand_out(self) -> Partial | None:
        value = self.form.unwrap(self._reader.partial)
        if value is None:
            return None
        source = (self._reader, self._reader.restarts)
        if source != self._source:
            self._source = source
            self._attempt += 1
        return Partial(value, self._attempt)
