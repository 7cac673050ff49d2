"""A repair that was made without the request may change spelling, and nothing else."""

import json
import random

import pytest

from nimkit.reply import only_respells
from tests.reply.support import identical, random_container, written


@pytest.mark.parametrize(
    ("broken", "repaired"),
    [
        ('{"name": "Ada", "qty": 14,}', {"name": "Ada", "qty": 14}),
        ("{'a': None, 'b': True, 'c': [False, 1.50]}", {"a": None, "b": True, "c": [False, 1.5]}),
        ("{name: Ada Lovelace, qty: 14}", {"name": "Ada Lovelace", "qty": 14}),
        ('{"name": "Ada" "qty": 14 "tags": [] "ok": true}', {"name": "Ada", "qty": 14, "tags": [], "ok": True}),
        ('{"note": "a 5" nail", "said": "he said "no""}', {"note": 'a 5" nail', "said": 'he said "no"'}),
        ("{'a': 'it's', 'b': 'it\\'s'}", {"a": "it's", "b": "it's"}),
        ('{“a”: “é”, "b": "\\u00e9\\ud83d\\ude80\n",}', {"a": "é", "b": "é🚀\n"}),
        ('{"path": "C:\\dir"}', {"path": "C:\\dir"}),
        ('{"zip": 00712}', {"zip": "00712"}),
        ('{"a": [1, 2}', {"a": [1, 2]}),
        ('{"a": 1, // the count\n "b": 2}', {"a": 1, "b": 2}),
        ('<think>{"a": 2}</think>Here it is:\n```json\n{"a": 1,}\n```\nAnything else?', {"a": 1}),
        ("```\nbug\n```", "bug"),
    ],
)
def test_other_quotes_commas_and_literals_are_respellings(broken, repaired):
    assert only_respells(broken, json.dumps(repaired))


@pytest.mark.parametrize(
    ("broken", "repaired"),
    [
        ('{"name": "Ada",}', {"name": "Ada", "qty": 1}),
        ('{"qty": N/A}', {"qty": None}),
        ('{"qty": None}', {"qty": 0}),
        ('{"qty": None}', {"qty": "None"}),
        ('{"qty": "null",}', {"qty": None}),
        ('{"qty": 14,}', {"qty": 1}),
        ('{"qty": -14,}', {"qty": 14}),
        ('{"qty": 1,200}', {"qty": 1}),
        ('{"qty": 14 + 1}', {"qty": 14}),
        ('{"qty": 14 dozen}', {"qty": 14}),
        ('{"qty": 1,}', {"qty": True}),
        ('{"qty": 14', {"qty": 14}),
        ('{"qty": 14,}\nNo, 41.', {"qty": 14}),
        ('{"a": 1, "b": 2,}', {"a": 2, "b": 1}),
        ('{"a": 1, "b": }', {"a": 1, "b": 1}),
        ('{"a": 1, "b": }', {"a": 1, "b": []}),
        ('{"a": 1, "b": 2,}', {"a": 1}),
        ('{"a": 1, "b": 2,}', {"b": 2}),
        ('{"a": 1, "a": 2,}', {"a": 2}),
        ('{"a": {"b": 1}, "c": 2,}', {"a": {"b": 1, "c": 2}}),
        ('{"a": "x", "b": "y",}', {"a": 'x", "b": "y'}),
        ("{a: x, b: y}", {"a": "x, b: y"}),
        ('{"name": "Ada Lovelace",}', {"name": "Ada"}),
        ('{"note": "a 5" nail"}', {"note": "a 5"}),
        ('{"name": <name>}', {"name": "<name>"}),
        ("[New York]", ["New", "York"]),
        ("[1, 2, 3,]", [1, 3]),
        ("[1, 2, ...]", [1, 2]),
        ('["a", ...]', ["a", "..."]),
        ("[1, 2, // ...\n]", [1, 2]),
        ('{"a": 1,} {"a": 2}', {"a": 1}),
        ("not a bug", "bug"),
        ("I cannot tell.", {}),
        ("", []),
    ],
)
def test_a_fact_that_was_added_moved_changed_or_dropped_is_not(broken, repaired):
    assert not only_respells(broken, json.dumps(repaired))


def test_a_repair_that_is_not_json_is_void():
    assert not only_respells("[1,]", "[1,]")


def test_a_random_value_respells_itself_and_no_other():
    rng = random.Random(7)
    for _ in range(300):
        value, other = random_container(rng), random_container(rng, depth=1)
        text = written(value, rng)
        broken = f"{text[:-1]},{text[-1]}"
        assert only_respells(broken, written(value, rng)), broken
        assert only_respells(broken, written(other, rng)) == identical(value, other)
        shorter = value[:-1] if isinstance(value, list) else dict(list(value.items())[:-1])
        assert not only_respells(broken, written(shorter, rng)), broken
