"""Drops what the text does not state, and says what is then missing."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from nimkit.errors import OutputError, Problem
from nimkit.extraction.shapes import Shape
from nimkit.extraction.tree import Items, Record, Scalar, Tree, scalars
from nimkit.schema.problems import MAX_PROBLEMS, path_step
from nimkit.types.findings import Dropped, Findings

_NOTHING: Any = object()


def prune(tree: Tree, shape: Shape, *, keep_unstated: bool) -> tuple[Any, Findings]:
    """The data that remains, and what is known of it. Raises `OutputError` if a required value is missing."""
    pruner = _Pruner(keep_unstated=keep_unstated)
    data = pruner.required_value(tree, shape, "$", "$")
    if pruner.missing:
        raise OutputError("unstated", *pruner.missing[:MAX_PROBLEMS])
    pruner.findings.dropped = tuple(pruner.dropped)
    return data, pruner.findings


class _Pruner:
    """`written` is a value's path in the reply. `path` is the one in the result, where dropped items leave no gap."""

    def __init__(self, *, keep_unstated: bool) -> None:
        self._keep_unstated = keep_unstated
        self.findings = Findings()
        self.dropped: list[Dropped] = []
        self.missing: list[Problem] = []

    def required_value(self, tree: Tree, shape: Shape, written: str, path: str) -> Any:
        """For a place that cannot be left empty."""
        if isinstance(tree, Scalar) and tree.value is None:
            return self._stand_in(shape, written)
        if not self._is_void(tree) or not (shape.allows_null or isinstance(tree, Scalar)):
            return self._value(tree, written, path)
        self._drop(tree, written)
        if not shape.allows_null:
            self.missing.append(Problem(written, "the model gave a value that the text does not state"))
        return None

    def _value(self, tree: Tree, written: str, path: str) -> Any:
        if isinstance(tree, Record):
            return self._record(tree, written, path)
        if isinstance(tree, Items):
            return self._items(tree, written, path)
        if tree.span:
            self.findings.evidence[path] = tree.span
        if tree.confidence is not None:
            self.findings.confidence[path] = tree.confidence
        self.dropped += [Dropped(written, _plain(rival)) for rival in tree.rivals]
        return tree.value

    def _record(self, record: Record, written: str, path: str) -> dict[str, Any]:
        data = {}
        for key, tree in record.fields.items():
            shape, step = record.shape.field(key), path_step(key)
            if self._may_leave_out(tree, shape, is_required=key in record.shape.required):
                self._drop(tree, written + step)
            else:
                data[key] = self.required_value(tree, shape, written + step, path + step)
        for key in record.shape.required:
            if key not in data:
                data[key] = self._stand_in(record.shape.field(key), written + path_step(key))
        return data

    def _may_leave_out(self, tree: Tree, shape: Shape, *, is_required: bool) -> bool:
        if is_required or not self._is_void(tree):
            return False
        if not any(scalars(tree)):
            return True
        # In the place of a dropped value, a default would pass for a fact. None also keeps a union's member as it was.
        return not shape.has_default and not shape.allows_null

    def _items(self, items: Items, written: str, path: str) -> list[Any]:
        data: list[Any] = []
        for index, tree in enumerate(items.items):
            if items.shape.is_tuple:
                step = path_step(index)
                data.append(self.required_value(tree, items.shape.item(index), written + step, path + step))
            elif self._is_void(tree):
                self._drop(tree, f"{written}[{index}]")
            else:
                data.append(self._value(tree, f"{written}[{index}]", f"{path}[{len(data)}]"))
        return data

    def _is_void(self, tree: Tree) -> bool:
        """Whether nothing of it was found. What is judged counts only where it makes a whole value by itself."""
        if isinstance(tree, Items) and not tree.shape.is_tuple:
            return False  # what is left of a list is still a list
        looked_for = [scalar for scalar in scalars(tree) if not scalar.is_judged]
        if looked_for:
            return not self._keep_unstated and not any(scalar.span for scalar in looked_for)
        if not isinstance(tree, Record):
            return False
        absent = [key for key in tree.shape.required if key not in tree.fields]
        return not any(scalars(tree)) or any(_empty_value(tree.shape.field(key)) is _NOTHING for key in absent)

    def _drop(self, tree: Tree, written: str) -> None:
        self.dropped += _as_dropped(tree, written)

    def _stand_in(self, shape: Shape, written: str) -> Any:
        value = _empty_value(shape)
        if value is _NOTHING:
            self.missing.append(Problem(written, "is required, and the model found no value for it in the text"))
        return value


def _empty_value(shape: Shape) -> Any:
    """What says that there is nothing, in a required place."""
    if shape.allows_null:
        return None
    if shape.only_type == "array" and shape.fits([]):
        return []
    if shape.only_type != "object":
        return _NOTHING
    fields = {key: _empty_value(shape.field(key)) for key in shape.required}
    return _NOTHING if any(value is _NOTHING for value in fields.values()) else fields


def _as_dropped(tree: Tree, written: str) -> Iterator[Dropped]:
    if isinstance(tree, Scalar):
        yield from (Dropped(written, _plain(value)) for value in (tree.value, *tree.rivals) if value is not None)
        return
    children = tree.fields.items() if isinstance(tree, Record) else enumerate(tree.items)
    for step, child in children:
        yield from _as_dropped(child, written + path_step(step))


def _plain(value: Any) -> Any:
    return float(value) if isinstance(value, Decimal) else value
