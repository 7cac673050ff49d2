"""Where a key occurs in a long string, without a scan for each of many keys."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

_SMALL_GROUP = 16
_DEEPEST = 64


class PrefixIndex:
    """Positions grouped by the characters that follow them. A large group is split when a key first leads to it."""

    def __init__(self, text: str, positions: Iterable[int]) -> None:
        self._text = text
        self._positions = array("q", positions)
        self._groups: dict[str, dict[str, array[int]]] = {}

    def candidates(self, key: str) -> Sequence[int]:
        """Positions in order, among them all of those at which the key starts."""
        positions: Sequence[int] = self._positions
        for depth, character in enumerate(key[:_DEEPEST]):
            if len(positions) <= _SMALL_GROUP:
                break
            prefix = key[:depth]
            if prefix not in self._groups:
                self._groups[prefix] = self._split(positions, depth)
            positions = self._groups[prefix].get(character, ())
        return positions

    def _split(self, positions: Sequence[int], depth: int) -> "dict[str, array[int]]":
        groups: dict[str, array[int]] = defaultdict(partial(array, "q"))
        text = self._text
        for position in positions:
            groups[text[position + depth : position + depth + 1]].append(position)
        return groups


def scan(text: str, key: str, step: int) -> Iterator[int]:
    """The positions at which the key starts, at least `step` apart."""
    position = text.find(key)
    while position >= 0:
        yield position
        position = text.find(key, position + step)
