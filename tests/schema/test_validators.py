"""A type's validators get what Pydantic would give them, and judge what they are there to judge."""

import json
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    HttpUrl,
    PlainValidator,
    RootModel,
    SkipValidation,
    Tag,
    TypeAdapter,
    WithJsonSchema,
    WrapValidator,
    create_model,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

from nimkit.errors import OutputError
from nimkit.schema import contract_for, strict_schema, wire_schema
from tests.schema.support import accepts, complaints, oracle, read, refusal

LONG = "0.12345678901234567890123"


def german_number(value):
    return value.replace(".", "").replace(",", ".") if isinstance(value, str) else value


def german_date(text):
    return datetime.strptime(text, "%d.%m.%Y").date()


Price = Annotated[Decimal, BeforeValidator(german_number)]
Currency = Annotated[Literal["EUR", "USD"], BeforeValidator(str.upper)]


class Bill(BaseModel):
    net: Decimal
    parts: list["Bill"] = []

    @model_validator(mode="before")
    @classmethod
    def double(cls, data):
        return {**data, "net": data["net"] * 2}


class Wrapped(BaseModel):
    net: Decimal

    @model_validator(mode="wrap")
    @classmethod
    def double(cls, data, handler):
        return handler({**data, "net": data["net"] * 2})


class OwnInit(BaseModel):
    net: Decimal

    def __init__(self, net):
        super().__init__(net=net * 2)


class Doubled(RootModel[Decimal]):
    @model_validator(mode="before")
    @classmethod
    def double(cls, number):
        return number * 2


class RootField(RootModel[int]):
    @field_validator("root", mode="before")
    @classmethod
    def count(cls, text):
        return len(text)


@dataclass
class Item:
    price: Decimal

    @field_validator("price", mode="before")
    @classmethod
    def read(cls, price):
        return german_number(price)


class Arguments(TypedDict):
    price: Price
    currency: Currency


class Address(BaseModel):
    city: str = "unknown"


class Letter(BaseModel):
    to: Annotated[Address, BeforeValidator(lambda value: {"city": value})]
    sender: Address


def by_json_type(value):
    return "text" if isinstance(value, str) else "number"


Amount = Annotated[Annotated[Decimal, Tag("number")] | Annotated[Path, Tag("text")], Discriminator(by_json_type)]


@pytest.mark.parametrize(
    ("spec", "text"),
    [
        (Price, "12.50"),
        (Price, '"1.234,50"'),
        (dict[str, list[Price | None]], '{"a": [12.50, "1,5", null]}'),
        (Annotated[list[Decimal], BeforeValidator(lambda prices: [sum(prices)])], "[1.5, 2.25]"),
        (Annotated[Decimal, WrapValidator(lambda value, handler: handler(round(value, 1)))], "1.26"),
        (Annotated[bool | int, PlainValidator(repr)], "1.0"),
        (Bill, '{"net": 1.5, "parts": [{"net": 2.25}]}'),
        (Wrapped, '{"net": 1.5}'),
        (OwnInit, '{"net": 1.5}'),
        (Doubled, "1.5"),
        (RootField, '"abc"'),
        (Item, '{"price": 12.50}'),
        (Item, '{"price": "1,5"}'),
        (Arguments, '{"price": 12.50, "currency": "eur"}'),
        (Letter, '{"to": "Bonn", "sender": {}}'),
        (Annotated[int, BeforeValidator(len), Field(gt=1), WithJsonSchema({"type": "integer"})], '"abc"'),
        (Amount, "1.5"),
        (list[Decimal] | list[str], "[1.5]"),
        (list[Decimal] | list[Literal["1.5"]], "[1.5]"),
        (dict[str, Any] | dict[str, Decimal], '{"a": 1.5}'),
    ],
)
def test_the_value_is_the_one_that_pydantic_builds(spec, text):
    assert repr(read(spec, text)) == repr(TypeAdapter(spec).validate_json(text))


@pytest.mark.parametrize(
    "exact",
    [Decimal, Annotated[Decimal, AfterValidator(lambda n: n)], Annotated[Decimal, WithJsonSchema({"type": "number"})]],
)
def test_a_decimal_beside_a_validated_field_keeps_every_digit(exact):
    spec = create_model("Both", price=(Price, ...), exact=(exact, ...))
    value = read(spec, f'{{"price": 12.50, "exact": {LONG}}}')
    assert (value.price, str(value.exact)) == (Decimal("12.5"), LONG)


@pytest.mark.parametrize("spec", [list[Decimal] | list[str], list[Amount]])
def test_digits_that_a_number_cannot_carry_into_a_union_are_asked_for_as_a_string(spec):
    assert "write it as a string" in str(refusal(spec, f"[{LONG}]"))


def test_the_strict_form_reaches_the_validators_too():
    strict = contract_for(list[Arguments]).strict
    text = '{"value": [{"price": 12.50, "currency": "eur"}]}'
    assert read(strict, text) == [{"price": Decimal("12.5"), "currency": "EUR"}]


@pytest.mark.parametrize(
    ("spec", "text"),
    [
        (Bill, '{"net": true}'),
        (Bill, '{"net": 1, "prats": []}'),
        (Wrapped, '{"net": 1, "gross": 2}'),
        (Doubled, "true"),
        (Letter, '{"to": "Bonn", "sender": {"ctiy": "Ulm"}}'),
        (Annotated[int, AfterValidator(abs)], '"1"'),
        (tuple[Price, int], '[1, "1"]'),
        (HttpUrl, "1"),
        (SkipValidation[int], "null"),
    ],
)
def test_nothing_else_is_relaxed(spec, text):
    assert refusal(spec, text).kind == "shape"


def test_the_grammar_and_the_prompt_still_show_the_type():
    assert wire_schema(Arguments)["properties"]["currency"] == {"type": "string", "enum": ["EUR", "USD"]}
    assert "x-nimkit" not in contract_for(Arguments).text


def test_a_validator_that_trips_on_what_the_type_never_promised_asks_for_a_repair():
    assert complaints(Arguments, '{"price": 1, "currency": 978}') == ['$.currency: expected "EUR" or "USD"; got 978']
    with pytest.raises(TypeError):
        read(Annotated[int, BeforeValidator(str.upper)], "978")


def test_a_key_that_is_missing_behind_a_validator_is_named():
    spec = Annotated[Item, BeforeValidator(lambda value: value)]
    assert complaints(spec, "{}") == ["$.price: Field required"]


def refuse(value):
    raise ValueError("no")


@pytest.mark.parametrize(
    ("field", "is_advised"),
    [
        (Annotated[date, BeforeValidator(german_date)], True),
        (Annotated[date, BeforeValidator(german_date)] | None, True),
        (Annotated[date, BeforeValidator(lambda text: text[::-1])], True),
        (Annotated[date, WrapValidator(lambda text, handler: german_date(text))], True),
        (Annotated[date, PlainValidator(german_date)], True),
        (Annotated[date, BeforeValidator(german_date, json_schema_input_type=str)], False),
        (Annotated[date, AfterValidator(refuse)], False),
        (Annotated[date, BeforeValidator(str.strip), AfterValidator(refuse)], False),
        (Annotated[date, Field(gt=date(2030, 1, 1)), BeforeValidator(str.strip)], False),
    ],
)
def test_advice_names_the_input_type_only_where_it_would_help(field, is_advised):
    contract = contract_for(list[create_model("Due", due=(field, ...))])
    advice = contract.input_advice(refusal(contract, '[{"due": "2026-03-01"}]'))
    assert ("json_schema_input_type" in (advice or "")) == is_advised


def test_advice_survives_the_strict_form():
    strict = contract_for(Annotated[date, BeforeValidator(german_date)]).strict
    assert "$.value" in strict.input_advice(refusal(strict, '{"value": "2026-03-01"}'))


def in_source(quote, info):
    if quote not in (info.context or quote):
        raise ValueError("not in the source")
    return quote


def test_context_reaches_the_validators_of_every_form_and_of_no_other_call():
    contract = contract_for(list[Annotated[str, AfterValidator(in_source)]])
    view = contract.with_context("a real quote")
    assert accepts(view, ["real"])
    assert not accepts(view, ["invented"])
    assert not accepts(view.strict, {"value": ["invented"]})
    with pytest.raises(OutputError, match="not in the source"):
        view.adopt(["invented"])
    assert accepts(contract, ["invented"])
    assert (view.fingerprint, view.text) == (contract.fingerprint, contract.text)
    assert contract.with_context(None) is contract
    assert contract_for({}).with_context("any") is contract_for({})


@pytest.mark.parametrize("input_type", [{}, {"json_schema_input_type": str}])
def test_a_fallback_need_not_be_input_to_the_validator_that_built_it(input_type):
    spec = create_model("Due", due=(Annotated[date, BeforeValidator(german_date, **input_type)], ...), n=(int, 0))
    fallback = spec(due="01.03.2026")
    assert contract_for(spec).adopt(fallback)[0] is fallback
    assert contract_for(spec).adopt({"due": "01.03.2026"})[0] == fallback
    for wrong in ({"due": "soon"}, fallback.model_copy(update={"n": "many"})):
        with pytest.raises(OutputError):
            contract_for(spec).adopt(wrong)


def test_nor_need_it_be_of_a_type_that_the_validator_can_take():
    fallback = RootField("abc")
    assert contract_for(RootField).adopt(fallback)[0] is fallback


def drop_nulls(schema):
    for name, field in schema["properties"].items():
        schema["properties"][name] = field["anyOf"][0]


def first_branch(schema):
    schema.update(schema.pop("anyOf")[0])


TIDIED = [
    create_model("Skipped", size=(str | SkipJsonSchema[None], ...)),
    create_model("Listed", size=(str | None, Field(json_schema_extra={"enum": ["S", "L"]}))),
    create_model("Replaced", size=(Annotated[str | None, WithJsonSchema({"type": "string"})], ...)),
    create_model("Flattened", size=(str | None, Field(json_schema_extra=first_branch))),
    create_model("Whole", size=(str | None, ...), __config__=ConfigDict(json_schema_extra=drop_nulls)),
    TypedDict("Keys", {"size": str | SkipJsonSchema[None]}),
]


@pytest.mark.parametrize("spec", TIDIED)
def test_none_passes_however_the_schema_was_tidied(spec):
    assert read(list[spec], '[{"size": null}]') == [TypeAdapter(spec).validate_json('{"size": null}')]
    for schema in (wire_schema(spec), strict_schema(spec), json.loads(contract_for(spec).text)):
        passes = oracle(schema).is_valid
        assert [passes({"size": size}) for size in (None, "S", 1)] == [True, True, False]
    assert "x-nimkit" not in json.dumps(contract_for(spec).schema)


@pytest.mark.parametrize(
    ("spec", "data"),
    [
        (Address | SkipJsonSchema[None], None),
        (list[Address | SkipJsonSchema[None]], [None]),
        (dict[str, int | SkipJsonSchema[None]], {"a": None}),
        (RootModel[int | SkipJsonSchema[None]], None),
    ],
)
def test_none_passes_in_any_place(spec, data):
    assert accepts(spec, data)
    assert oracle(wire_schema(spec)).is_valid(data)


@pytest.mark.parametrize("error", [AssertionError, ValueError])
def test_a_validator_that_gives_no_reason_still_makes_a_message(error):
    def refuse(value):
        raise error

    with pytest.raises(OutputError, match=r"\$\[0\]: a validator refuses this value"):
        contract_for(list[Annotated[int, AfterValidator(refuse)]]).validate([1], "[1]")
