"""Random schemas of every draft, with `jsonschema` as the oracle. NIMKIT_FUZZ sets the number of seeds."""

import json
import os
import random
import re
from contextlib import suppress

import pytest

from nimkit.errors import SchemaError
from nimkit.schema import contract_for
from nimkit.schema.patterns import for_engines, portable
from tests.schema.support import accepts, assert_strict, grammar_error, oracle, read

SEEDS = int(os.environ.get("NIMKIT_FUZZ", 100))
KEYS = ["a", "b", "type", "$ref", "properties"]
SCALARS = [None, True, False, 0, 1, 2, 6, -3, 2.5, "", "a", "ab", "a1", "12", 'q"']
TYPES = ["object", "array", "string", "number", "integer", "boolean", "null"]
PATTERNS = ["^a", r"^\d+$", "^[a-b]{1,2}$", "b$", r"^a\w?$|^12$", "^(?!a).*$", "^[^1]*$"]
DRAFTS = {
    4: "http://json-schema.org/draft-04/schema#",
    7: "http://json-schema.org/draft-07/schema#",
    2019: "https://json-schema.org/draft/2019-09/schema",
    2020: "https://json-schema.org/draft/2020-12/schema",
}


def random_value(rng, depth=2):
    kind = rng.random() if depth else 1
    if kind < 0.4:
        return {key: random_value(rng, depth - 1) for key in rng.sample(KEYS, rng.randrange(4))}
    if kind < 0.6:
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    return rng.choice(SCALARS)


def random_node(rng, draft, depth):
    def child():
        return random_node(rng, draft, depth - 1)

    def several():
        return [child() for _ in range(rng.randint(1, 3))]

    def keys():
        return rng.sample(KEYS, rng.randint(1, 2))

    def one_of(*keywords):
        return rng.choice(keywords)

    def bound():
        side = one_of("inimum", "aximum")
        if draft == 4:
            return {f"m{side}": rng.randint(-1, 3), f"exclusiveM{side}": rng.random() < 0.5}
        return {one_of("m", "exclusiveM") + side: one_of(-1, 0, 1, 2, 2.5)}

    def positions():
        prefix, rest = ("prefixItems", "items") if draft == 2020 else ("items", "additionalItems")
        return {prefix: several(), rest: one_of(False, True, child())}

    leaves = [
        *[lambda: {"type": one_of(rng.choice(TYPES), rng.sample(TYPES, 3))}] * 3,
        lambda: {"enum": [*rng.sample(SCALARS, 4), random_value(rng, 1)]},
        lambda: {"const": rng.choice(SCALARS)},
        lambda: {"default": rng.choice(SCALARS)},
        lambda: {"multipleOf": one_of(2, 3, 0.5)},
        lambda: {"pattern": rng.choice(PATTERNS)},
        lambda: {one_of("min", "max") + one_of("Length", "Items", "Properties"): rng.randrange(3)},
        lambda: {"required": keys()},
        lambda: {"uniqueItems": True},
        lambda: {"$ref": one_of("#", "#/definitions/x", "#/definitions/y")},
        bound,
    ]
    branches = [
        *[lambda: {"type": "object", "properties": {key: child() for key in keys()}}] * 2,
        lambda: {"properties": {key: child() for key in keys()}},
        lambda: {"additionalProperties": one_of(False, True, child())},
        lambda: {"patternProperties": {rng.choice(PATTERNS): child()}},
        lambda: {one_of("items", "items", "not", "contains", "propertyNames"): child()},
        *[lambda: {one_of("allOf", "anyOf", "oneOf"): several()}] * 3,
        lambda: {"if": child(), "then": child(), "else": child()},
        lambda: {"dependencies" if draft <= 7 else "dependentRequired": {rng.choice(KEYS): keys()}},
        lambda: {"dependencies" if draft <= 7 else "dependentSchemas": {rng.choice(KEYS): child()}},
        lambda: {"unevaluatedProperties": False} if draft == 2020 else {},
        positions,
    ]
    node = {}
    for _ in range(rng.randint(1, 3)):
        node |= rng.choice(leaves + branches * 2 if depth > 0 else leaves)()
    return node


def random_schema(rng, draft):
    definitions = {name: random_node(rng, draft, 1) for name in "xy"}
    return {"$schema": DRAFTS[draft], **random_node(rng, draft, 2), "definitions": definitions}


@pytest.mark.parametrize("draft", DRAFTS)
def test_every_form_agrees_with_the_oracle(draft):
    valid_seen = 0
    for seed in range(SEEDS):
        rng = random.Random(f"{draft}/{seed}")
        schema = random_schema(rng, draft)
        values = [random_value(rng) for _ in range(20)]
        try:
            valid_seen += check(schema, values)
        except Exception as error:
            error.add_note(f"seed {seed}: {json.dumps(schema)}")
            raise
    assert valid_seen > SEEDS


def check(schema, values):
    try:
        contract = contract_for(schema)
    except SchemaError as error:
        if "in a circle" not in str(error):
            assert "no answer can satisfy" in str(error)
            assert not any(map(oracle(schema).is_valid, values))
        return 0
    assert not grammar_error(contract.wire)
    full, wire = oracle(schema), oracle(contract.wire)
    verdicts = list(map(full.is_valid, values))
    for value, valid in zip(values, verdicts, strict=True):
        assert accepts(contract, value) == valid, value
        if valid:  # the same value, with every integer spelt as a float
            assert read(contract, re.sub(r'(?<![.\w"])(\d+)(?![.\d])', r"\1.0", json.dumps(value))) == value
        assert not valid or (wire.is_valid(value) and not contract.breaks_grammar(value)), value
    try:
        assert_strict(contract.strict.wire)
    except SchemaError as error:
        assert "strict" in str(error) or "no answer can satisfy" in str(error)
    return sum(verdicts)


def test_a_damaged_schema_works_or_is_a_schema_error():
    junk = [*SCALARS, [], {}, [[]], [{}], [None], {"a": 1}, {"a": [1]}, ["a", "a"], 1e308, 10**400, "#", "//["]
    keywords = ["$id", "id", "$anchor", "$dynamicRef", "$recursiveRef", "$schema", "format", "title", "nullable"]
    for seed in range(SEEDS * 5):
        rng = random.Random(seed)
        schema = random_schema(rng, rng.choice(list(DRAFTS)))
        if seed % 2:
            del schema["$schema"]
        node = rng.choice([schema, *schema["definitions"].values()])
        node[rng.choice([*node, *node, *keywords])] = rng.choice(junk)
        with suppress(SchemaError):
            contract = contract_for(schema)
            assert contract.text and contract.wire_json
            for _ in range(5):
                value = random_value(rng)
                assert not (accepts(contract, value) and contract.breaks_grammar(value)), seed
                assert contract.is_echo(value) in (True, False)
            assert_strict(contract.strict.wire)


def test_a_respelt_pattern_matches_the_same_strings():
    pieces = [
        *"ab1-.|()()*+?^$",
        "(?:",
        "{2}",
        "{,2}",
        "{1,}",
        r"\d",
        r"\w",
        r"\.",
        r"\^",
        "[a-b]",
        r"[\d-]",
        "[+-1]",
        "[^a]",
    ]
    compared = 0
    for seed in range(SEEDS * 40):
        rng = random.Random(seed)
        pattern = "^" + "".join(rng.choices(pieces, k=rng.randint(1, 5))) + "$"
        try:
            original = re.compile(pattern)
        except re.error:
            continue
        if (respelt := for_engines(portable(pattern), unicode_words=False)) is None:
            continue
        compared += 1
        assert not grammar_error({"type": "string", "pattern": respelt}), pattern
        for _ in range(30):
            text = "".join(rng.choices("ab1-.^", k=rng.randrange(4)))
            assert bool(original.search(text)) <= bool(re.search(respelt, text)), (pattern, text)
            assert bool(original.search(text)) == bool(re.search(respelt, text)) or re.search(r"[*+?}][+]", pattern)
    assert compared > SEEDS
