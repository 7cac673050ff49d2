"""The labelled and the recorded replies of the outside data."""

import json

import jsonschema

from nimkit.errors import OutputError
from nimkit.reply import parse
from tests.support import rows


def verdict(row, **options):
    try:
        return {"value": parse(row["text"], row["schema"], row["finish_reason"], **options).value}
    except OutputError as error:
        return {"error": error.kind}


def test_clean_replies_read_right_and_need_no_fix():
    clean = [row for row in rows("replies.jsonl") if "value" in row["expect"] and not row["lossless_fix"]]
    assert len(clean) == 31
    for row in clean:
        assert verdict(row) == verdict(row, lenient=True) == row["expect"], row["id"]
        assert parse(row["text"], row["schema"], lenient=True).fixes == ()


def test_bad_replies_fail_with_their_kind_even_when_lenient():
    bad = [row for row in rows("replies.jsonl") if "error" in row["expect"]]
    assert len(bad) == 31
    for row in bad:
        assert verdict(row) == verdict(row, lenient=True) == row["expect"], row["id"]


def test_lossless_fixes_are_made_only_on_request_and_are_named():
    fixable = [row for row in rows("replies.jsonl") if row["lossless_fix"]]
    assert len(fixable) == 10
    for row in fixable:
        assert verdict(row) == {"error": "syntax"}, row["id"]
        parsed = parse(row["text"], row["schema"], lenient=True)
        assert parsed.value == json.loads(parsed.json) == row["expect"]["value"]
        assert row["kind"] in parsed.fixes


def test_replies_of_real_models_give_a_conforming_value_or_a_typed_error():
    verdicts = [(row, verdict(row)) for row in rows("real_replies.jsonl")]
    values = [(row, found["value"]) for row, found in verdicts if "value" in found]
    assert values
    for row, value in values:
        assert jsonschema.Draft202012Validator(row["schema"]).is_valid(value), row["id"]
        assert row["finish_reason"] == "stop"
