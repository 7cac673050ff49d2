"""Schemas that would take exponential time if handled naively; a hang fails by the suite's timeout."""

import json
from functools import reduce

import pytest

from nimkit.errors import SchemaError
from nimkit.schema import contract_for, limits
from tests.schema.support import accepts, obj, oracle, refusal

STRING = {"type": "string"}


def chain(length, link):
    """Definitions that each lead to the next through `link(reference)`, and end in a string."""
    definitions = {f"d{i}": link({"$ref": f"#/$defs/d{i + 1}"}) for i in range(length)}
    return {"$ref": "#/$defs/d0", "$defs": {**definitions, f"d{length}": STRING}}


def buried(value, depth):
    return reduce(lambda inner, _: {"a": inner}, range(depth), value)


@pytest.mark.parametrize("keyword", ["allOf", "anyOf"])
def test_references_that_double_at_each_step(keyword):
    schema = chain(40, lambda onward: {keyword: [onward, onward]})
    assert accepts(schema, "x")
    assert not accepts(schema, 1)


@pytest.mark.parametrize("keyword", ["allOf", "anyOf"])
def test_branches_that_double_at_each_level_of_the_value(keyword):
    schema = chain(40, lambda onward: {keyword: [obj(a=onward), obj(["a"], a=onward)]})
    assert accepts(schema, buried("x", 40))
    assert refusal(schema, json.dumps(buried(1, 40))).problems[0].path == "$" + ".a" * 40


def test_many_unions_multiplied_together():
    unions = [{"anyOf": [obj([f"{side}{i}"], **{f"{side}{i}": STRING}) for side in "ab"]} for i in range(40)]
    contract = contract_for({"allOf": unions})
    assert len(contract.wire_json) < 1_000_000
    assert oracle(contract.wire).is_valid({f"a{i}": "" for i in range(40)})


def test_recursive_definitions_whose_combinations_never_repeat():
    schema = chain(30, lambda onward: obj(a=onward, b=onward))
    first, second = {"$ref": "#/$defs/d0"}, {"$ref": "#/$defs/d1"}
    schema["$defs"] |= {"d0": obj(a={"allOf": [first, second]}, b=first), "d30": {"type": "object"}}
    assert oracle(contract_for(schema).wire).is_valid(buried({}, 5))
    assert not accepts(schema, buried(1, 5))


def test_the_longest_chain_of_definitions_allowed():
    schema = chain(limits.MAX_DEFINITIONS - 1, lambda onward: obj(a=onward))
    assert not accepts(schema, buried(1, 3))


@pytest.mark.parametrize("pattern", ["^(a+)+$", r"^(?=a)(a+)+\1$"])
def test_a_catastrophic_pattern_fails_the_string(pattern):
    assert not accepts({"pattern": pattern}, "a" * 60 + "b")


def circular():
    schema = {}
    schema["items"] = schema
    return schema


@pytest.mark.parametrize(
    "make",
    [
        lambda: {"description": "x" * limits.MAX_BYTES},
        lambda: reduce(lambda inner, _: {"items": inner}, range(limits.MAX_DEPTH), STRING),
        lambda: reduce(lambda inner, _: {"items": inner}, range(5_000), STRING),
        lambda: {"anyOf": [{}] * limits.MAX_SUBSCHEMAS},
        lambda: chain(limits.MAX_DEFINITIONS, lambda onward: {"items": onward}),
        lambda: chain(limits.MAX_DEPTH, lambda onward: onward),
        lambda: {"anyOf": [{"pattern": rf"\p{{L}}{{1,{n}}}"} for n in range(400, 500)]},
        circular,
    ],
)
def test_a_schema_past_a_limit_is_refused(make):
    with pytest.raises(SchemaError, match=r"limit|steps|Circular"):
        contract_for(make())
