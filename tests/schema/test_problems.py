"""What a model is told about a reply that fails, and what counts as no answer."""

import json
from typing import Literal

import pytest
from pydantic import BaseModel

from nimkit.schema import contract_for
from tests.schema.support import complaints, obj

INTEGER, STRING = {"type": "integer"}, {"type": "string"}


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int


class Dog(BaseModel):
    kind: Literal["dog"]
    lives: int
    breed: str


class Profile(BaseModel):
    title: str = ""
    age: int = 0


@pytest.mark.parametrize(
    ("spec", "data", "said"),
    [
        (
            obj(items={"items": obj(qty={"minimum": 1})}),
            {"items": [{}, {}, {"qty": 0}]},
            ["$.items[2].qty: must be at least 1; got 0"],
        ),
        (obj(["unit price"]), {}, ['$["unit price"]: is missing; add this key']),
        (Profile, {"Agee": 3}, ['$.Agee: unknown key; did you mean "age"?']),
        (Profile, {"colour": 3}, ["$.colour: unknown key; remove it"]),
        (Cat | Dog, {"kind": "dog", "lives": 1}, ["$.breed: is missing; add this key"]),
        (Cat | Dog, {"kind": "cow", "lives": 1}, ['$.kind: expected "cat" or "dog"; got "cow"']),
        (Cat | None, {"kind": "cat", "lives": "9"}, ['$.lives: expected integer; got "9"']),
        (int | None, "x", ['expected integer or null; got "x"']),
        ({"format": "date"}, "soon", ['must be a valid date (YYYY-MM-DD); got "soon"']),
        ({"oneOf": [INTEGER, {"minimum": 0}]}, 1, ["fits 2 alternatives of oneOf, and must fit exactly one"]),
        ({"if": INTEGER, "then": {"maximum": 1}}, 2, ["must be at most 1; got 2"]),
        ({"contains": INTEGER}, [""], ['at least 1 of the items must match {"type":"integer"}']),
        (
            {"allOf": [obj(name=STRING)], "unevaluatedProperties": False},
            {"nmae": ""},
            ['$.nmae: unknown key; did you mean "name"?'],
        ),
    ],
)
def test_a_problem_has_the_exact_path_and_says_what_to_change(spec, data, said):
    assert complaints(spec, json.dumps(data)) == said


def test_problems_are_few_and_short_however_large_the_reply():
    said = complaints({"items": {"enum": list(range(5_000))}}, json.dumps(["x" * 10_000] * 100))
    assert len(said) == 10
    assert max(map(len, said)) < 350


@pytest.mark.parametrize("spec", [Profile, list[Cat], Cat | Dog, obj(a=STRING), {"type": "object"}])
def test_the_schema_is_an_echo_in_each_of_its_forms(spec):
    contract = contract_for(spec)
    assert contract.is_echo(contract.schema)
    assert contract.is_echo(json.loads(contract.text))


def test_a_close_copy_is_an_echo():
    contract = contract_for(obj(name={**STRING, "description": "Who"}, age=INTEGER))
    assert contract.is_echo({"type": "object", "properties": {"name": {"type": "string", "value": "Ada"}}})
    assert contract.is_echo({"properties": {"name": STRING, "age": INTEGER}, "required": ["name"]})


@pytest.mark.parametrize(
    ("spec", "data"),
    [
        (Profile, {"title": "Profile"}),
        (Profile, {}),
        (obj(type=STRING), {"type": "object"}),
        (obj(type=STRING, properties={"type": "object"}), {"type": "object", "properties": {"type": STRING}}),
        ({"type": "object"}, {"type": "object", "colour": "red"}),
        (list[int], [1]),
    ],
)
def test_an_answer_that_resembles_a_schema_is_no_echo(spec, data):
    assert not contract_for(spec).is_echo(data)


@pytest.mark.parametrize(
    ("data", "breaks"),
    [
        ({"n": "1"}, True),
        ({}, True),
        ({"n": 1, "size": "xl"}, True),
        ({"n": 99}, False),
        ({"n": 1.0, "other": 1}, False),
        ({"n": 1, "code": "b"}, False),
    ],
)
def test_only_what_every_engine_enforces_breaks_the_grammar(data, breaks):
    fields = obj(["n"], n={**INTEGER, "maximum": 5}, size={"enum": ["s"]}, code={"pattern": "^a$"})
    assert contract_for({**fields, "additionalProperties": False}).breaks_grammar(data) is breaks
