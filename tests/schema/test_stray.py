"""Fields that were written outside `properties`."""

import pytest

from nimkit.schema import contract_for
from tests.support import rows

STRING = {"type": "string"}


@pytest.mark.parametrize(
    ("schema", "field"),
    [
        ({"customer": STRING}, "customer"),
        ({"type": "object", "title": "Order", "customer": STRING}, "customer"),
        ({"type": "object", "customer": "string"}, "customer"),
        ({"type": "object", "customer": {"type": ["string", "null"]}}, "customer"),
        ({"type": "object", "size": {"enum": ["S", "L"]}, "required": ["size"]}, "size"),
        ({"type": "object", "properties": {}, "customer": STRING, "additionalProperties": False}, "customer"),
        ({"type": "object", "propertes": {"customer": STRING}}, "propertes"),
        ({"type": "object"}, None),
        ({"type": "object", "description": "string", "example": STRING, "x-form": STRING}, None),
        ({"type": "object", "definitions": {"name": STRING}, "$defs": {"name": STRING}}, None),
        ({"type": "object", "additionalProperties": STRING}, None),
        ({"type": "object", "properties": {"customer": STRING}, "form": STRING}, None),
        ({"type": "string", "form": STRING}, None),
    ],
)
def test_a_stray_field_is_named_only_where_no_field_is_described(schema, field):
    assert contract_for(schema).stray_field == field


def test_no_real_schema_that_refuses_something_has_one():
    for row in rows("schemas.jsonl"):
        assert not (row["invalid"] and contract_for(row["schema"]).stray_field), row["id"]
