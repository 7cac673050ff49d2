"""The partial values of a stream."""

import json

import pytest

from nimkit.reply import PartialReader
from nimkit.schema import contract_for
from tests.reply.support import ADA, ANYTHING, BOB, INTEGER, NUMBERS, ORDER, TEXT, chunks, leads_to, stream

ADA_SO_FAR = [{"name": ""}, {"name": "A"}, {"name": "Ad"}, {"name": "Ada"}, {"name": "Ada", "qty": 14}]


@pytest.mark.parametrize(
    "text",
    [
        ADA,
        f"```json\n{ADA}\n```",
        f"<think>{BOB}</think>{ADA}",
        f"<think>{BOB * 30}</think>\n\nHere:\n```json\n{ADA}\n```",
        f"For {{name}} [1], not {{}}: {ADA} (see [2, 3]), or again {ADA}",
    ],
)
def test_strings_grow_while_keys_and_numbers_wait(text):
    assert stream(text, ORDER) == [ADA_SO_FAR]


def test_unfinished_literals_escapes_and_surrogate_pairs_are_held_back():
    assert stream('["\\n\\ud83d\\ude80", true, -1.5e3]', ANYTHING) == [
        [[""], ["\n"], ["\n🚀"], ["\n🚀", True], ["\n🚀", True, -1500.0]]
    ]


def test_a_string_at_the_root_grows_and_a_number_never_shows():
    assert stream('"abc"', TEXT) == [["a", "ab", "abc"]]
    assert stream("12", INTEGER) == [[]]


def test_a_cut_stream_keeps_its_last_number_back():
    assert stream("As in [1]: [10, 20, 3", NUMBERS) == [[[10], [10, 20]]]


@pytest.mark.parametrize(
    "void",
    [
        f"Perhaps {BOB}.\n</think>\n",
        'Perhaps {"name": "Bo\n</think>\n',
        f"{json.dumps(ORDER)}\n",
        '{"name": "Ada", "qty": "x"} Sorry: ',
    ],
)
def test_partials_start_over_when_the_earlier_ones_prove_void(void):
    first, second = stream(void + ADA, ORDER)
    assert first and second == ADA_SO_FAR


@pytest.mark.parametrize("rest", ['"a": 2, "b": 3}', "'b': 3}", '"b": NaN, "c": 3}', '"b": 1e999, "c": 3}'])
@pytest.mark.parametrize("size", [1, 100])
def test_partials_stop_where_the_meaning_is_in_doubt(rest, size):
    assert stream(chunks('{"a": 1, ' + rest, size), ANYTHING) == [[{"a": 1}]]


def test_finished_parts_are_shared_between_partials():
    [partials] = stream('[{"a": [1]}, "bc"]', ANYTHING)
    assert partials[-1][0] is partials[-2][0]


@pytest.mark.parametrize(
    "value",
    [
        [{"id": n, "tags": [{"t": "a, b"}, {"t": "},"}]} for n in range(1000)],
        {f"key {n}": n for n in range(4000)},
        {"text": 'a "long" one 🚀\n' * 2000},
    ],
)
def test_a_long_reply_is_live_at_first_and_then_merges_its_deltas(value):
    deltas = chunks(json.dumps(value), 16)
    reader, handed_at = PartialReader(contract_for(ANYTHING)), []
    for number, delta in enumerate(deltas):
        if reader.feed(delta):
            handed_at.append(number)
    assert leads_to(reader.partial, value)
    assert sum(number < 50 for number in handed_at) > 35
    assert len(handed_at) < len(deltas) / 10 and handed_at[-1] > 0.95 * len(deltas)
    reader.flush()
    assert (reader.partial, reader.restarts) == (value, 0)


@pytest.mark.parametrize("opening", ["[", '{"a":'])
def test_endless_nesting_raises_nothing(opening):
    reader = PartialReader(contract_for(ANYTHING))
    for delta in chunks(opening * 5000, 64):
        reader.feed(delta)
    reader.flush()
    assert len(json.dumps(reader.partial)) < 5000
