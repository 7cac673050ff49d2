"""The JSON of the value that a type built."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    RootModel,
    SecretStr,
    computed_field,
    create_model,
)
from typing_extensions import TypedDict

from nimkit.errors import SchemaError
from nimkit.schema import contract_for


def mask(number):
    return "****" + number[-4:]


Card = Annotated[str, AfterValidator(mask)]


class Line(BaseModel):
    unit_price: Decimal = Field(alias="unitPrice")
    code: str = Field("none", validation_alias=AliasChoices("sku", "article"), serialization_alias="CODE")

    @computed_field
    def doubled(self) -> Decimal:
        return self.unit_price * 2


@dataclass
class Payment:
    card: Card


class Arguments(TypedDict):
    card: Annotated[Card, Field(validation_alias="pan")]


def built(spec, text, **options):
    contract = contract_for(spec)
    return contract.built_json(contract.validate(json.loads(text), text), contract.answer_json(text), **options)


@pytest.mark.parametrize(
    ("spec", "text"),
    [
        ({"type": "array"}, "[0.10000000000000000000001,1.0]"),
        (Line, '{"unitPrice":0.10000000000000000000001,"sku":"é"}'),
        (list[Line | None], '[{"unitPrice":"1.50","article":"a"},null,{"unitPrice":2,"sku":"b"}]'),
        (tuple[float, float, str], '[5,2.50,"5"]'),
        (Iterable[int], "[2,1]"),
        (dict[int, set[str]], '{"1":["a","b","c","d"]}'),
    ],
)
def test_what_no_validator_changed_is_spelt_as_in_the_reply(spec, text):
    assert built(spec, text) == text


@pytest.mark.parametrize(
    ("spec", "text", "expected"),
    [
        (RootModel[list[Payment]], '[{"card": "42424242"}]', '[{"card":"****4242"}]'),
        (Arguments, '{"pan": "42424242"}', '{"pan":"****4242"}'),
        (Annotated[str, PlainSerializer(mask)], '"42424242"', '"****4242"'),
        (Annotated[Decimal, AfterValidator(lambda n: round(n, 1))], "1.26", "1.3"),
        (Annotated[str, BeforeValidator(str)], "5", '"5"'),
        (Annotated[list[int], AfterValidator(sorted)], "[2, 1.0]", "[1,2]"),
        (Annotated[Line, AfterValidator(lambda line: Payment(line.code))], '{"unitPrice": 1}', '{"card":"none"}'),
        (Annotated[Line, AfterValidator(lambda line: line)], '{"unitPrice": 1}', '{"unitPrice":1,"sku":"none"}'),
        (Line, '{"unitPrice": 1}', '{"unitPrice":1,"sku":"none"}'),
        (create_model("Hidden", a=(int, ...), pin=(int, Field(exclude=True))), '{"a": 1, "pin": 2}', '{"a":1}'),
        (create_model("Odd", a=(int, ...), b=(int, object())), '{"a": 1}', '{"a":1}'),
        (contract_for(list[Payment]).strict, '{"value": [{"card": "42424242"}]}', '[{"card":"****4242"}]'),
    ],
)
def test_what_the_type_changed_or_hides_is_changed_or_hidden(spec, text, expected):
    assert built(spec, text) == expected


def test_a_secret_is_shown_only_on_request():
    spec = create_model("Login", password=(SecretStr, ...))
    assert built(spec, '{"password": "hunter2"}') == '{"password":"**********"}'
    assert built(spec, '{"password": "hunter2"}', reveal_secrets=True) == '{"password":"hunter2"}'


def test_a_value_with_no_json_is_an_error_and_never_the_raw_reply():
    with pytest.raises(SchemaError, match="give it a serializer"):
        built(Annotated[object, PlainValidator(lambda value: object())], '"42424242"')
