"""`extract` under each kind of contract."""

import json
import math
from dataclasses import dataclass, field
from datetime import date, time
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any, Generic, Literal, TypeVar

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import (
    AliasChoices,
    AliasPath,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    RootModel,
    SecretStr,
    create_model,
)
from pydantic.alias_generators import to_camel

import nimkit
from nimkit import Dropped, Inferred
from nimkit_mock import PROFILES
from tests.clients import Fake, completion
from tests.extraction.test_extract import TEXT, Line, extract, texts, unstated

T = TypeVar("T")


class Page(BaseModel, Generic[T]):
    rows: list[T]


@dataclass
class Seller:
    name: str
    city: str | None
    brands: set[str] = field(default_factory=set)


class Size(Enum):
    SMALL = "small"
    PAIR = ("x", "y")


class Person(BaseModel):
    name: str
    born: int | None = None


class Company(BaseModel):
    name: str
    vat: str | None = None


class Club(BaseModel):
    name: str
    members: int = 1


class Event(BaseModel):
    day: date
    place: str | None


@pytest.mark.parametrize(
    ("contract", "reply", "value"),
    [
        (Seller, {"name": "Acme Ltd", "brands": ["Nut", "Nail"]}, Seller("Acme Ltd", None, {"Nut"})),
        (Page[Line], {"rows": [{"item": "Nut", "quantity": 9}]}, Page[Line](rows=[Line(item="Nut")])),
        (Page[Line], {}, Page[Line](rows=[])),
        (RootModel[list[str]], ["Nail", "Nut"], RootModel[list[str]](["Nut"])),
        (dict[int, Decimal], {"1": "0.35", "2": "0.36"}, {1: Decimal("0.35")}),
        (tuple[int, ...], [2, 9], (2,)),
        (set[int], [2, 2], {2}),
        (SecretStr, "A-17", SecretStr("A-17")),
        (Annotated[list[str], Inferred], ["metal"], ["metal"]),
        (list[Annotated[Size, Inferred]], ["small"], [Size.SMALL]),
        (Annotated[Person, Inferred] | None, {"name": "Eve"}, Person(name="Eve")),
        (Annotated[str, Inferred, BeforeValidator(str.strip)], " gist", "gist"),
        (Annotated[str, BeforeValidator(str.strip), Inferred()], " gist", "gist"),
        ({"enum": [["x", "y"], {"a": "b"}]}, ["x", "y"], ["x", "y"]),
        (list[Person] | list[Event], [{"day": "2025-03-04"}], [Event(day=date(2025, 3, 4), place=None)]),
    ],
)
def test_kinds_of_contract(contract, reply, value):
    assert extract(contract, reply).value == value


def test_a_member_is_told_by_what_it_holds_further_in():
    value = extract(Page[Person] | Page[Event], {"rows": [{"day": "2025-03-04"}]}).value
    assert value.rows == [Event(day=date(2025, 3, 4), place=None)]


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ({"vat": None}, Company(name="Acme Ltd")),
        ({"vat": ""}, Company(name="Acme Ltd")),
        ({"members": 1}, Club(name="Acme Ltd")),
        ({"members": None}, Club(name="Acme Ltd")),
    ],
)
def test_a_field_that_is_left_out_still_tells_the_member(reply, value):
    assert extract(Person | Company | Club, {"name": "Acme Ltd", **reply}).value == value


def required_names(contract):
    server = Fake(completion("null"))
    server.client().extract(contract, TEXT)
    schema = server.requests[0]["response_format"]["json_schema"]["schema"]
    return {name: node.get("required", []) for name, node in schema["$defs"].items()}


def test_only_what_tells_members_apart_is_a_tag():
    class Price(BaseModel):
        currency: Literal["EUR"] = "EUR"

    class Cat(BaseModel):
        kind: Literal["cat", "kitten"]
        mood: Literal["calm", "aloof"]

    class Dog(BaseModel):
        kind: Literal["dog", "puppy"]
        mood: Literal["calm", "eager"]

    class Fish(BaseModel):
        kind: Literal["cod", "eel"]

    assert required_names(Price | None) == {"Price": []}
    pets = Annotated[Cat | Dog, Field(discriminator="kind")] | Fish | None
    assert required_names(pets) == {"Cat": ["kind"], "Dog": ["kind"], "Fish": ["kind"]}


def test_many_fields_with_two_names_each():
    config = ConfigDict(alias_generator=to_camel, populate_by_name=True)
    fields = {f"field_{letter}{other}": (str | None, ...) for letter in "abcdef" for other in "abcdef"}
    wide = create_model("Wide", __config__=config, **fields)
    outer = create_model("Outer", first=wide, second=wide)
    value = extract(outer, {"first": {"fieldAa": "Nut", "field_ab": "Bolt", "fieldAc": "Nail"}}).value
    assert value.first.model_dump(exclude_none=True) == {"field_aa": "Nut", "field_ab": "Bolt"}
    assert value.second.model_dump(exclude_none=True) == {}


def test_aliases_of_a_tag_and_by_path():
    class Card(BaseModel):
        way: Literal["card"] = Field(validation_alias=AliasChoices("type", "way"))
        holder: str = Field(validation_alias=AliasPath("names", 0))

    class Cash(BaseModel):
        way: Literal["cash"] = Field(validation_alias=AliasChoices("type", "way"))

    assert extract(Card | Cash, {"type": "card", "holder": "Acme Ltd"}).value.holder == "Acme Ltd"


def test_a_list_that_may_not_be_empty_is_absent_when_nothing_is_left():
    class Order(BaseModel):
        parts: Annotated[list[str], Field(min_length=1)] | None = None

    assert extract(Order, {"parts": ["Nail"]}).value == extract(Order, {"parts": []}).value == Order()
    assert unstated(Annotated[list[str], Field(min_length=1)], []) == ["$"]


@pytest.mark.parametrize("written", [0, 0.0, "0", "0.00"])
def test_a_copy_of_the_default_may_be_spelt_in_another_way(written):
    class Price(BaseModel):
        discount: Decimal = Decimal("0.00")

    assert extract(Price, {"discount": written}).value.model_fields_set == set()


def test_a_raw_schema_with_references_and_conditions():
    schema = {
        "$defs": {"named": {"properties": {"seller": {"type": "string"}}, "required": ["seller"]}},
        "type": "object",
        "allOf": [{"$ref": "#/$defs/named"}],
        "properties": {"is_dated": {"type": "boolean"}, "code": {"type": "string"}, "name": {"type": "string"}},
        "oneOf": [{"required": ["code"]}, {"required": ["name"]}],
        "if": {"properties": {"is_dated": {"const": True}}},
        "then": {"properties": {"day": {"type": "string", "format": "date"}, "gist": {"x-inferred": True}}},
    }
    reply = {"seller": "Acme Ltd", "is_dated": True, "day": "2025-03-04", "gist": "Parts", "name": "Nut"}
    assert extract(schema, {**reply, "code": "Z-9"}).value == reply
    assert unstated(schema, {"seller": "Acme Ltd"}) == ["$.code"]


@pytest.mark.parametrize(
    "condition",
    [{"dependentRequired": {"item": ["code"]}}, {"if": {"required": ["item"]}, "then": {"required": ["code"]}}],
)
def test_a_field_that_a_condition_requires_is_not_asked_for_again(condition):
    schema = {"type": "object", "properties": {"item": {"type": "string"}, "code": {"type": "string"}}, **condition}
    assert unstated(schema, {"item": "Nut"}) == ["$.code"]
    assert extract(schema, {"item": "Nail"}).value == {}


def test_each_branch_of_a_condition_may_give_a_field_its_own_type():
    branches = {
        "then": {"properties": {"code": {"type": "string"}}},
        "else": {"properties": {"code": {"type": "integer"}}},
    }
    assert extract({"type": "object", "if": {"required": ["item"]}, **branches}, {"code": 2}).value == {"code": 2}


def test_an_openapi_discriminator_picks_the_member():
    def pet(**fields):
        return {"allOf": [{"$ref": "#/components/schemas/Pet"}, {"properties": fields}]}

    base = {"type": "object", "properties": {"type": {"type": "string"}, "name": {"type": "string", "nullable": True}}}
    schemas = {"Pet": base, "Dog": pet(born={"type": "string"}), "Cat": pet(born={"type": "string", "format": "date"})}
    members = [{"$ref": f"#/components/schemas/{name}"} for name in ("Dog", "Cat")]
    schema = {"oneOf": members, "discriminator": {"propertyName": "type"}, "components": {"schemas": schemas}}
    reply = {"type": "Cat", "name": "Tom", "born": "2025-03-04"}
    assert extract(schema, reply).value == {**reply, "name": None}


def test_a_copy_of_a_default_list_or_object_is_left_out():
    class Order(BaseModel):
        tags: list[str] = ["general"]
        line: Line = Line(item="none")

    result = extract(Order, {"tags": ["general"], "line": {"item": "none"}})
    assert (result.value.model_fields_set, result.dropped) == (set(), ())


def test_text_is_not_read_as_a_time_in_a_field_that_takes_both():
    assert extract(list[time | str], ["12", "09"], "Room 12, at 9 am").value == ["12"]


def test_a_list_in_another_order_than_the_text_keeps_its_values_together():
    result = extract(list[Line], [{"item": "Nut", "quantity": 2}, {"item": "Bolt", "quantity": 2}])
    assert [TEXT.count("\n", 0, span.start) for span in result.evidence.values()] == [2, 2, 1, 1]


def test_a_value_that_items_share_is_not_moved_to_a_far_place():
    text = "Bolt and Nut, 2 each. " + "Nothing else. " * 50 + "Page 2"
    result = extract(list[Line], [{"item": "Bolt", "quantity": 2}, {"item": "Nut", "quantity": 2}], text)
    assert result.evidence["$[0].quantity"] == result.evidence["$[1].quantity"]


def test_many_unions_at_one_place():
    unions = [
        {"anyOf": [{"properties": {f"k{n}": {"type": kind}}} for kind in ("string", "integer")]} for n in range(6)
    ]
    assert extract({"type": "object", "allOf": unions}, {"k1": "Nut", "k2": 2, "k3": 9}).value == {"k1": "Nut", "k2": 2}


@pytest.mark.parametrize("depth", [60, 120, 190, 400, 900])
def test_a_deep_reply_gives_a_value_or_an_error(depth):
    server = Fake(completion('{"a":[' * (depth // 2) + '"Nut"' + "]}" * (depth // 2)))
    try:
        assert list(texts(server.client().extract(dict[str, Any], TEXT)).values()) == ["Nut"]
    except nimkit.OutputError as error:
        assert depth > 60 and "deep" in str(error)


def test_equal_items_that_only_hold_lists_get_different_places():
    text = ("tea, cake. " + "Nothing else. " * 200) * 3
    assert extract(list[list[str]], [["tea", "cake"]] * 3, text).value == [["tea", "cake"]] * 3
    result = extract(list[Page[str]], [{"rows": ["tea"]}] * 4, text)
    assert (len(set(result.evidence.values())), result.dropped) == (3, (Dropped("$[3].rows[0]", "tea"),))


@pytest.mark.parametrize("profile", PROFILES)
def test_examples_and_a_list_of_a_union_on_each_server(nim_mock, profile):
    nim_mock.configure(profile=profile)
    nim_mock.script({"rows": [{"name": "Acme Ltd", "vat": "GB1"}, {"day": "2025-03-04"}]})
    contract = Page[Company | Event]
    with nimkit.Client(nim_mock.url) as client:
        result = client.extract(contract, TEXT, examples=[("Globex", {"rows": [{"name": "Globex"}]})], confidence=True)
    assert result.value.rows == [Company(name="Acme Ltd"), Event(day=date(2025, 3, 4), place=None)]
    assert list(result.confidence) in ([], list(result.evidence))


@pytest.mark.parametrize("halves", [("\ufffd", "\ufffd"), ("", "釘")])
def test_confidence_survives_a_character_that_is_cut_between_tokens(halves):
    tokens = [('{"item":', 0.1), ('"', 1), (halves[0], 0.5), (halves[1], 0.8), ('","quantity":', 1), ("2", 0.9)]
    entries = [{"token": token, "logprob": math.log(chance)} for token, chance in [*tokens, ("}", 0.1)]]
    message = {"content": '{"item":"釘","quantity":2}'}
    choice = {"message": message, "finish_reason": "stop", "logprobs": {"content": entries}}
    result = Fake(httpx.Response(200, json={"choices": [choice]})).client().extract(Line, "釘 2", confidence=True)
    assert result.confidence == pytest.approx({"$.item": 0.4, "$.quantity": 0.9})


class Branch(BaseModel):
    name: str
    count: int = 7
    note: str | None = "none given"
    day: date | None = None
    is_open: bool | None = None
    words: list[str] = []
    pair: tuple[str, int | None] | None = None
    sizes: dict[str, float] = {}
    owner: Person | Company | None = None
    branches: "list[Branch]" = []


def objects(**fields):
    return st.fixed_dictionaries({}, optional={name: values | st.none() for name, values in fields.items()})


WORDS = st.sampled_from(["Bolt", "nut", "Acme Ltd", "A-17", "Nail", "Acm", "", "none given"])
COUNTS = st.sampled_from([2, 2, 7, 9, 250])
BRANCHES = st.recursive(
    st.fixed_dictionaries({"name": WORDS}),
    lambda inner: st.builds(
        lambda name, rest: name | rest,
        st.fixed_dictionaries({"name": WORDS}) | st.just({"name": "Nut"}),
        objects(
            count=COUNTS,
            note=WORDS,
            day=st.sampled_from(["2025-03-04", "2025-03-05"]),
            is_open=st.booleans(),
            words=st.lists(WORDS, max_size=3),
            pair=st.tuples(WORDS, COUNTS),
            sizes=st.dictionaries(st.sampled_from("ab"), st.sampled_from([0.35, 0.36, 1250])),
            owner=objects(name=WORDS, vat=WORDS) | objects(name=WORDS, born=COUNTS),
            branches=st.lists(inner, max_size=3),
        ),
    ),
    max_leaves=6,
)
ANY_JSON = st.recursive(WORDS | COUNTS | st.none(), lambda inner: st.lists(inner) | objects(name=inner), max_leaves=4)


def looked_for(value, path="$"):
    """Each string, number and date that is not the default of its field."""
    if isinstance(value, BaseModel):
        for name, declared in type(value).model_fields.items():
            if getattr(value, name) != declared.default:
                yield from looked_for(getattr(value, name), f"{path}.{name}")
    elif isinstance(value, dict):
        for key, held in value.items():
            yield from looked_for(held, f"{path}.{key}")
    elif isinstance(value, list | tuple):
        for index, held in enumerate(value):
            yield from looked_for(held, f"{path}[{index}]")
    elif value is not None and not isinstance(value, bool):
        yield path, value


@given(st.one_of(BRANCHES, BRANCHES.map(lambda branch: {"name": "Bolt", "branches": [branch]}), ANY_JSON))
def test_whatever_the_reply_each_value_has_evidence_or_the_call_fails(reply):
    try:
        result = extract(Branch, reply)
    except nimkit.OutputError:
        return
    assert Branch.model_validate(json.loads(result.json)) == result.value
    values = dict(looked_for(result.value))
    assert values.keys() == result.evidence.keys()
    assert all(nimkit.locate(value, result.evidence[path].text) for path, value in values.items())
