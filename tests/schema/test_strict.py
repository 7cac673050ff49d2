"""The OpenAI-strict form."""

from decimal import Decimal
from typing import Any, Literal

import pytest
from pydantic import BaseModel, Field

from nimkit.errors import SchemaError
from nimkit.schema import contract_for, strict_schema
from tests.schema.support import assert_strict, complaints, obj, oracle, read, refusal

INTEGER, STRING = {"type": "integer"}, {"type": "string"}


class Line(BaseModel):
    price: Decimal = Field(description="In euros")
    qty: int = 1
    note: str | None = "none"
    tags: list[str] = Field(default_factory=list)
    parts: list["Line"] = Field(default_factory=list)


@pytest.mark.parametrize("spec", [Line, list[Line], Line | None, Literal["a", 1], tuple[int, str], obj(a=STRING)])
def test_the_form_keeps_the_rules(spec):
    assert_strict(strict_schema(spec))


def test_only_an_optional_field_with_no_default_becomes_nullable():
    passes = oracle(strict_schema(Line)).is_valid
    line = {"price": 1, "qty": 1, "note": None, "tags": None, "parts": None}
    assert passes(line)
    assert not passes({**line, "qty": None})


def test_descriptions_and_defaults_reach_the_model():
    fields = strict_schema(Line)["properties"]
    assert (fields["price"]["description"], fields["qty"]["description"]) == ("In euros", "(default: 1)")


def test_only_the_added_nulls_are_removed_and_digits_survive():
    strict = contract_for(Line).strict
    part = '{"price": 0.10000000000000000001, "qty": 2, "note": null, "tags": null, "parts": null}'
    line = read(strict, f'{{"price": 1, "qty": 1, "note": "", "tags": null, "parts": [{part}]}}')
    assert line.parts == [Line(price="0.10000000000000000001", qty=2, note=None)]
    assert refusal(strict, '{"price": 1, "qty": null, "tags": null}').problems[0].path == "$.qty"


def test_a_null_is_judged_by_the_branch_that_holds_it():
    keeps = obj(["tag", "x"], tag={"const": "keeps"}, x={"type": ["integer", "null"]})
    drops = obj(["tag"], tag={"const": "drops"}, x=INTEGER)
    strict = contract_for({"type": "array", "items": {"oneOf": [keeps, drops]}}).strict
    text = '{"value": [{"tag": "keeps", "x": null}, {"tag": "drops", "x": null}]}'
    assert read(strict, text) == [{"tag": "keeps", "x": None}, {"tag": "drops"}]


def test_a_root_that_is_no_object_is_wrapped():
    strict = contract_for(list[int]).strict
    assert read(strict, '{"value": [1, 2.0]}') == [1, 2]
    assert strict.dump([1]) == {"value": [1]}
    assert [strict.unwrap(partial) for partial in ({}, {"value": [1]}, None)] == [None, [1], None]
    assert complaints(strict, '{"value": [""]}') == ['$.value[0]: expected integer; got ""']
    assert refusal(strict, "[1]").kind == "shape"
    assert strict.is_echo(strict.wire)


def test_what_the_form_leaves_out_is_still_checked():
    assert "repeats" in str(refusal(contract_for(set[int]).strict, '{"value": [1, 1]}'))


@pytest.mark.parametrize(
    ("spec", "cause", "path"),
    [
        (obj(a={"type": "object"}), "free object", "#/properties/a"),
        (obj(a={"type": "object", "additionalProperties": STRING}), "map", "#/properties/a"),
        (obj(a={"type": "object", "patternProperties": {"^x": STRING}}), "map", "#/properties/a"),
        (list[Any], "any type", "#/items"),
        (dict[str, int], "map", "#"),
    ],
)
def test_no_strict_form_is_an_error_with_the_path_each_time(spec, cause, path):
    for _ in range(2):
        with pytest.raises(SchemaError, match=cause) as caught:
            strict_schema(spec)
        assert caught.value.path == path


def nested(levels):
    return obj(a=nested(levels - 1)) if levels else STRING


@pytest.mark.parametrize(
    ("make", "most", "named"),
    [
        (nested, 10, "levels"),
        (lambda n: obj(a={"enum": list(range(n))}), 1_000, "enum values"),
        (lambda n: obj([f"k{i}" for i in range(n)], **{f"k{i}": INTEGER for i in range(n)}), 5_000, "properties"),
        (lambda n: obj(**{"k" * n: STRING}), 120_000, "characters of names"),
        (lambda n: obj(a={"enum": [f"{i:050}" for i in range(n)]}), 300, "characters in an enum"),
    ],
)
def test_a_limit_of_openai_is_named_as_such(make, most, named):
    assert strict_schema(make(most))
    with pytest.raises(SchemaError, match=f"OpenAI's strict limit of [0-9,]+ {named}"):
        strict_schema(make(most + 1))
