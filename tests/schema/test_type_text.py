"""The short type in a prompt loses no description and no rule."""

import json
from datetime import date
from typing import Literal

from pydantic import BaseModel, Field

from nimkit.schema import contract_for
from nimkit.schema.nodes import walk
from tests.clients import PROMPT, Fake, Order, said
from tests.support import rows


class Line(BaseModel):
    """One line."""

    sku: str = Field(pattern="^[A-Z]+$", description="As printed")
    quantity: int = Field(1, ge=1)


class Invoice(BaseModel):
    state: Literal["open", "paid"]
    due: date | None = None
    lines: list[Line] = Field(max_length=3)
    counts: dict[str, int]
    parent: "Invoice | None" = None


def test_a_type_reads_as_one_line_for_each_named_object():
    assert contract_for(Invoice).type_text.splitlines() == [
        "Invoice",
        'Invoice = {"state":"open"|"paid","due"?:(string format="date")|null,"lines":(Line{"sku":string '
        'pattern="^[A-Z]+$" /*As printed*/,"quantity"?:integer minimum=1 default=1} /*One line.*/)[] maxItems=3,'
        '"counts":{[key]:integer},"parent"?:Invoice|null}',
    ]


def test_a_list_of_a_union_is_not_a_union_with_a_list():
    class Tag(BaseModel):
        name: str

    assert contract_for(list[Order | Tag]).type_text.endswith('|Tag{"name":string})[]')
    assert contract_for(Order | list[Tag]).type_text.endswith('|Tag{"name":string}[]')


def test_only_a_proven_grammar_gets_the_short_type():
    server = Fake()
    for mode in (None, "json_schema", "prompt"):
        server.client().generate(Order, PROMPT, mode=mode)
    assert ['"properties"' in said(body) for body in server.requests] == [False, True, True]


def test_every_description_and_rule_of_real_schemas_is_kept():
    rules = ("minimum", "maximum", "minLength", "maxLength", "pattern", "format", "minItems", "uniqueItems", "not")
    for row in rows("schemas.jsonl"):
        contract = contract_for(row["schema"])
        text = contract.type_text
        for node in walk(json.loads(contract.text)):
            description = node.get("description", "")
            as_comment = " ".join(description.replace("*/", "* /").split())
            assert as_comment in text or json.dumps(description, ensure_ascii=False) in text, row["id"]
            assert all(rule in text for rule in rules if rule in node), row["id"]
            assert all(json.dumps(name, ensure_ascii=False) in text for name in node.get("properties", ())), row["id"]
