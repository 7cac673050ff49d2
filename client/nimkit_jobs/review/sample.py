"""Which rows a page shows. Memory does not grow with the number of rows."""

from __future__ import annotations

from bisect import insort
from collections.abc import Callable
from functools import partial
from random import Random
from typing import NamedTuple

from nimkit_jobs.review.card import Card, Room, card_of
from nimkit_jobs.review.row import ReviewRow

_LEAST_CONFIDENT = 200
_AT_RANDOM = 100  # of the other rows with a value, and again of those that failed

# What all cards may hold together. The fewer rows a job has, the more is shown of each.
_CHARACTERS = 2_400_000
_VALUES = 16_000
_FEWEST_SHARES = 16


class Rank(NamedTuple):
    """The least comes first. Without log probabilities, what was dropped or ambiguous decides."""

    confidence: float
    minus_doubts: int
    number: int


class Reservoir:
    """A sample in which each card that was offered has the same chance."""

    def __init__(self) -> None:
        self.offered = 0
        self._cards: list[Card] = []
        self._random = Random(0)

    def offer(self, make_card: Callable[[], Card]) -> None:
        self.offered += 1
        if len(self._cards) < _AT_RANDOM:
            self._cards.append(make_card())
        elif (place := self._random.randrange(self.offered)) < _AT_RANDOM:
            self._cards[place] = make_card()

    @property
    def cards(self) -> list[Card]:
        return sorted(self._cards, key=lambda card: card.number)


class Sample:
    def __init__(self, total: int) -> None:
        shares = max(_FEWEST_SHARES, min(total, _LEAST_CONFIDENT + 2 * _AT_RANDOM))
        self._room = Room(characters=_CHARACTERS // shares, values=_VALUES // shares)
        self._ranked: list[tuple[Rank, Card]] = []
        self.others = Reservoir()
        self.failed = Reservoir()
        self.rows = 0
        self.rows_with_dropped = 0
        self.has_confidence = False

    def add(self, row: ReviewRow) -> None:
        self.rows += 1
        make_card = partial(card_of, row, self.rows, self._room)
        if row.error is not None:
            self.failed.offer(make_card)
            return
        if row.dropped:
            self.rows_with_dropped += 1
        if row.confidence:
            self.has_confidence = True
        rank = _rank(row, self.rows)
        if len(self._ranked) == _LEAST_CONFIDENT:
            last_rank, last_card = self._ranked[-1]
            if rank > last_rank:
                self.others.offer(make_card)
                return
            self._ranked.pop()
            self.others.offer(lambda: last_card)
        insort(self._ranked, (rank, make_card()), key=lambda entry: entry[0])

    @property
    def least_confident(self) -> list[Card]:
        return [card for _, card in self._ranked]

    @property
    def shown(self) -> int:
        return len(self._ranked) + len(self.others.cards) + len(self.failed.cards)


def _rank(row: ReviewRow, number: int) -> Rank:
    confidence = row.lowest_confidence
    if confidence is None:
        has_lost_all = row.dropped and not row.evidence
        confidence = 0.0 if has_lost_all else 1.0
    return Rank(confidence, -(len(row.dropped) + row.ambiguous), number)
