"""What the writers share."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Protocol

import orjson

from nimkit_gateway.answers import Answer, Json, Kind
from nimkit_gateway.errors import GatewayError

_PIECE = 2048  # characters; some clients read no line past 64 KiB


class Writer(Protocol):
    """Words one answer: `whole`, or as the events of `start`, any number of `piece`, and `end` or `fail`."""

    def whole(self, answer: Answer) -> Json: ...

    def start(self, model: str) -> Iterator[Json]: ...

    def piece(self, kind: Kind, text: str) -> Iterator[Json]: ...

    def end(self, answer: Answer) -> Iterator[Json]:
        """All of the answer but its texts, which have come as pieces."""

    def fail(self, error: GatewayError) -> Iterator[Json]:
        """It may come with no `start` before it."""

    def encode(self, event: Json) -> bytes: ...

    @property
    def last_bytes(self) -> bytes:
        """What follows the last event."""


def in_pieces(text: str) -> Iterator[str]:
    return (text[start : start + _PIECE] for start in range(0, len(text), _PIECE))


def named_event(event: Json) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (event["type"].encode(), orjson.dumps(event))


def play(writer: Writer, answer: Answer) -> list[Json]:
    """The events of a stream, for a writer that builds its whole answer as it goes through them."""
    events = list(writer.start(answer.model))
    for kind, text in answer.texts():
        events += writer.piece(kind, text)
    return [*events, *writer.end(answer)]
