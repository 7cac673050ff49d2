"""Finds the members of a union that no reply can tell apart. Pydantic would always build the first."""

from __future__ import annotations

from itertools import combinations
from typing import Any

from nimkit.errors import SchemaError
from nimkit.schema import core
from nimkit.schema.core import Core, CoreSchema
from nimkit.schema.marks import MARKS, MEMBER
from nimkit.schema.nodes import HOLDS_LIST, HOLDS_NAMED, HOLDS_ONE, Node, Schema, compact, target, walk

_ANNOTATIONS = MARKS | {"title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly"}
# Rules of a core schema that JSON Schema may have no word for, such as a date in the past.
_UNSHOWN_RULES = ("gt", "ge", "lt", "le", "now_op", "allowed_schemes", "host_required")


def separate_twins(marked: Schema, tree: CoreSchema, members: list[Core]) -> None:
    """Raises `SchemaError` for a member that can never be built.

    A tag that alone tells two members apart is made required in `marked`, even if it has a default.
    """
    comparison = _Comparison(marked)
    needed_tags: dict[tuple[object, ...], tuple[Schema, list[str]]] = {}
    for union in walk(marked):
        branches = [branch for branch in union.get("anyOf", ()) if isinstance(branch, dict) and MEMBER in branch]
        for first, second in combinations(branches, 2):
            if comparison.same(first, second):
                _refuse_if_unreachable(tree, members[first[MEMBER]], members[second[MEMBER]])
            elif keys := comparison.optional_tags(first, second):
                for branch in (first, second):
                    needed_tags[id(branch), *keys] = branch, keys
    for branch, keys in needed_tags.values():
        # Any one of the keys will do. They are mostly the aliases of one tag.
        branch.setdefault("allOf", []).append({"anyOf": [{"required": [key]} for key in keys]})


def _refuse_if_unreachable(tree: CoreSchema, first: Core, second: Core) -> None:
    first_nodes, second_nodes = tree.reachable(first), tree.reachable(second)
    if any(map(_may_refuse, first_nodes)) or any(map(core.reads_input, second_nodes)):
        return
    if not _unshown_rules(first_nodes) <= _unshown_rules(second_nodes):
        return
    first_classes, second_classes = _classes(first_nodes), _classes(second_nodes)
    if first_classes == second_classes:  # such as `list[Order] | Sequence[Order]`, where either will do
        return
    winner = next((cls for cls in first_classes if cls not in second_classes), first_classes[0])
    loser = next((cls for cls in second_classes if cls not in first_classes), second_classes[0])
    raise SchemaError(
        f"{winner.__name__} and {loser.__name__} have the same schema, so a union of them could only ever return "
        f"{winner.__name__}. Give each a field with a Literal tag, such as "
        f'`kind: Literal["{winner.__name__.lower()}"]`'
    )


def _may_refuse(node: Core) -> bool:
    """Whether the user's code runs here."""
    return core.is_user_function(node) or core.reads_input(node) or bool(node.get("post_init"))


def _unshown_rules(nodes: list[Core]) -> set[str]:
    rules = set()
    for node in nodes:
        rules |= {f"{key}={node[key]!r}" for key in _UNSHOWN_RULES if key in node}
        if "function" in node:  # a constraint that Pydantic checks by a function of its own
            rules |= {repr(item) for item in getattr(node["function"]["function"], "keywords", {}).items()}
    return rules


def _classes(nodes: list[Core]) -> list[Any]:
    return [node.get("cls", dict) for node in nodes if core.kind(node) in core.CLASSES]


class _Comparison:
    """Whether two nodes of one schema have the same rules, whatever their names and descriptions."""

    def __init__(self, root: Schema) -> None:
        self._root = root
        self._verdicts: dict[tuple[int, int], bool] = {}

    def same(self, one: Node, other: Node) -> bool:
        pair = id(one), id(other)
        if pair not in self._verdicts:
            known = len(self._verdicts)
            # A recursive pair is the same unless something inside it differs.
            self._verdicts[pair] = True
            if not self._same_rules(self._rules(one), self._rules(other)):
                self._forget_matches_after(known)
                self._verdicts[pair] = False
        return self._verdicts[pair]

    def optional_tags(self, one: Schema, other: Schema) -> list[str]:
        """The keys of the tags that may be left out, if they are all that two objects differ in."""
        ours, theirs = self._rules(one), self._rules(other)
        our_fields, their_fields = ours.pop("properties", {}), theirs.pop("properties", {})
        if our_fields.keys() != their_fields.keys() or not self._same_rules(ours, theirs):
            return []
        differing = [key for key in our_fields if not self.same(our_fields[key], their_fields[key])]
        are_tags = all(self._is_tag(our_fields[key]) and self._is_tag(their_fields[key]) for key in differing)
        if are_tags and set(differing).isdisjoint(ours.get("required", ())):
            return differing
        return []

    def _is_tag(self, node: Node) -> bool:
        return "const" in self._rules(node)

    def _forget_matches_after(self, count: int) -> None:
        """They may rest on a pair that has turned out to differ."""
        later = [self._verdicts.popitem() for _ in range(len(self._verdicts) - count)]
        self._verdicts.update((pair, verdict) for pair, verdict in later if not verdict)

    def _rules(self, node: Node) -> Schema:
        if isinstance(node, bool):
            return {} if node else {"enum": []}
        rules = {key: held for key, held in node.items() if key not in _ANNOTATIONS}
        if "$ref" not in rules:
            return rules
        del rules["$ref"]
        return {**self._rules(target(self._root, node)), **rules}

    def _same_rules(self, ours: Schema, theirs: Schema) -> bool:
        if ours.keys() != theirs.keys():
            return False
        return all(self._same_keyword(keyword, ours[keyword], theirs[keyword]) for keyword in ours)

    def _same_keyword(self, keyword: str, ours: Any, theirs: Any) -> bool:
        if keyword in HOLDS_ONE:
            return self.same(ours, theirs)
        if keyword in HOLDS_NAMED:
            return ours.keys() == theirs.keys() and all(self.same(ours[name], theirs[name]) for name in ours)
        if keyword == "anyOf":  # in any order
            return self._covers(ours, theirs) and self._covers(theirs, ours)
        if keyword in HOLDS_LIST:
            return len(ours) == len(theirs) and all(map(self.same, ours, theirs))
        if keyword in ("required", "enum"):
            return set(map(compact, ours)) == set(map(compact, theirs))
        return compact(ours) == compact(theirs)

    def _covers(self, ours: list[Node], theirs: list[Node]) -> bool:
        return all(any(self.same(one, other) for one in ours) for other in theirs)
