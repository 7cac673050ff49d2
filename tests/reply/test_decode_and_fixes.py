"""Strict JSON, the lossless fixes, and runaway text."""

import json

import pytest

from nimkit.errors import OutputError
from nimkit.reply import decode, is_runaway, parse, runaway_place
from tests.reply.support import ANYTHING, identical, kind


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("NaN", "syntax"),
        ("[-Infinity]", "syntax"),
        ("[1e999]", "syntax"),
        ("[" + "9" * 5000 + "]", "syntax"),
        ('"\\ud83d"', "syntax"),
        ('{"\\ude80": 1}', "syntax"),
        ('"\ud83d"', "syntax"),
        ("[1,]", "syntax"),
        ("", "syntax"),
        ('{"a": 1, "a": 2}', "ambiguous"),
        ('{"a": 1, "\\u0061": 2}', "ambiguous"),
        ('[{"a": [1], "a": [true]}]', "ambiguous"),
        ('{"a": 1, "a": "\\u003a"}', "ambiguous"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_json_without_one_meaning_is_refused(text, expected):
    with pytest.raises(OutputError) as caught:
        decode(text)
    assert caught.value.kind == expected
    str(caught.value).encode()  # the message goes into a repair request


@pytest.mark.parametrize(
    "text",
    [
        '{"a": [1, {"b": 2}], "a": [1, {"b": 2}]}',
        f"[{2**64}, {-(2**63) - 1}, {10**400 + 1}]",
        '["\\ud83d\\ude80", "\\\\ud83d", "NaN"]',
        json.dumps(["[" * 500, '\\"' + "{" * 500]),
        json.dumps([[]] * 500),
    ],
    ids=lambda value: value[:30],
)
def test_unusual_json_keeps_its_exact_value(text):
    assert identical(decode(text), json.loads(text))


@pytest.mark.parametrize(
    ("text", "expected", "fixes"),
    [
        ('[1, // x\n "a,]", ]', [1, "a,]"], {"trailing_comma", "comments"}),
        ('{"a": 1 # it\'s } one\n}', {"a": 1}, {"comments"}),
        ('{ // first\n"a": "//b"}', {"a": "//b"}, {"comments"}),
        ("['it\\'s \"]\"', '\\\\']", ['it\'s "]"', "\\"], {"single_quotes"}),
        ('[True, None, "True"]', [True, None, "True"], {"python_literals"}),
        ('["a\r\n\tb"]', ["a\r\n\tb"], {"raw_newline"}),
        ('{"a": "<think>\nb\n</think>\nc"}', {"a": "<think>\nb\n</think>\nc"}, {"raw_newline"}),
        ('{$id: 1, 이름: "a: b"}', {"$id": 1, "이름": "a: b"}, {"unquoted_keys"}),
        ('{“a”: “b }”, "c": "“d”"}', {"a": "b }", "c": "“d”"}, {"curly_quotes"}),
        ("True", True, {"python_literals"}),
    ],
)
def test_a_fix_with_one_reading_is_made_on_request(text, expected, fixes):
    assert kind(text, ANYTHING) == "syntax"
    parsed = parse(text, ANYTHING, lenient=True)
    assert identical(parsed.value, expected) and identical(json.loads(parsed.json), expected)
    assert set(parsed.fixes) == fixes


@pytest.mark.parametrize(
    "text",
    [
        '{"a": [,]}',
        '{"a": [1,,2]}',
        '{"a": [1 2]}',
        '{"a": [1/**/2]}',
        '{"a": [1, 2, // ... and the rest\n]}',
        '{"a": [1, 2 // und so weiter\n]}',
        '{"a": [1, /* 省略 */ 9]}',
        '{"a": [\n 1,\n // siete más\n 9\n]}',
        '{"a": 1, // autres champs\n}',
        '{"a": 1\n  # one\n  # more\n}',
        '{"a": [1, 2}',
        '{"a": 1,200}',
        '{"a": 007}',
        '{"a": undefined}',
        '{"a": bare}',
        '{"a": "C:\\dir"}',
        '{"a": "5" tall"}',
        "{'a': 'it's'}",
        "{True: 1}",
        '{"a": }',
    ],
)
def test_no_fix_guesses(text):
    assert kind(text, ANYTHING, lenient=True) == "syntax"


@pytest.mark.parametrize("loop", [" ", "\n\t ", "0", '"blue", ', "I will check it again. ", f"{list(range(150))}, "])
def test_endless_white_space_and_repetition_are_runaway(loop):
    assert is_runaway(('{"items": [' + loop * 5000)[:5003])


@pytest.mark.parametrize("loop", ["0", '"blue", '])
def test_so_is_a_short_reply_that_is_mostly_repetition(loop):
    assert is_runaway(('{"items": [1' + loop * 100)[:100])


@pytest.mark.parametrize(
    "value",
    [
        list(range(3000)),
        [{"id": n, "note": "the same long remark " * 5} for n in range(100)],
        [0] * 10,
        {"a": {"b": {"c": [1]}}},
    ],
)
def test_an_honest_reply_is_not_runaway_wherever_it_is_cut(value):
    text = json.dumps(value, indent=4)
    assert not any(is_runaway(text[:end]) for end in range(0, len(text), 7))


@pytest.mark.parametrize(
    ("start", "loop", "place"),
    [
        ('{"tags": ["a", "it is ', "very ", "string"),
        ('{"note": "', " ", "string"),
        ('"', "ha", "string"),
        ('{"tags": [', '"blue", ', "list"),
        ('```json\n{"rows": [', '{"id": 1, "tags": ["a"]}, ', "list"),
        ('{"a": [1], ', '"b": "c", ', "object"),
        ('{"price": 1.', "0", "number"),
        ('{"tags": ["a"', "\n ", "white space"),
        ('<think>{"a": "', "Let me check. ", "thought"),
        ('{"a": 1} ', "Thank you. ", "prose"),
    ],
)
def test_a_runaway_is_placed_wherever_it_is_cut(start, loop, place):
    text = start + loop * 1000
    assert {runaway_place(text[:end]) for end in range(900, 940)} == {place}
    assert runaway_place(start + loop) is None
