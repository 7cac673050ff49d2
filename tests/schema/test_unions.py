"""A union returns the member that was meant, and collections lose nothing."""

import json
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any, Literal, Union
from uuid import UUID

import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    FutureDate,
    PastDate,
    RootModel,
    StringConstraints,
    Tag,
    TypeAdapter,
    create_model,
    model_validator,
)
from typing_extensions import TypeAliasType, TypedDict

from nimkit.errors import SchemaError
from nimkit.schema import contract_for
from tests.schema.support import accepts, complaints, read, refusal


def positive(number):
    assert number > 0, "must be positive"
    return number


Positive = Annotated[int, AfterValidator(positive)]
Approve = create_model("Approve", reason=(str, Field(description="Why it is fine")))
Reject = create_model("Reject", reason=(str, ...), __doc__="A refusal.")
NotFound = create_model("NotFound", why=(str, "unknown"))


@dataclass
class Escalate:
    reason: str


class Note(TypedDict):
    reason: str


class Thread(BaseModel):
    replies: list["Thread"]


class Chain(BaseModel):
    replies: list["Chain"]


@pytest.mark.parametrize(
    "spec",
    [
        Approve | Reject,
        Approve | NotFound | Reject | None,
        Approve | Escalate,
        Union[Note, Approve],  # noqa: UP007
        list[Approve] | list[Reject],
        create_model("Case", steps=(dict[str, list[Approve | Reject]], ...)),
        create_model("Yes", by=(Approve, ...)) | create_model("No", by=(Reject, ...)),
        create_model("Yes", a=(int | str, ...), b=(int, 1)) | create_model("No", b=(int, 2), a=(str | int, ...)),
        create_model("Plain", n=(int, ...)) | create_model("Checked", n=(Positive, ...)),
        RootModel[Approve | Reject],
        Annotated[Approve | Reject, AfterValidator(lambda decision: decision)],
        Thread | Chain,
    ],
)
def test_a_member_that_could_never_be_returned_is_a_schema_error(spec):
    with pytest.raises(SchemaError, match=r"same schema.*Literal tag"):
        contract_for(spec)


Gain = create_model("Gain", n=(Positive, ...))
Loss = create_model("Loss", n=(int, ...))
Past = create_model("Past", on=(PastDate, ...))
Future = create_model("Future", on=(FutureDate, ...))
BY_WORD = Discriminator(lambda data: data["reason"])


@pytest.mark.parametrize(
    ("spec", "text", "name"),
    [
        (Gain | Loss, '{"n": -1}', "Loss"),
        (create_model("Up", by=(Gain, ...)) | create_model("Down", by=(Loss, ...)), '{"by": {"n": -1}}', "Down"),
        (Past | Future, '{"on": "2999-01-01"}', "Future"),
        (Annotated[Annotated[Approve, Tag("y")] | Annotated[Reject, Tag("n")], BY_WORD], '{"reason": "n"}', "Reject"),
        (list[Approve] | Sequence[Approve], "[]", "list"),
    ],
)
def test_members_that_something_tells_apart_are_no_twins(spec, text, name):
    assert type(read(spec, text)).__name__ == name


def test_a_tag_that_alone_tells_members_apart_is_required_despite_its_default():
    yes = create_model("Yes", kind=(Literal["yes"], "yes"), reason=(str, ...))
    no = create_model("No", kind=(Literal["no"], "no"), reason=(str, ...))
    assert complaints(yes | no, '{"reason": "forged"}') == ["$.kind: is missing; add this key"]
    assert type(read(yes | no, '{"kind": "no", "reason": "forged"}')) is no
    assert accepts(yes | NotFound, {"reason": "fine"})


def test_such_a_tag_may_come_under_any_of_its_aliases():
    config = ConfigDict(alias_generator=str.upper, validate_by_name=True)
    yes, no = (create_model(word, kind=(Literal[word], word), __config__=config) for word in ("yes", "no"))
    assert [accepts(yes | no, data) for data in ({"kind": "no"}, {"KIND": "no"}, {})] == [True, True, False]


class Stamped(BaseModel):
    stamp: str = ""

    @model_validator(mode="before")
    @classmethod
    def add_keys(cls, data):
        return {**data, "seen": True}


@dataclass
class Empty:
    why: str = ""


class Loose(TypedDict, total=False):
    why: str


@pytest.mark.parametrize("other", [NotFound, Stamped, Empty, Loose])
@pytest.mark.parametrize(
    "meant",
    [Gain, dict[str, Positive], create_model("Coded", n=(Annotated[Literal["A"], BeforeValidator(str)], ...))],
)
def test_a_value_that_its_member_refuses_is_not_taken_by_one_that_lacks_its_keys(meant, other):
    assert not accepts(Union[meant, other], {"n": -1})  # noqa: UP007
    assert not accepts(list[meant] | list[other], [{"n": -1}])


def filters(style, visits):
    """A recursive union whose leaves count how often they are validated. The tag comes last, the worst place."""
    leaf = create_model("Leaf", field=(Annotated[Positive, BeforeValidator(lambda n: visits.append(n) or n)], ...))
    members = []
    for op in ("and", "or", "not"):
        fields = {"args": ("list[Filter]", ...), "op": (Literal[op], ... if style == "required" else op)}
        if style == "own keys":
            fields[f"{op}_note"] = (str, "")
        members.append(create_model(op.title(), **fields))
    if style == "open":  # a member that could take any of the others' values
        members.append(create_model("Other", other=(int, ...), __config__=ConfigDict(extra="allow")))
    union = Union[(*members, leaf)]
    for member in members:
        member.model_rebuild(_types_namespace={"Filter": union}, raise_errors=False)
    return union


@pytest.mark.parametrize("style", ["required", "default", "own keys", "open"])
@pytest.mark.parametrize(("field", "is_good"), [(1, True), (-1, False)])
def test_each_part_of_a_recursive_union_is_validated_once(style, field, is_good):
    visits = []
    tree = {"field": field}
    for _ in range(8):
        tree = {"args": [tree], "op": "not"}
    assert accepts(filters(style, visits), tree) == is_good
    assert visits == [field]


def test_a_recursive_union_builds_what_pydantic_builds_and_names_the_place_of_a_fault():
    spec = filters("own keys", [])
    text = '{"op": "or", "args": [{"not_note": "no tag", "args": [{"field": 1}]}, {"op": "and", "args": []}]}'
    assert repr(read(spec, text)) == repr(TypeAdapter(spec).validate_json(text))
    assert refusal(spec, text.replace("1", "-1")).problems[0].path == "$.args[0].args[0].field"


class Party(BaseModel):
    guests: Iterable[Gain]


@pytest.mark.parametrize("spec", [Iterable[Gain], Generator[Gain, None, None], NotFound | Iterable[Gain]])
def test_an_iterable_is_a_validated_list(spec):
    assert read(spec, '[{"n": 1}]') == [Gain(n=1)]
    assert complaints(spec, '[{"n": 1}, {"n": 0}]')[0].startswith("$[1].n: must be positive")


def test_so_is_one_inside_a_model_and_one_given_as_a_fallback():
    party = read(list[Party], '[{"guests": [{"n": 1}]}]')[0]
    assert party.guests == [Gain(n=1)]
    assert party.model_dump_json(warnings=False) == '{"guests":[{"n":1}]}'
    assert contract_for(Party).adopt(Party(guests=[Gain(n=1)]))[0].guests == [Gain(n=1)]
    assert contract_for(Iterable[int]).adopt(iter([1, 2])) == ([1, 2], "[1,2]")


def test_an_iterable_that_would_stay_lazy_is_refused():
    class OwnInit(Party):
        def __init__(self, **data):
            super().__init__(**data)

    with pytest.raises(SchemaError, match="use a list"):
        contract_for(OwnInit)


ID = "a" * 8 + "-aaaa" * 3 + "-" + "a" * 12


@pytest.mark.parametrize(
    ("spec", "one", "other"),
    [
        (dict[int, int], "1", "01"),
        (dict[float, int], "1.5", "1.50"),
        (dict[Decimal, int], "1.5", "1.50"),
        (dict[bool, int], "true", "yes"),
        (dict[UUID, int], ID, ID.upper()),
        (Mapping[Annotated[str, StringConstraints(to_lower=True)], int], "a", "A"),
        (OrderedDict[Annotated[str, AfterValidator(str.strip)], int], "a", "a "),
        (Counter[Annotated[str, BeforeValidator(str.lower)]], "a", "A"),
        (defaultdict[int, int], "1", "01"),
        (Annotated[dict[int, int], BeforeValidator(dict)], "1", "01"),
    ],
)
def test_map_keys_that_become_equal_are_ambiguous(spec, one, other):
    holder = create_model("Holder", counts=(spec, ...))
    error = refusal(list[holder], json.dumps([{"counts": {one: 1, other: 2}}]))
    assert (error.kind, error.problems[0].path) == ("ambiguous", "$[0].counts")
    text = json.dumps({"counts": {one: 1}})
    assert repr(read(holder, text)) == repr(holder.model_validate_json(text))


def test_a_models_config_reaches_its_keys_and_its_type_aliases():
    name = TypeAliasType("Name", str)
    config = ConfigDict(str_to_lower=True)
    inner = create_model("Inner", a=(name, ...), b=(name, ...), counts=(dict[str, Any], {}), __config__=config)
    assert read(list[inner], '[{"a": "A", "b": "B"}]')[0].b == "b"
    assert refusal(list[inner], '[{"a": "", "b": "", "counts": {"k": 1, "K": 2}}]').kind == "ambiguous"
