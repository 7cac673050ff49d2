"""The times of a streamed reply."""

from __future__ import annotations

from time import perf_counter

from nimkit.types.completion import Completion


class Stopwatch:
    """Notes when the first and the last piece of a streamed reply came."""

    __slots__ = ("first", "last", "pieces")

    def begin(self) -> None:
        self.first = self.last = 0.0
        self.pieces = 0

    def see(self, text: str) -> None:
        now = perf_counter()
        self.first = self.first or now
        if text:
            self.last = now
            self.pieces += 1

    def see_thought(self, text: str) -> None:
        """Only its beginning is timed, which `see` is told."""

    def ms_per_token(self, completion: Completion) -> float | None:
        """The first piece ends the wait for the first token, so its tokens, about a piece's mean, are left out."""
        tokens = completion.usage.completion_tokens
        in_first_piece = max(1, round(tokens / max(self.pieces, 1)))
        if completion.reasoning:  # pieces of thought are not counted, so there is no mean
            in_first_piece = 1
        later = tokens - in_first_piece
        if later <= 0 or not self.last:
            return None
        return milliseconds((self.last - self.first) / later)


def milliseconds(seconds: float) -> float:
    return round(seconds * 1000, 3)
