"""A span, read and judged by itself."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from nimkit.errors import OutputError
from nimkit.reply.decoding import UNSURE, decode
from nimkit.reply.fixes import fix
from nimkit.reply.span import Span

if TYPE_CHECKING:
    from nimkit.schema import Contract

T = TypeVar("T")

_KEY = re.compile(r"""(?:"([^"\\]*+)"|'([^'"\\]*+)'|\b(\w++))\s*+:""")


def echo_error() -> OutputError:
    return OutputError("shape", "the reply repeats the schema instead of giving a value that fits it")


@dataclass
class Candidate(Generic[T]):
    """What a span says, with fixes if it needs them, and whether the contract takes it."""

    span: Span
    json: str
    fixes: tuple[str, ...] = ()
    data: Any = UNSURE
    value: T = UNSURE
    error: OutputError | None = None
    is_echo: bool = False

    @classmethod
    def judge(cls, span: Span, contract: Contract[T]) -> Candidate[T]:
        candidate = cls(span, span.text)
        candidate.read_and_validate(contract)
        return candidate

    def read_and_validate(self, contract: Contract[T]) -> None:
        try:
            self._read()
            self.is_echo = contract.is_echo(self.data)
            if self.is_echo:
                raise echo_error()
            self.value = contract.validate(self.data, self.json)
        except OutputError as error:
            self.error = error

    def keys(self) -> set[str]:
        """The keys that it names at any depth. They come from the text, which may be broken."""
        return {"".join(groups) for groups in set(_KEY.findall(self.json))}

    def _read(self) -> None:
        if self.span.cut:
            raise OutputError("truncated", "the reply ends inside a JSON value")
        if self.span.is_piece:
            raise OutputError("syntax", "the brackets do not match: only a part of the value is enclosed")
        try:
            self.data = decode(self.json)
        except OutputError:
            self.json, self.fixes = fix(self.json)
            if not self.fixes:
                raise
            self.data = decode(self.json)
