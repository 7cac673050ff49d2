"""The pairing of two lists' items that gains the most: the Hungarian method, by shortest augmenting paths."""

from collections.abc import Sequence
from math import inf


def best_pairs(gains: Sequence[Sequence[int]]) -> list[tuple[int, int]]:
    """(row, column) pairs with the greatest sum. Each row and each column is used at most once."""
    if not gains or not gains[0]:
        return []
    if len(gains) > len(gains[0]):
        transposed = list(zip(*gains, strict=True))
        return [(row, column) for column, row in best_pairs(transposed)]
    assignment = _Assignment(gains)
    for row in range(len(gains)):
        assignment.add(row)
    return [(row, column) for column, row in assignment.row_of.items()]


class _Assignment:
    """A row's price and a column's add up to at least their gain, and to exactly that where they are paired."""

    def __init__(self, gains: Sequence[Sequence[int]]) -> None:
        self.row_of: dict[int, int] = {}
        self._column_of: dict[int, int] = {}
        self._gains = gains
        self._row_prices: list[float] = [max(row) for row in gains]
        self._column_prices = [0.0] * len(gains[0])

    def add(self, new_row: int) -> None:
        column, distances, reached_from = self._path_to_a_free_column(new_row)

        length = distances[column]
        self._row_prices[new_row] -= length
        for visited, distance in distances.items():
            self._column_prices[visited] += length - distance
            if visited in self.row_of:
                self._row_prices[self.row_of[visited]] -= length - distance

        # Each row on the path moves to the next column, and hands its own to the row before it.
        while True:
            row = reached_from[column]
            given_up = self._column_of.get(row)
            self.row_of[column] = row
            self._column_of[row] = column
            if given_up is None:
                return
            column = given_up

    def _path_to_a_free_column(self, row: int) -> tuple[int, dict[int, float], dict[int, int]]:
        """Dijkstra's search: the column, the distance of each visited column, and the row that leads to each."""
        waiting = dict.fromkeys(range(len(self._column_prices)), inf)
        visited: dict[int, float] = {}
        reached_from: dict[int, int] = {}
        so_far = 0.0
        while True:
            for column in waiting:
                distance = so_far + self._row_prices[row] + self._column_prices[column] - self._gains[row][column]
                if distance < waiting[column]:
                    waiting[column] = distance
                    reached_from[column] = row
            # Among equally near columns a free one ends the search at once.
            nearest = min(waiting, key=lambda column: (waiting[column], column in self.row_of))
            so_far = visited[nearest] = waiting.pop(nearest)
            if nearest not in self.row_of:
                return nearest, visited, reached_from
            row = self.row_of[nearest]
