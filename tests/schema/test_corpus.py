"""600 real schemas from JSONSchemaBench. Run with -s to see the figures."""

from collections import Counter

from nimkit.errors import SchemaError
from nimkit.schema import contract_for
from nimkit.schema.validator import Validator
from tests.schema.support import accepts, assert_strict, grammar_error
from tests.support import rows


def test_verdicts_agree_with_every_label():
    for row in rows("schemas.jsonl"):
        contract = contract_for(row["schema"])
        assert all(accepts(contract, data) for data in row["valid"]), row["id"]
        # Models wrote the valid instances, and one of them put its data under `properties`.
        holds_echo = row["id"] == "JsonSchemaStore---typings"
        assert any(map(contract.is_echo, row["valid"])) == holds_echo, row["id"]
        assert not any(accepts(contract, data) for data in row["invalid"]), row["id"]


def test_wire_schemas_compile_keep_the_valid_and_stop_the_invalid():
    count = Counter()
    for row in rows("schemas.jsonl"):
        wire = contract_for(row["schema"]).wire
        passes = Validator(wire).is_valid
        count.update(schemas=1, compiled=not grammar_error(wire))
        count.update(valid=len(row["valid"]), kept=sum(map(passes, row["valid"])))
        count.update(invalid=len(row["invalid"]), stopped=sum(not passes(data) for data in row["invalid"]))
    print(dict(count))
    assert count["compiled"] >= 0.99 * count["schemas"]
    assert count["kept"] == count["valid"]
    assert count["stopped"] >= 0.85 * count["invalid"]


def test_a_strict_form_keeps_the_rules_or_is_refused_by_name():
    made = 0
    for row in rows("schemas.jsonl"):
        try:
            assert_strict(contract_for(row["schema"]).strict.wire)
            made += 1
        except SchemaError as error:
            assert "strict" in str(error), row["id"]
    print({"strict": made})
    assert made
