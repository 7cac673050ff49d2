"""The partial values of a streamed call, across all its attempts."""

from __future__ import annotations

from typing import Any

from nimkit.reply import PartialReader
from nimkit.schema import Contract
from nimkit.types.steps import Partial


class Partials:
    """Watches each reply as it arrives."""

    def __init__(self, contract: Contract[Any]) -> None:
        self._contract = self._form = contract
        self._reader = PartialReader(contract)
        self._source: tuple[PartialReader, int] | None = None
        self._attempt = 0
        self.is_strict = False
        """Whether the next request carries the contract's strict form."""

    def begin(self) -> None:
        self._form = self._contract.strict if self.is_strict else self._contract
        self._reader = PartialReader(self._form)

    def see(self, text: str) -> Partial | None:
        return self._hand_out() if self._reader.feed(text) else None

    def see_thought(self, text: str) -> None:
        """A value in the thought may be a draft, so it is no partial."""

    def end(self) -> Partial | None:
        return self._hand_out() if self._reader.flush() else None

    def _hand_out(self) -> Partial | None:
        value = self._form.unwrap(self._reader.partial)
        if value is None:
            return None
        source = (self._reader, self._reader.restarts)
        if source != self._source:
            self._source = source
            self._attempt += 1
        return Partial(value, self._attempt)
