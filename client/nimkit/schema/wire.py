"""The wire schema: the contract in the few words that every grammar engine compiles.

It may be looser than the contract, never tighter. Engines read one keyword of a node and ignore its
siblings, so `allOf`, `$ref` and unions are multiplied out until each node says one thing. What no
engine holds (`not`, `if`, `uniqueItems`, ...) is left to the validator.

Throughout, `None` stands for a node that no value can satisfy.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from nimkit.errors import SchemaError
from nimkit.schema import grammar, scalars
from nimkit.schema.nodes import DEFS, Names, Node, Schema, declared_keys, json_type, pointer, walk
from nimkit.schema.terms import CONDITIONAL, KEYWORDS_OF, Term, Union, flatten, implied_type
from nimkit.schema.validator import Validator

_MAX_ITEMS = 256  # engines unroll a bounded array
_MAX_BRANCHES = 64  # of unions multiplied together
_MAX_LEVELS = 40  # written in place; what lies deeper becomes a definition
_STEPS_PER_NODE, _FREE_STEPS, _MAX_STEPS = 30, 10_000, 200_000


class _TooManySteps(Exception):
    """Multiplying out can take exponential time."""


class WireWriter:
    def __init__(self, validator: Validator) -> None:
        self._validator = validator
        self._root = validator.root
        self._impossible: set[tuple[int, ...]] = set()
        self._reason = ("a value would have to contain itself without end", "#")

    def write(self) -> Schema:
        """Raises `SchemaError` if nothing can satisfy the schema, for that kills some servers."""
        for self._multiplies in (True, False):
            with suppress(_TooManySteps):
                wire = self._attempt()
                while wire is not None and (names := grammar.impossible(wire.get("$defs", {}))):
                    self._impossible |= {key for key, name in self._defined.items() if name in names}
                    wire = self._attempt()
                if wire is None:
                    raise SchemaError(f"no answer can satisfy the schema: {self._reason[0]}", self._reason[1])
                return wire
        return self._give_up()

    def _give_up(self) -> Schema:
        return WireWriter(Validator({"type": scalars.common_types([self._root])})).write()

    def _attempt(self) -> Schema | None:
        self._names = Names()
        self._defined: dict[tuple[int, ...], str] = {}
        self._written: set[tuple[int, ...]] = set()
        self._pending: deque[tuple[str, list[Term]]] = deque()
        self._steps_left = min(_FREE_STEPS + _STEPS_PER_NODE * sum(1 for _ in walk(self._root)), _MAX_STEPS)
        self._level, self._branches = 0, 1
        terms = flatten(self._root, [self._root]).terms
        wire = self._nothing("it allows no value", "#") if terms is None else self._all_of(terms, "#")
        while wire is not None and self._pending:
            name, terms = self._pending.popleft()
            wire.setdefault("$defs", {})[name] = self._all_of(terms, DEFS + name)
        return wire

    def _node(self, nodes: Sequence[Node], path: str, also: Sequence[Term] = ()) -> Schema | None:
        """The wire form of a value that satisfies all `nodes`, and the terms in `also`."""
        terms, name, steps = flatten(self._root, nodes)
        self._spend(steps + len(also))
        if terms is None:
            return self._nothing("it allows no value", path)
        if also:
            terms = list({id(term): term for term in (*also, *terms)}.values())
        key = tuple(map(id, terms))
        repeated = key in self._written and any("properties" in term for term in terms)
        if not terms or not (name or repeated or self._level > _MAX_LEVELS):
            self._written.add(key)
            return self._all_of(terms, path)
        if key in self._impossible:
            return None
        if key not in self._defined:
            self._defined[key] = self._names.new(name or "")
            self._pending.append((self._defined[key], terms))
        return {"$ref": DEFS + self._defined[key]}

    def _all_of(self, terms: list[Term], path: str) -> Schema | None:
        nodes = [term for term in terms if isinstance(term, dict)]
        unions = [term for term in terms if isinstance(term, list)]
        level, branches = self._level, self._branches
        self._level += 1
        if unions and (len(terms) == 1 or self._can_multiply(unions[0])):
            union, rest = unions[0], [term for term in terms if term is not unions[0]]
            self._branches *= len(union) if rest else 1
            wire = any_of([self._node([node], f"{path}/anyOf/{i}", rest) for i, node in enumerate(union)])
        else:
            self._branches = 1
            wire = self._value(nodes, unions, path)
        self._level, self._branches = level, branches
        return wire

    def _can_multiply(self, union: Union) -> bool:
        return self._multiplies and (self._branches == 1 or self._branches * len(union) <= _MAX_BRANCHES)

    def _value(self, nodes: list[Schema], dropped: list[Union], path: str) -> Schema | None:
        kinds = scalars.common_types(nodes)
        if (values := scalars.choices(self._validator, nodes, kinds)) is not None:
            self._spend(len(values) // 10)
            return self._choice(values, path) if values else self._nothing("enum leaves no choice", path)
        untyped = not any("type" in node for node in nodes)
        if untyped and (form := self._untyped(nodes, dropped, path)):
            return form
        kinds = [kind for kind in kinds if kind != "integer" or "number" not in kinds]
        forms = {kind: form for kind in kinds if (form := self._form(kind, nodes, dropped, path)) is not None}
        if not forms:
            return None if kinds else self._nothing("its types contradict each other", path)
        if len(forms) > 1 and forms.keys().isdisjoint(KEYWORDS_OF) and not any(forms.values()):
            return {"type": list(forms)}
        return any_of([form if "anyOf" in form else {"type": kind, **form} for kind, form in forms.items()])

    def _untyped(self, nodes: list[Schema], dropped: list[Union], path: str) -> Schema | None:
        """The form of the type that is implied, if one is. It stays unnamed: the contract allows others."""
        kind = implied_type(nodes)
        form = self._form(kind, nodes, dropped, path) if kind else None
        return form if form and form.keys() & {"properties", "items"} else None

    def _form(self, kind: str, nodes: list[Schema], dropped: list[Union], path: str) -> Schema | None:
        if kind == "object":
            return self._object(nodes, dropped, path)
        if kind == "array":
            return self._array(nodes, path)
        form = scalars.form(kind, nodes, python=self._validator.python)
        return self._nothing(f"no {kind} lies within its bounds", path) if form is None else form

    def _choice(self, values: list[Any], path: str) -> Schema:
        kinds = set(map(json_type, values))
        named = {"type": kinds.pop()} if len(kinds) == 1 and kinds.isdisjoint(KEYWORDS_OF) else {}
        return {**named, "enum": values}

    def _object(self, nodes: list[Schema], dropped: list[Union], path: str) -> Schema | None:
        required = dict.fromkeys(name for node in nodes for name in node.get("required", ()))
        if max(scalars.limit(nodes, "minProperties"), len(required)) > scalars.limit(nodes, "maxProperties"):
            return self._nothing("it needs more keys than maxProperties allows", path)
        properties = {}
        for name in self._keys(nodes, dropped):
            fields = [field for node in nodes for field in self._validator.members(node, name)]
            if (wire := self._node(fields, pointer(path, "properties", name))) is not None:
                if name not in required and self._is_sent_as_required(fields):
                    required[name] = None
                properties[name] = self._property(wire, fields, optional=name not in required)
            elif name in required:
                return None
        form: Schema = {"properties": properties} if properties else {}
        if required:
            form["required"] = [name for name in properties if name in required]
        return self._with_other_keys(form, nodes, path)

    def _keys(self, nodes: list[Schema], dropped: list[Union]) -> list[str]:
        """Most engines write only the keys that they are shown, so show all that an answer may need."""
        keys = [key for keyword in ("properties", "required") for n in nodes for key in n.get(keyword, ())]
        unseen = [n for n in nodes if not CONDITIONAL.isdisjoint(n)] + [n for union in dropped for n in union]
        keys += declared_keys(self._root, {"allOf": unseen}) if unseen else ()
        self._spend(len(keys) * sum(len(node.get("patternProperties", ())) for node in nodes) // 10)
        return list(dict.fromkeys(keys))

    def _is_sent_as_required(self, fields: list[Node]) -> bool:
        """A model that may leave a field out often does, and the type's default then hides that."""
        return self._validator.python and any(map(self._validator.has_default, fields))

    def _property(self, wire: Schema, fields: list[Node], *, optional: bool) -> Schema:
        return wire

    def _with_other_keys(self, form: Schema, nodes: list[Schema], path: str) -> Schema:
        # One rule for each node that speaks of undeclared keys: the schemas of which such a key fits one.
        rules = [
            [*node.get("patternProperties", {}).values(), node.get("additionalProperties", True)]
            for node in nodes
            if "additionalProperties" in node or "patternProperties" in node
        ]
        if [False] in rules:
            return {**form, "additionalProperties": False}
        if binding := next((rule for rule in rules if not any(map(self._is_free, rule))), None):
            others = any_of([self._node([node], f"{path}/additionalProperties") for node in binding])
            return {**form, "additionalProperties": others or False}
        # Left unsaid, most engines allow no other keys, which keeps a small model from running on.
        enough = len(form.get("properties", ())) >= scalars.limit(nodes, "minProperties")
        ordinary = enough and not rules and "properties" in form and any(n.get("properties") for n in nodes)
        return form if ordinary else {**form, "additionalProperties": True}

    def _array(self, nodes: list[Schema], path: str) -> Schema | None:
        least, most = int(max(scalars.limit(nodes, "minItems"), 0)), scalars.limit(nodes, "maxItems")
        if least > most:
            return self._nothing("minItems is above maxItems", path)
        length = max((len(node.get("prefixItems", ())) for node in nodes), default=0)
        items = []
        for index in range(int(min(most, length + 1))):  # the last stands for all after the prefix
            members = [member for node in nodes for member in self._validator.members(node, index)]
            # Under a bound, xgrammar allows only the items that are spelt out.
            if not length and not least and most > _MAX_ITEMS and self._needs_no_items(members):
                break
            step = f"prefixItems/{index}" if index < length else "items"
            if (item := self._node(members, f"{path}/{step}")) is None:
                most = index
                break
            items.append(item)
        return None if least > most else self._sequence(items, least, most, is_tuple=length > 0)

    def _needs_no_items(self, members: list[Node]) -> bool:
        return all(map(self._is_free, members))

    def _sequence(self, items: list[Schema], least: int, most: float, *, is_tuple: bool) -> Schema:
        if is_tuple and least == most == len(items) > 0:  # llama.cpp takes prefixItems for the whole array
            return {"prefixItems": items, "minItems": least, "maxItems": least}
        form: Schema = {"items": any_of(items)} if items else {}
        if most > 1 and "maxItems" in form.get("items", ()):
            most = math.inf  # bounds inside bounds stall xgrammar
        if least:
            form["minItems"] = min(least, _MAX_ITEMS)
        if most <= _MAX_ITEMS:
            form["maxItems"] = int(most)
        return form

    def _is_free(self, node: Node) -> bool:
        terms, _, steps = flatten(self._root, [node])
        self._spend(steps)
        return terms == []

    def _spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise _TooManySteps

    def _nothing(self, reason: str, path: str) -> Schema | None:
        self._reason = (reason, path)
        return None


def any_of(branches: Sequence[Schema | None]) -> Schema | None:
    distinct = {
        repr(option): option
        for branch in branches
        if branch is not None
        for option in (branch["anyOf"] if branch.keys() == {"anyOf"} else [branch])
    }
    options = list(distinct.values())
    return {"anyOf": options} if len(options) > 1 else options[0] if options else None
