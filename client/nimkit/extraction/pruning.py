"""Drops what the text does not state, and says what is then missing."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from nimkit.errors import OutputError, Problem
from nimkit.extraction.shapes import Shape
from nimkit.extraction.tree import Items, Record, Scalar, Tree, children, data_of, is_list, scalars
from nimkit.schema.numbers import write_exactly
from nimkit.schema.problems import MAX_PROBLEMS, path_step
from nimkit.types.findings import Dropped, Findings

_NOTHING: Any = object()
_NOT_STATED = "the model gave a value that the text does not state"
_NOT_GIVEN = "is required, and the model found no value for it in the text"


def prune(tree: Tree, shape: Shape, *, keep_unstated: bool) -> tuple[Any, Findings]:
    """The data that remains, and what is known of it. Raises `OutputError` if a required value is missing."""
    pruner = _Pruner(keep_unstated=keep_unstated)
    data = pruner.required_value(tree, shape, "$", "$")
    if pruner.missing:
        raise OutputError("unstated", *pruner.missing[:MAX_PROBLEMS])
    pruner.findings.dropped = tuple(pruner.dropped)
    return data, pruner.findings


def is_void(tree: Tree, *, keep_unstated: bool) -> bool:
    """Whether nothing of it was found. What is judged counts only where it makes a whole value by itself."""
    if is_list(tree):
        if not tree.items:
            return not tree.shape.may_be_empty
        return all(is_void(item, keep_unstated=keep_unstated) for item in tree.items)
    looked_for = [scalar for scalar in scalars(tree) if not scalar.is_judged]
    if looked_for:
        return not keep_unstated and not any(scalar.span for scalar in looked_for)
    if not isinstance(tree, Record):
        return False
    if not any(scalars(tree)):
        return True
    return any(_empty_value(tree.shape.field(key)) is _NOTHING for key in tree.shape.missing(tree.fields))


class _Pruner:
    """`written` is a value's path in the reply. `path` is the one in the result, where dropped items leave no gap."""

    def __init__(self, *, keep_unstated: bool) -> None:
        self._keep_unstated = keep_unstated
        self._set_members: set[tuple[str, str]] = set()
        self.findings = Findings()
        self.dropped: list[Dropped] = []
        self.missing: list[Problem] = []

    def required_value(self, tree: Tree, shape: Shape, written: str, path: str) -> Any:
        """For a place that cannot be left empty."""
        if isinstance(tree, Scalar) and tree.value is None:
            return self._stand_in(shape, written)
        if not self._is_gone(tree):
            return self._value(tree, shape, written, path)
        has_places_of_its_own = not isinstance(tree, Scalar) and not is_list(tree)
        if has_places_of_its_own and not shape.allows_null:  # each of those may be allowed to be empty
            return self._value(tree, shape, written, path)
        self._drop(tree, written)
        if not shape.allows_null:
            self.missing.append(Problem(written, _NOT_STATED if any(scalars(tree)) else _NOT_GIVEN))
        return None

    def _value(self, tree: Tree, shape: Shape, written: str, path: str) -> Any:
        if isinstance(tree, Record):
            return self._record(tree, shape, written, path)
        if isinstance(tree, Items):
            return self._items(tree, written, path)
        if tree.span:
            self.findings.evidence[path] = tree.span
        if tree.confidence is not None:
            self.findings.confidence[path] = tree.confidence
        self.dropped += [Dropped(written, _plain(rival)) for rival in tree.rivals]
        return tree.value

    def _record(self, record: Record, declared: Shape, written: str, path: str) -> dict[str, Any]:
        data = {}
        for key, tree in record.fields.items():
            shape, step = record.shape.field(key), path_step(key)
            if self._may_leave_out(tree, shape, is_required=key in record.shape.required):
                self._drop(tree, written + step)
            else:
                data[key] = self.required_value(tree, shape, written + step, path + step)
        for key in record.shape.missing(data):
            data[key] = self._stand_in(record.shape.field(key), written + path_step(key))
        if not self.missing:
            for key in record.shape.missing_on_condition(data):
                data[key] = self._stand_in(record.shape.field(key), written + path_step(key))
        if record.left_out and not self.missing and declared.choose(data) is not record.shape:
            return _defaults_left_out(record) | data  # only those tell this member of the union from another
        return data

    def _may_leave_out(self, tree: Tree, shape: Shape, *, is_required: bool) -> bool:
        if is_required or not self._is_gone(tree):
            return False
        if not any(scalars(tree)):
            return True
        # In the place of a dropped value, a default would pass for a fact. None also keeps a union's member as it was.
        return not shape.has_default and not shape.allows_null

    def _items(self, items: Items, written: str, path: str) -> list[Any]:
        data: list[Any] = []
        for index, tree in enumerate(items.items):
            shape, as_written, in_result = items.shape.item(index), f"{written}[{index}]", f"{path}[{len(data)}]"
            if items.shape.is_tuple:
                data.append(self.required_value(tree, shape, as_written, in_result))
            elif is_void(tree, keep_unstated=self._keep_unstated):
                self._drop(tree, as_written)
            elif not (items.shape.is_set and self._is_repeat(tree, path)):
                data.append(self._value(tree, shape, as_written, in_result))
        return data

    def _is_repeat(self, item: Tree, set_path: str) -> bool:
        """A text may state a member of a set many times."""
        member = set_path, write_exactly(data_of(item))
        is_repeat = member in self._set_members
        self._set_members.add(member)
        return is_repeat

    def _is_gone(self, tree: Tree) -> bool:
        """For the value of a field. There, a list that has lost all its items is still a list."""
        if is_list(tree) and tree.shape.may_be_empty:
            return False
        return is_void(tree, keep_unstated=self._keep_unstated)

    def _drop(self, tree: Tree, written: str) -> None:
        self.dropped += _as_dropped(tree, written)

    def _stand_in(self, shape: Shape, written: str) -> Any:
        value = _empty_value(shape)
        if value is _NOTHING:
            self.missing.append(Problem(written, _NOT_GIVEN))
        return value


def _empty_value(shape: Shape) -> Any:
    """What says that there is nothing, in a required place."""
    if shape.allows_null:
        return None
    if shape.only_type == "array" and shape.may_be_empty:
        return []
    if shape.only_type != "object":
        return _NOTHING
    fields = {key: _empty_value(shape.field(key)) for key in shape.missing(())}
    return _NOTHING if any(value is _NOTHING for value in fields.values()) else fields


def _defaults_left_out(record: Record) -> dict[str, Any]:
    fields = {key: record.shape.field(key) for key in record.left_out}
    return {key: field.default for key, field in fields.items() if field.has_default and field.fits(field.default)}


def _as_dropped(tree: Tree, written: str) -> Iterator[Dropped]:
    if isinstance(tree, Scalar):
        yield from (Dropped(written, _plain(value)) for value in (tree.value, *tree.rivals) if value is not None)
        return
    for step, child in children(tree).items():
        yield from _as_dropped(child, written + path_step(step))


def _plain(value: Any) -> Any:
    return float(value) if isinstance(value, Decimal) else value
