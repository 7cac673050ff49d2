"""Seeded properties of reading, with `json` as the oracle. NIMKIT_FUZZ multiplies the number of cases."""

import json
import os
import random

from nimkit.errors import OutputError
from nimkit.reply import decode, parse
from tests.reply.support import (
    ANYTHING,
    WRAPPERS,
    chunks,
    identical,
    kind,
    leads_to,
    mutated,
    outcome,
    random_container,
    stream,
    written,
)
from tests.support import rows


def cases(count):
    for seed in range(count * int(os.environ.get("NIMKIT_FUZZ", "1"))):
        rng = random.Random(seed)
        value = random_container(rng)
        yield rng, value, written(value, rng)


def test_no_cut_object_or_array_ever_yields_a_value():
    # The schema takes anything, so every whole piece inside the cut value would conform.
    for rng, _, text in cases(100):
        before, _ = rng.choice(WRAPPERS)
        for end in range(1, len(text)):
            assert kind(before + text[:end], ANYTHING, lenient=bool(end % 2)) == "truncated", before + text[:end]


def test_a_value_is_found_whole_in_every_wrapper():
    for _, value, text in cases(300):
        for before, after in WRAPPERS:
            parsed = parse(before + text + after, ANYTHING)
            assert identical(parsed.value, value) and parsed.json == text


def test_decode_agrees_with_json_on_damaged_text():
    def oracle(text):
        try:
            data = json.loads(text)
            json.dumps(data, allow_nan=False, ensure_ascii=False).encode()
        except ValueError:
            return "syntax"
        return [data]

    for rng, _, text in cases(3000):
        damaged = mutated(text, rng)
        try:
            assert identical([decode(damaged)], oracle(damaged)), damaged
        except OutputError as error:
            assert error.kind == "ambiguous" or oracle(damaged) == "syntax", damaged


def test_a_python_literal_is_fixed_to_the_same_value():
    for _, value, _ in cases(500):
        assert identical(outcome(repr(value), ANYTHING, lenient=True), value), repr(value)


def test_damaged_text_gives_a_typed_error_or_a_value_that_its_json_spells():
    for rng, _, text in cases(2000):
        damaged = mutated(text.join(rng.choice(WRAPPERS)), rng)
        try:
            parsed = parse(damaged, ANYTHING, lenient=True)
        except OutputError:
            assert isinstance(outcome(damaged, ANYTHING), OutputError), damaged
        else:
            assert identical(json.loads(parsed.json), parsed.value), damaged
            assert parsed.fixes or parsed.json in damaged


def check_stream(text, schema, sizes):
    """Partials only grow within an attempt, lead to the final value, and end alike however the text is cut."""
    final, endings = outcome(text, schema, lenient=True), []
    if not isinstance(final, OutputError):
        final = json.loads(parse(text, schema, lenient=True).json)  # as written: a contract makes 14.0 an int
    for size in (*sizes, len(text) + 1):
        attempts = stream(chunks(text, size), schema)
        for partials in attempts:
            assert all(map(leads_to, partials, partials[1:])), (text, size)
        if not isinstance(final, OutputError):
            assert all(leads_to(partial, final) for partial in attempts[-1]), (text, size)
        endings.append(attempts[-1][-1:])
    assert all(identical(ending, endings[0]) for ending in endings), text
    return endings[0]


def test_chunking_never_changes_the_last_partial_and_none_contradicts_the_value():
    for rng, value, text in cases(200):
        assert check_stream(text.join(rng.choice(WRAPPERS)), ANYTHING, (1, rng.randint(2, 40))) == [value]


def test_a_plain_value_never_starts_over_however_long_it_is():
    for rng, value, _ in cases(15):
        items = [value, *(random_container(rng) for _ in range(30))]
        whole = rng.choice([items, {f"</think>{n}": item for n, item in enumerate(items)}])
        [partials] = stream(chunks(written(whole, rng), rng.randint(10, 60)), ANYTHING)
        assert all(map(leads_to, partials, partials[1:])) and identical(partials[-1], whole)


def test_the_same_holds_for_damaged_and_cut_streams():
    for rng, _, text in cases(300):
        damaged = mutated(text.join(rng.choice(WRAPPERS)), rng)
        check_stream(damaged[: rng.choice([None, rng.randrange(len(damaged) + 1)])], ANYTHING, (1, 7))


def test_the_same_holds_for_the_labelled_and_the_recorded_replies():
    for row in rows("replies.jsonl") + rows("real_replies.jsonl"):
        check_stream(row["text"], row["schema"], (3, 16))
