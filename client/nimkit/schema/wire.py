"""The wire schema: the contract in the few words that every grammar engine compiles.

It may be looser than the contract, never tighter. Engines read one keyword of a node and ignore its
siblings, so `allOf`, `$ref` and unions are multiplied out until each node says one thing. What no
engine holds (`not`, `if`, `uniqueItems`, ...) is left to the validator.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from nimkit.errors import SchemaError
from nimkit.schema import scalars
from nimkit.schema.nodes import (
    DEFS,
    TYPES,
    Names,
    Node,
    Schema,
    declared_keys,
    pointer,
    rewrite,
    target,
)

Union = list[Node]
Term = Schema | Union  # one condition on a value: a node's own keywords, or a choice among nodes

_CONDITIONS = frozenset({"then", "else", "dependentSchemas", "dependentRequired"})
_KEYWORDS_OF = {
    "object": _CONDITIONS | {"properties", "required", "additionalProperties", "patternProperties"},
    "array": frozenset({"items", "prefixItems", "minItems", "maxItems"}),
}
_BINDING = frozenset(
    {"type", "enum", "const", "pattern", "format", "minLength", "maxLength", "multipleOf"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minProperties", "maxProperties"}
).union(*_KEYWORDS_OF.values())
_COMBINING = frozenset({"$ref", "allOf", "anyOf", "oneOf"})

_MAX_ITEMS = 256  # engines unroll a bounded array
_MAX_BRANCHES = 64  # of unions multiplied together
_MAX_LEVELS = 60
_MERGE_BUDGET = 20_000  # steps spent on multiplying out; after that, all but one condition is dropped


class WireWriter:
    """`python` marks a schema made from a type; `has_default` says which optional fields are sent as required."""

    def __init__(
        self, root: Schema, *, python: bool, has_default: Callable[[Node], bool] = lambda field: False
    ) -> None:
        self._root = root
        self._python = python
        self._has_default = has_default
        self._impossible: set[tuple[int, ...]] = set()
        self._reason = ("it allows no value", "#")

    def write(self) -> Schema:
        wire = self._attempt()
        while wire is not None and (impossible := self._impossible_definitions(wire)):
            self._impossible |= impossible
            wire = self._attempt()
        if wire is None:
            reason, path = self._reason
            raise SchemaError(f"no answer can satisfy the schema: {reason}", path)
        return wire

    def _attempt(self) -> Schema | None:
        self._names = Names()
        self._defined: dict[tuple[int, ...], str] = {}
        self._pending: deque[tuple[str, list[Term]]] = deque()
        self._budget, self._level, self._branches = _MERGE_BUDGET, 0, 1
        terms, _ = self._terms([self._root])
        wire = None if terms is None else self._all_of(terms, "#")
        while wire is not None and self._pending:
            name, terms = self._pending.popleft()
            wire.setdefault("$defs", {})[name] = self._all_of(terms, DEFS + name)
        return wire

    def _impossible_definitions(self, wire: Schema) -> set[tuple[int, ...]]:
        """Those that contradict themselves or must contain themselves, which engines refuse."""
        doubtful = dict(reversed(wire.get("$defs", {}).items()))
        while True:
            before = len(doubtful)
            for name, definition in list(doubtful.items()):
                if definition is not None and _can_end(definition, doubtful):
                    del doubtful[name]
            if len(doubtful) == before:
                break
        if doubtful and None not in doubtful.values():
            self._reason = ("a value would have to contain itself without end", DEFS + next(iter(doubtful)))
        return {key for key, name in self._defined.items() if name in doubtful}

    def _node(self, nodes: Sequence[Node], path: str, also: Sequence[Term] = ()) -> Schema | None:
        """The wire form of a value that satisfies all `nodes`, or `None` if there is no such value."""
        terms, name = self._terms(nodes)
        if terms is None:
            return self._nothing("it allows no value", path)
        terms = list({id(term): term for term in (*also, *terms)}.values())
        if len(terms) > 1 or self._level > _MAX_LEVELS:
            self._budget -= len(terms)
            terms = terms[:1] if self._budget < 0 else terms
        if not terms or (name is None and self._level <= _MAX_LEVELS):
            return self._all_of(terms, path)
        key = tuple(map(id, terms))
        if key in self._impossible:
            return None
        if key not in self._defined:
            self._defined[key] = self._names.new(name or "")
            self._pending.append((self._defined[key], terms))
        return {"$ref": DEFS + self._defined[key]}

    def _terms(self, nodes: Sequence[Node]) -> tuple[list[Term] | None, str | None]:
        """The conditions behind `$ref` and `allOf`, and the name of the first definition among them."""
        terms: list[Term] = []
        name, seen, pending = None, set(), list(reversed(nodes))
        while pending:
            node = pending.pop()
            if node is False:
                return None, None
            if node is True or id(node) in seen:
                continue
            seen.add(id(node))
            if not _BINDING.isdisjoint(node):
                terms.append(node)
            if not _COMBINING.isdisjoint(node):
                terms += [node[key] for key in ("anyOf", "oneOf") if key in node]
                pending += reversed(node.get("allOf", ()))
                if "$ref" in node:
                    name = name or node["$ref"].removeprefix(DEFS)
                    pending.append(target(self._root, node))
        return terms, name

    def _all_of(self, terms: list[Term], path: str) -> Schema | None:
        self._level += 1
        nodes = [term for term in terms if isinstance(term, dict)]
        unions = [term for term in terms if isinstance(term, list)]
        if unions and (len(terms) == 1 or self._branches * len(unions[0]) <= _MAX_BRANCHES):
            wire = self._union(unions[0], [term for term in terms if term is not unions[0]], path)
        elif unions and not any("properties" in node for node in nodes):
            wire = self._union(unions[0], [], path)
        else:
            branches, self._branches = self._branches, 1
            wire = self._value(nodes, unions, path)
            self._branches = branches
        self._level -= 1
        return wire

    def _union(self, union: Union, rest: list[Term], path: str) -> Schema | None:
        before = self._branches
        self._branches *= len(union) if rest else 1
        branches = [self._node([branch], f"{path}/anyOf/{index}", rest) for index, branch in enumerate(union)]
        self._branches = before
        return _any_of(branches)

    def _value(self, nodes: list[Schema], dropped: list[Union], path: str) -> Schema | None:
        kinds = scalars.common_types(nodes)
        if (values := scalars.choices(nodes, kinds)) is not None:
            return self._choice(values, path) if values else self._nothing("enum leaves no choice", path)
        if "number" in kinds:
            kinds = [kind for kind in kinds if kind != "integer"]
        forms = {kind: self._form(kind, nodes, dropped, path) for kind in self._sent_kinds(kinds, nodes, path)}
        possible = {kind: form for kind, form in forms.items() if form is not None}
        if not possible:
            return None if forms else self._nothing("its types contradict each other", path)
        if len(forms) == 1 < len(kinds):
            return next(iter(possible.values()))  # no type was named, and none is added
        if len(possible) > 1 and not possible.keys() & _KEYWORDS_OF and not any(possible.values()):
            return {"type": list(possible)}
        return _any_of([{"type": kind, **form} for kind, form in possible.items()])

    def _sent_kinds(self, kinds: list[str], nodes: list[Schema], path: str) -> list[str]:
        """With no `type`, engines take `properties` to mean an object and `items` an array, as authors do."""
        if len(kinds) == len(TYPES) - 1 and not any("type" in node for node in nodes):
            meant = [
                kind
                for kind, keywords in (("object", ("properties", "required")), ("array", ("items",)))
                if any(node.get(keyword) for node in nodes for keyword in keywords)
            ]
            if len(meant) == 1 and self._is_plain(meant[0], nodes):
                return meant
        return kinds

    @staticmethod
    def _is_plain(kind: str, nodes: list[Schema]) -> bool:
        return all(_BINDING.intersection(node) <= _KEYWORDS_OF[kind] for node in nodes)

    def _form(self, kind: str, nodes: list[Schema], dropped: list[Union], path: str) -> Schema | None:
        if kind == "object":
            return self._object(nodes, dropped, path)
        if kind == "array":
            return self._array(nodes, path)
        if kind in ("boolean", "null"):
            return {}
        if kind == "string":
            form = scalars.string(nodes, python=self._python)
        else:
            form = scalars.integer(nodes) if kind == "integer" else scalars.number(nodes)
        return self._nothing(f"no {kind} lies within its bounds", path) if form is None else form

    def _choice(self, values: list[Any], path: str) -> Schema:
        kinds = {scalars.json_type(value) for value in values}
        named = {"type": kinds.pop()} if len(kinds) == 1 and kinds.isdisjoint(_KEYWORDS_OF) else {}
        return {**named, "enum": values}

    def _object(self, nodes: list[Schema], dropped: list[Union], path: str) -> Schema | None:
        required = dict.fromkeys(name for node in nodes for name in node.get("required", ()))
        if max(scalars.limit(nodes, "minProperties"), len(required)) > scalars.limit(nodes, "maxProperties"):
            return self._nothing("it needs more keys than maxProperties allows", path)
        declared = dict.fromkeys(name for node in nodes for name in node.get("properties", ()))
        # Most engines write only the keys that they are shown, so show all that an answer may need.
        conditions = [node for node in nodes if not _CONDITIONS.isdisjoint(node)]
        mentioned = declared_keys(self._root, {"allOf": conditions + [b for u in dropped for b in u]})
        properties = {}
        for name in {**declared, **required, **dict.fromkeys(mentioned)}:
            fields = [_field(node, name) for node in nodes]
            if (wire := self._node(fields, pointer(path, "properties", name))) is not None:
                optional = name not in required and not any(map(self._has_default, fields))
                properties[name] = self._property(wire, fields, optional)
                if not optional:
                    required[name] = None
            elif name in required:
                return None
        form: Schema = {"properties": properties} if properties else {}
        if required:
            form["required"] = [name for name in properties if name in required]
        return self._with_other_keys(form, nodes, bool(declared), path)

    def _property(self, wire: Schema, fields: list[Node], optional: bool) -> Schema:
        return wire

    def _with_other_keys(self, form: Schema, nodes: list[Schema], declares: bool, path: str) -> Schema:
        rules = [_other_keys(node) for node in nodes if _OTHER_KEYS & node.keys()]
        if [False] in rules:
            return {**form, "additionalProperties": False}
        if binding := next((rule for rule in rules if not any(map(self._is_free, rule))), None):
            others = _any_of([self._node([node], f"{path}/additionalProperties") for node in binding])
            return {**form, "additionalProperties": others or False}
        # Left unsaid, most engines allow no other keys, which keeps a small model from running on.
        enough = len(form.get("properties", ())) >= max(scalars.limit(nodes, "minProperties"), 1)
        return form if declares and enough and not rules else {**form, "additionalProperties": True}

    def _array(self, nodes: list[Schema], path: str) -> Schema | None:
        least, most = max(scalars.limit(nodes, "minItems"), 0), scalars.limit(nodes, "maxItems")
        length = max((len(node.get("prefixItems", ())) for node in nodes), default=0)
        items = []
        for index in range(min(length + 1, int(min(most, length + 1)))):
            members = [_item(node, index) for node in nodes]
            if index == length == 0 and self._passes_free(members):
                break
            step = f"prefixItems/{index}" if index < length else "items"
            if (item := self._node(members, f"{path}/{step}")) is None:
                if index < least:
                    return None
                most = index
                break
            items.append(item)
        if least > most:
            return self._nothing("minItems is above maxItems", path)
        return self._sequence(items, int(least), most, length)

    def _passes_free(self, members: list[Node]) -> bool:
        return all(map(self._is_free, members))

    def _sequence(self, items: list[Schema], least: int, most: float, length: int) -> Schema:
        if length and least == most == len(items) > 0:  # llama.cpp takes prefixItems for the whole array
            return {"prefixItems": items, "minItems": least, "maxItems": least}
        form: Schema = {"items": _any_of(items)} if items else {}
        if most != math.inf and most > 1 and "maxItems" in form.get("items", ()):
            most = math.inf  # bounds inside bounds stall xgrammar
        if least:
            form["minItems"] = min(least, _MAX_ITEMS)
        if most <= _MAX_ITEMS:
            form["maxItems"] = int(most)
        return form

    def _is_free(self, node: Node) -> bool:
        return self._terms([node])[0] == []

    def _nothing(self, reason: str, path: str) -> Schema | None:
        self._reason = (reason, path)
        return None


_OTHER_KEYS = frozenset({"additionalProperties", "patternProperties"})


def _field(node: Schema, name: str) -> Node:
    """What one node asks of a key. A key that may match one of its patterns is left free."""
    if name in node.get("properties", ()):
        field: Node = node["properties"][name]
        return field
    return True if node.get("patternProperties") else node.get("additionalProperties", True)


def _other_keys(node: Schema) -> list[Node]:
    """The nodes of which one governs each undeclared key."""
    return [*node.get("patternProperties", {}).values(), node.get("additionalProperties", True)]


def _item(node: Schema, index: int) -> Node:
    prefix = node.get("prefixItems", ())
    item: Node = prefix[index] if index < len(prefix) else node.get("items", True)
    return item


def _any_of(branches: Sequence[Schema | None]) -> Schema | None:
    flat = {
        repr(option): option
        for branch in branches
        if branch is not None
        for option in (branch["anyOf"] if branch.keys() == {"anyOf"} else [branch])
    }
    options = list(flat.values())
    return {"anyOf": options} if len(options) > 1 else options[0] if options else None


def _can_end(node: Schema, doubtful: dict[str, Any]) -> bool:
    """Whether a finite value fits a wire node without using any of the doubtful definitions."""
    if "$ref" in node:
        return node["$ref"].removeprefix(DEFS) not in doubtful
    if "anyOf" in node:
        return any(_can_end(branch, doubtful) for branch in node["anyOf"])
    if "type" not in node:
        return True
    needed = [node["properties"][name] for name in node.get("required", ())] + node.get("prefixItems", [])
    if node.get("minItems") and "items" in node:
        needed.append(node["items"])
    return all(_can_end(part, doubtful) for part in needed)


def skeleton(wire: Schema) -> Schema:
    """The part of a wire schema that every engine enforces."""
    kept = {"type", "enum", "required", "properties", "items", "anyOf", "$ref", "$defs"}
    bare: Schema = rewrite(wire, lambda node: {key: node[key] for key in node if key in kept})
    return bare
