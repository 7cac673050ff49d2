"""Batch files store a contract's fingerprint. If it changed, a finished batch would be asked again."""

from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import AliasChoices, BeforeValidator, Field, create_model
from pydantic.json_schema import SkipJsonSchema

from nimkit.schema import contract_for

Cat = create_model("Cat", kind=(Literal["cat"], "cat"))
Dog = create_model("Dog", kind=(Literal["dog"], "dog"))
Line = create_model(
    "Line",
    price=(Decimal, Field(max_digits=6, decimal_places=2, validation_alias=AliasChoices("cost", "price"))),
    at=(datetime | None, None),
)

# The values are those that release 0.1.0 computes.
STORED = [
    ({"type": "string", "nullable": True}, "daa1a4a41c500595ff8d405699f32e4e"),
    (Line, "19698b5c03070217009f200c3079a04d"),
    (Iterable[Line], "881b84d7db69b4552467b9f0465f9a00"),
    (dict[int, Line], "78b73585e0063acbfbdd76560509311f"),
    (Cat | Dog, "64d849d2cf275c337c8a870dd27e98e6"),
    (Annotated[Cat | Dog, Field(discriminator="kind")], "bb05433b41a17a12f4ae6e75f868a9b0"),
    (create_model("Skipped", size=(str | SkipJsonSchema[None], None)), "26d5223ece6a6ea4bdfdff8a93028f79"),
    (
        create_model("Listed", size=(str | None, Field(json_schema_extra={"enum": ["S", "L"]}))),
        "c48b8514f68acbf4579cbe20d1475494",
    ),
    (
        create_model("Read", total=(Annotated[Decimal, BeforeValidator(str.strip)], ...)),
        "7aa5e7d98c74912ed76c9db8117820b1",
    ),
]


@pytest.mark.parametrize(("spec", "fingerprint"), STORED)
def test_a_fingerprint_never_changes(spec, fingerprint):
    assert contract_for(spec).fingerprint == fingerprint
