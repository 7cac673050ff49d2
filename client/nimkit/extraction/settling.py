"""The last question of a long text: what its parts disagree about, and what none of them could judge alone."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from nimkit.errors import OutputError, Problem
from nimkit.extraction.merging import Dispute
from nimkit.extraction.search import Source
from nimkit.extraction.splitting import Part
from nimkit.extraction.tree import Tree, TreeBuilder, data_of, scalars
from nimkit.schema.nodes import Schema, rewrite
from nimkit.schema.numbers import read_exactly, write_exactly
from nimkit.schema.problems import MAX_PROBLEMS

TASK = (
    "A long text was read in parts. For each field, the user lists what the parts gave, in order. "
    "Give the value that holds for the whole text, or null if that cannot be told."
)
_AROUND = 150  # characters shown on each side of a value


class Question:
    def __init__(self, disputes: Sequence[Dispute], source: Source, definitions: Schema) -> None:
        self._disputes = {_key(dispute): dispute for dispute in disputes}
        self._source = source
        self._definitions = definitions

    def schema(self) -> Schema:
        properties = {key: {"anyOf": [_allowed(each), {"type": "null"}]} for key, each in self._disputes.items()}
        schema = {"type": "object", "properties": properties, "required": list(properties), "$defs": self._definitions}
        plain: Schema = rewrite(schema, lambda node: {key: node[key] for key in node if not key.startswith("x-")})
        return plain

    def prompt(self) -> str:
        lines = []
        for key, dispute in self._disputes.items():
            lines.append(f"{key}:")
            lines += [f"- {write_exactly(data_of(tree))}{self._excerpt(tree)}" for tree in dispute.candidates]
        return "\n".join(lines)

    def settled(self, answer: str) -> dict[str, Tree]:
        """By path, the tree that the model's answer picks. Raises `OutputError` if it leaves any open."""
        data = read_exactly(answer)
        if undecided := [dispute for key, dispute in self._disputes.items() if data[key] is None]:
            raise still_open(undecided)
        return {dispute.path: self._picked(dispute, data[key]) for key, dispute in self._disputes.items()}

    def _picked(self, dispute: Dispute, data: Any) -> Tree:
        if dispute.is_judged:
            return TreeBuilder(self._source, Part(0, 0)).build(data, dispute.shape, is_inferred=True)
        return next(tree for tree in dispute.candidates if _rounded(data_of(tree)) == _rounded(data))

    def _excerpt(self, tree: Tree) -> str:
        span = next((scalar.span for scalar in scalars(tree) if scalar.span), None)
        if span is None:
            return ""
        around = self._source.text[max(span.start - _AROUND, 0) : span.end + _AROUND]
        return f", from: {' '.join(around.split())}"


def still_open(disputes: Sequence[Dispute]) -> OutputError:
    message = "the parts of the text do not agree on one value, and a last question did not settle it"
    error = OutputError("ambiguous", *(Problem(dispute.path, message) for dispute in disputes[:MAX_PROBLEMS]))
    error.args = (f"{error}. Say in the field's description which one is meant, or make the field a list.",)
    return error


def _key(dispute: Dispute) -> str:
    return dispute.path.removeprefix("$").removeprefix(".") or "value"


def _allowed(dispute: Dispute) -> Schema:
    """A stated value must be one of those that were found. A judged one may be any that the contract allows."""
    if dispute.is_judged:
        return {"allOf": list(dispute.shape.nodes) or [True]}
    choices: Schema = {"enum": [_rounded(data_of(tree)) for tree in dispute.candidates]}
    if dispute.shape.description:
        choices["description"] = dispute.shape.description
    return choices


def _rounded(data: Any) -> Any:
    """With floats, since a schema cannot hold a `Decimal`."""
    return json.loads(write_exactly(data))
