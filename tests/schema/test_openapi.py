"""OpenAPI's `nullable` and `discriminator`: in validation, in the wire schema and in the strict form."""

from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, TypeAdapter

from nimkit.errors import SchemaError
from nimkit.schema import contract_for
from tests.schema.support import accepts, assert_strict, complaints, grammar_error, obj, oracle

INTEGER, STRING = {"type": "integer"}, {"type": "string"}
DRAFTS = [{}, {"$schema": "http://json-schema.org/draft-07/schema#"}]


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def check(field, schemas, good, bad, draft):
    """Every form of the contract takes the good values of the field and refuses the bad ones."""
    schema = {**draft, **obj(["it"], it=field), "components": {"schemas": schemas}}
    contract = contract_for(schema)
    assert not grammar_error(contract.wire)
    assert_strict(contract.strict.schema)
    judges = {
        "validation": lambda data: accepts(schema, data),
        "wire": oracle(contract.wire).is_valid,
        "strict": oracle(contract.strict.schema).is_valid,
    }
    for name, judge in judges.items():
        assert [value for value in good if not judge({"it": value})] == [], name
        assert [value for value in bad if judge({"it": value})] == [], name


@pytest.mark.parametrize("draft", DRAFTS)
@pytest.mark.parametrize(
    "field",
    [
        {"nullable": True, **ref("Carrier")},
        {"nullable": True, "allOf": [ref("Carrier")]},
        {"nullable": True, "type": "string", "oneOf": [ref("Carrier")]},
        {"nullable": True, "anyOf": [ref("Carrier"), INTEGER]},
        {"nullable": True, "enum": ["post"]},
        {"nullable": True, "const": "post"},
        {"allOf": [ref("Carrier"), {"nullable": True, "description": "Who brings it."}]},
        {"oneOf": [{**ref("Carrier"), "nullable": True}, {**INTEGER, "nullable": True}]},
    ],
)
def test_nullable_adds_null_and_nothing_else(field, draft):
    schemas = {"Carrier": {**STRING, "enum": ["post", "courier"]}}
    check(field, schemas, [None, "post"], ["owl", {}], draft)
    check(ref("Carrier"), schemas, ["post"], [None], draft)


def test_a_nullable_object_needs_no_type():
    check({"nullable": True, "properties": {"n": INTEGER}}, {}, [None, {"n": 1}], [{"n": "x"}], {})


def pets(cat="Cat", dog="Dog"):
    good = [{"kind": cat, "lives": 9}, {"kind": dog, "bark": "loud"}]
    bad = [{"kind": cat, "lives": "nine"}, {"kind": dog, "bark": 1}, {"kind": "Owl", "lives": 9}, {"lives": 9}]
    return good, bad


def members(tag=STRING):
    return {"Cat": obj(kind=tag, lives=INTEGER), "Dog": obj(kind=tag, bark=STRING)}


def family(**parent):
    return {
        "Pet": {**obj(["kind"], kind=STRING), "discriminator": {"propertyName": "kind"}, **parent},
        "Cat": {"allOf": [ref("Pet"), obj(lives=INTEGER)]},
        "Dog": {"allOf": [ref("Pet")], **obj(bark=STRING)},
    }


def by_kind(**mapping):
    return {"discriminator": {"propertyName": "kind", "mapping": mapping}}


BOTH = [ref("Cat"), ref("Dog")]
MAPPED = by_kind(c=ref("Cat")["$ref"], d="Dog")
CASES = {
    "names": ({"oneOf": BOTH, **by_kind()}, members(), pets()),
    "anyOf": ({"anyOf": BOTH, **MAPPED}, members(), pets("c", "d")),
    "half a mapping": ({"oneOf": BOTH, **by_kind(c="Cat")}, members(), pets("c", "Dog")),
    "one enum for all": ({"oneOf": BOTH, **by_kind()}, members({"enum": ["cat", "dog"]}), pets("cat", "dog")),
    "numbers": ({"oneOf": BOTH, **by_kind(**{"1": "Cat", "2": "Dog"})}, members(INTEGER), pets(1, 2)),
    "own constants": (
        {"oneOf": BOTH, **by_kind()},
        {"Cat": obj(kind={"const": "c"}, lives=INTEGER), "Dog": obj(kind={"const": "d"}, bark=STRING)},
        pets("c", "d"),
    ),
    "union in a union": (
        {"oneOf": [ref("Tame")], **by_kind()},
        {**members(), "Tame": {"oneOf": BOTH, **MAPPED}},
        pets("c", "d"),
    ),
    "parent": (ref("Pet"), family(), pets()),
    "parent with a mapping": ({"allOf": [ref("Pet")]}, family(**MAPPED), pets("c", "d")),
    "parent that lists its children": (ref("Pet"), family(oneOf=BOTH, **MAPPED), pets("c", "d")),
    "Swagger 2": (ref("Pet"), family(discriminator="kind"), pets()),
    "union of children": ({"oneOf": BOTH}, family(), pets()),
    "union with its own mapping": ({"oneOf": BOTH, **MAPPED}, family(), pets("c", "d")),
    "grandchild": (ref("Pet"), {**family(), "Lion": {"allOf": [ref("Cat")]}}, pets("Lion")),
}


@pytest.mark.parametrize("draft", DRAFTS)
@pytest.mark.parametrize(("field", "schemas", "values"), CASES.values(), ids=CASES)
def test_the_tag_selects_the_schema(field, schemas, values, draft):
    good, bad = values
    check(field, schemas, good, [*bad, None], draft)
    check({**field, "nullable": True}, schemas, [*good, None], bad, draft)


def test_a_parent_is_an_alternative_unless_the_mapping_leaves_it_out():
    check(ref("Pet"), family(), [{"kind": "Pet"}], [], {})
    check(ref("Pet"), family(**MAPPED), [], [{"kind": "Pet"}, {"kind": "Cat", "lives": 9}], {})


def test_a_child_has_its_own_tag_and_may_hold_its_parent():
    schemas = family()
    schemas["Cat"]["allOf"].append(obj(friend=ref("Pet")))
    schema = {**ref("Cat"), "components": {"schemas": schemas}}
    assert accepts(schema, {"kind": "Cat", "friend": {"kind": "Dog"}})
    assert not accepts(schema, {"kind": "Dog"})
    assert not accepts(schema, {"kind": "Cat", "friend": {"kind": "Dog", "bark": 1}})


def test_an_error_speaks_of_the_alternative_that_the_tag_selects():
    schema = {"oneOf": BOTH, **MAPPED, "components": {"schemas": members()}}
    assert complaints(schema, '{"kind": "d", "bark": 1}') == ["$.bark: expected string; got 1"]
    assert complaints(schema, '{"kind": "x"}') == ['$.kind: expected "c" or "d"; got "x"']


@pytest.mark.parametrize("discriminator", [None, 7, {}, {"propertyName": "kind", "mapping": ["Cat"]}])
def test_a_malformed_discriminator_or_an_unused_broken_reference_does_no_harm(discriminator):
    schemas = {**family(discriminator=discriminator), "Unused": {"allOf": [ref("Gone"), True]}}
    assert accepts({**ref("Pet"), "components": {"schemas": schemas}}, {"kind": "Cat"})


def test_an_endless_line_of_inheritance_is_refused():
    line = {f"P{n}": {"allOf": [ref(f"P{n - 1}")]} for n in range(1, 3000)}
    with pytest.raises(SchemaError, match="extend one another"):
        contract_for({**ref("P0"), "components": {"schemas": {"P0": family()["Pet"], **line}}})


def test_pydantics_own_discriminators_keep_their_meaning():
    class On(BaseModel):
        state: Literal[True] = True
        level: int

    class Off(BaseModel):
        state: Literal[False]

    switch = Annotated[On | Off, Field(discriminator="state")]
    for spec in (switch, TypeAdapter(switch).json_schema()):
        assert accepts(spec, {"state": True, "level": 1}) and accepts(spec, {"state": False})
        assert not accepts(spec, {"level": 1}) and not accepts(spec, {"state": True})
