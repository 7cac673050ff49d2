"""Finding the answer in a reply, and refusing to guess."""

import json
from typing import Literal

import pytest
from pydantic import BaseModel, ValidationInfo, field_validator

from nimkit.reply import MAX_DEPTH, MAX_REPLY_SIZE, Parsed, normal_finish, parse, without_thought
from tests.reply.support import (
    ADA,
    ANYTHING,
    BOB,
    INTEGER,
    LABEL,
    NUMBERS,
    OPTIONS,
    ORDER,
    TEXT,
    TREE,
    chunks,
    kind,
    outcome,
    stream,
)


class Settings(BaseModel):
    colour: str = "grey"
    size: int = 1


@pytest.mark.parametrize(
    ("text", "how"),
    [
        (f" {ADA}\n", "direct"),
        (f"\ufeff{ADA}", "direct"),
        (f"<think>{BOB}</think>\n{ADA}", "direct"),
        (f"```json\n{ADA}\n```", "fenced"),
        (f"```json {ADA}```", "fenced"),
        (f"~~~\n{ADA}\n~~~", "fenced"),
        (f"Sure: {ADA}. Anything else?", "scanned"),
        (f"{ADA} and a stray {{ here.", "scanned"),
        (f'Here is the "order": {ADA}', "scanned"),
        (f"<answer>{ADA}</answer>", "scanned"),
        (f"const order = {ADA};", "scanned"),
        (f"She said \"yes and it's {ADA}", "scanned"),
        (f"Open with {{ like so. {ADA} Then close with }} :-{{", "scanned"),
        (f'It starts with "{{" and lies in [0, 1): {ADA}', "scanned"),
        (f'See [the docs](x), {{{{name}}}}, [1, 2] and row["qty"]: {ADA}', "scanned"),
        (f'Format: {{"name": <text>, "qty": <number>}}\nAnswer: {ADA}', "scanned"),
        (f'{{"name": "Ada", "qty": "14"}}\nSorry, qty is a number:\n{ADA}', "scanned"),
        (f'{ADA}\nThe {{"qty": 14}} part is from line 2; send it with {{"retry": true}}.', "scanned"),
        (f"{ADA}\nOr in Python: {{'name': 'Ada', 'qty': 14.0}}", "scanned"),
        (f"{ADA}\nwhich fits {json.dumps(ORDER)}", "scanned"),
    ],
)
def test_the_value_is_found_and_how_says_where(text, how):
    parsed = parse(text, ORDER)
    assert parsed == Parsed({"name": "Ada", "qty": 14}, how, ())
    assert parsed.json == ADA


@pytest.mark.parametrize(
    ("reason", "expected"),
    [
        ("length", "truncated"),
        ("abort", "truncated"),
        ("repetition", "truncated"),
        ("content_filter", "refused"),
        ("preempted", "truncated"),
        ("MALFORMED_FUNCTION_CALL", "truncated"),
        ("stop\n", "truncated"),
    ],
)
def test_the_stop_reason_outranks_a_whole_value(reason, expected):
    assert kind(ADA, ORDER, finish_reason=reason) == expected


@pytest.mark.parametrize("reason", [None, "", "stop", "STOP", "eos", "eos_token", "stop_sequence", "end_turn"])
def test_each_servers_word_for_a_good_ending_passes(reason):
    assert normal_finish(reason) == "stop"
    assert parse(ADA, ORDER, reason).json == ADA


def test_an_unknown_finish_reason_is_named_short_and_clean():
    word = normal_finish("pre\x1b[2Jempted" + "!" * 1000)
    assert word.startswith("pre__2Jempted") and len(word) == 40 and normal_finish(word) == word
    assert word in str(outcome(ADA, ORDER, finish_reason=word))


def test_validators_get_the_context():
    class Priced(BaseModel):
        cents: int

        @field_validator("cents")
        @classmethod
        def convert(cls, cents: int, info: ValidationInfo) -> int:
            return cents * info.context["rate"]

    for text in ('{"cents": 2}', 'So: {"cents": 2}'):
        assert parse(text, Priced, context={"rate": 3}).value.cents == 6


@pytest.mark.parametrize("text", [None, "", " \n", "I cannot help.", "Fill {name} in [here].", "<think>x</think>"])
def test_nothing_but_prose_is_no_json(text):
    assert kind(text, ORDER) == "no_json"


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("<think>", "</think>"),
        ("<Thinking>", "</THINKING>"),
        ("<reasoning>", "</reasoning>"),
        ("<seed:think>", "</seed:think>"),
        ("[THINK]", "[/THINK]"),
        ("◁think▷", "◁/think▷"),
        ("<|begin_of_thought|>", "<|end_of_thought|>"),
        ("<|channel|>analysis<|message|>", "<|channel|>final<|message|>"),
        ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final <|constrain|>json<|message|>"),
        ("analysis", "assistantfinal"),
        ("analysisWe need", "assistantfinal json"),
        ("<|channel>thought\n", "<channel|>"),
    ],
)
def test_a_decoy_in_the_thought_is_never_the_answer(opening, closing):
    assert without_thought(f"{opening}{BOB}{closing}\n{ADA}") == ADA
    assert without_thought(f"Perhaps {BOB}.{closing}{ADA}") == ADA
    assert without_thought(f"{opening}{BOB}") == ""
    assert kind(f"{opening}{BOB}", ORDER) == "truncated"
    assert kind(f"{opening}{BOB}{closing}", ORDER) == "no_json"
    assert outcome(f"{opening}{BOB}\n41\n{closing}42", INTEGER) == 42
    for size in range(1, 20):
        [partials] = stream(chunks(f"{opening}{BOB * 4}{closing}{ADA}", size), ORDER)
        assert partials[-1] == json.loads(ADA) and all("Ada".startswith(partial["name"]) for partial in partials)
        assert stream(chunks(f"Perhaps {BOB}.{closing}No order.", size), ORDER)[-1] == []


@pytest.mark.parametrize("text", [f"analysis: {ADA}", f"analysis done\n{ADA}", f"thought\nEasy.```json\n{ADA}\n```"])
def test_a_word_is_not_taken_for_a_stripped_tag(text):
    assert parse(text, ORDER).json == ADA


def test_a_draft_in_a_thought_with_no_marked_end_is_not_the_answer():
    assert kind(f"thought\nPerhaps {BOB}? No.The text has no order.", ORDER) == "no_json"


@pytest.mark.parametrize("end", ["<|return|>", "<turn|>"])
def test_a_scalar_may_be_followed_by_the_token_that_ends_a_turn(end):
    assert outcome(f"<think>41</think>42{end}", INTEGER) == 42


@pytest.mark.parametrize(
    "thought",
    [
        'I start with {"name": \n</think>\n',
        'I start with {"name": "Bo\n</think>\n',
        f'<think>{{"name": "the </think> tag"}} or {BOB}</think>',
        f"<think>a</think><think>{BOB}</think>",
        f"<think><reasoning>a</reasoning>{BOB}</think>",
    ],
)
def test_loose_ends_in_a_thought_do_not_reach_the_answer(thought):
    assert parse(thought + ADA, ORDER).json == ADA


@pytest.mark.parametrize("wrapper", ["%s", "```json\n%s\n```", "<think>x</think>%s", "x</think>\n%s\nDone."])
@pytest.mark.parametrize(
    "string", ["a </think> b", "<think>", "assistantfinal", "<channel|>", '</think>\n{"name": "Bob", "qty": 3}']
)
def test_a_tag_inside_a_string_is_data(wrapper, string):
    assert outcome(wrapper % json.dumps({"name": string, "qty": 1}), ORDER)["name"] == string
    assert outcome(wrapper % json.dumps(string), TEXT) == string


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{ADA}\n{BOB}", "ambiguous"),
        (f"{ADA}<think>no</think>{BOB}", "ambiguous"),
        (f"{{'name': 'Bob', 'qty': 3}} or {ADA}", "ambiguous"),
        (f'{ADA}\nAnd: {{"name": "B', "truncated"),
        (f"{ADA}\n{{", "truncated"),
        (f'{ADA}\nWait, I meant {{"name": "Ada", "qty": "15"}}', "ambiguous"),
        (f'{ADA}\nWait, make that {{"qty": 15}}', "ambiguous"),
        (f"{ADA}\nWait, there are two: [{ADA}, {BOB}]", "ambiguous"),
        (f'{ADA}\nWait: {{"name": "Ada", "qty": 14 + 1}}', "syntax"),
        (f'{{"name": "Bob", "qty": "3"}}\n{ADA}', "shape"),
    ],
)
@pytest.mark.parametrize("lenient", [False, True])
def test_a_second_try_at_the_answer_is_never_passed_over(text, expected, lenient):
    assert kind(text, ORDER, lenient=lenient) == expected


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "a", "children": [{"name": "b"}]',
        '{"name": "a" "children": [{"name": "b"}]}',
        '{"name": "a 5" } nail", "child": {"name": "b"}}',
        '{"name": "a 5" nail }", see {"name": "b"} too"}',
        '"name": "a", "child": {"name": "b"}}',
        '"child": {"name": "b"}, "name": "a"',
        '{"name": "b"}, "children": []}',
        '{first name: "a", child: {"name": "b"}, age: 3}',
        '"name": "a", "child": {"name": "b"}',
        '{:"child": {"name": "b"} "name":',
        '{x"name": "a", "child": NaN {"name": "b"}}',
        '{"name": "b",}\n"child": {"age": 3}}',
        '{#\n"name": "a", "children": [x {"name": "b"} x]}',
        '{"name": "b"}, "chil',
        '{{"name": "b"}',
        '{{"name": "b"}}',
        '[{"name": "b"}]',
        '[..., {"name": "b"}]',
        'So [apple, {"name": "b"}]',
        '{"result": {"name": "b"}}',
        '{“name”: “a “x””, “child”: {"name": "b"}}',
        '{"note": "</think> {"name": "b"}',
        json.dumps('{"name": "b"}'),
    ],
)
def test_a_piece_of_a_larger_value_is_not_an_answer(text):
    assert kind(text, TREE, lenient=True) in ("syntax", "truncated", "shape")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("As [1] and [2, 4] show, the primes are [2, 3, 5].", [2, 3, 5]),
        ("[7]\nSo primes[0] is 7.", [7]),
        ("Antwort: [7]", [7]),
        ("答案\uff1a[7]", [7]),
        ("- [ ] check primes[0]\n```\n[]\n```", []),
        ("No matches: []", []),
    ],
)
def test_citations_are_told_from_lists(text, expected):
    assert outcome(text, NUMBERS) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The paper [1] does not say.", "no_json"),
        ("I found nothing [1][2], see [3, 4].", "no_json"),
        ("Nichts gefunden, siehe [3, 4].", "no_json"),
        ("Rien.\nSources : [1]", "no_json"),
        ("An empty [] would mislead.", "no_json"),
        ("[5]\nNo, [6].", "ambiguous"),
        ("[5]\nWait, it is [6].", "ambiguous"),
        ('[1, 2]\nCorrection: [1, "3"]', "ambiguous"),
        ("[1, 2], 3]", "syntax"),
        ("Per [1]: [2, 3, ...]", "syntax"),
    ],
)
def test_a_list_is_not_made_of_a_citation_or_a_stale_try(text, expected):
    assert kind(text, NUMBERS) == expected


@pytest.mark.parametrize("schema", [OPTIONS, Settings])
def test_where_every_field_is_optional_prose_and_echoes_are_still_not_answers(schema):
    echo = json.dumps(schema if isinstance(schema, dict) else schema.model_json_schema())
    assert kind("I cannot tell, and {} would be a guess.", schema) == "no_json"
    assert kind(echo, schema) == kind(f"```json\n{echo}\n```", schema) == "shape"
    assert parse(f'Not {{}}. {echo}\n{{"colour": "red"}}', schema).json == '{"colour": "red"}'
    assert parse("{}", schema).json == parse("```json\n{}\n```", schema).json == "{}"


def test_a_type_gives_an_instance_and_no_default_stands_in_for_a_mistake():
    assert parse('Sure: {"size": 14.0}', Settings).value == Settings(size=14)
    for text in ('{"color": "red"}', '{"colour": null}', '{"size": true}'):
        assert kind(text, Settings) == "shape"


@pytest.mark.parametrize(
    ("text", "schema", "expected"),
    [
        ('"bug"', LABEL, "bug"),
        ('```json\n"bug"\n```', LABEL, "bug"),
        ('<think>"feature"?</think>"bug"', LABEL, "bug"),
        ('"feature"\n</think>\n"bug"\nIt says "it crashes".', LABEL, "bug"),
        ('Answer: "bug"', Literal["bug", "feature"], "bug"),
        ("```\n42\n```\nsince 6 * 7 = 42.", INTEGER, 42),
        ("<think>41</think>\n42", INTEGER, 42),
        ("false\n", {"type": "boolean"}, False),
        ('```json\n"see [1, 2]"\n```', TEXT, "see [1, 2]"),
    ],
)
def test_a_scalar_with_a_line_to_itself_is_read(text, schema, expected):
    assert outcome(text, schema) == expected


@pytest.mark.parametrize(
    ("text", "schema", "expected"),
    [
        ('It is hardly a "bug".', LABEL, "no_json"),
        ("Error 500 came back.", INTEGER, "no_json"),
        ("1,200", INTEGER, "no_json"),
        ("Bug", LABEL, "no_json"),
        ("Sorry, I cannot.", TEXT, "no_json"),
        ('"bug"\n"feature"', LABEL, "ambiguous"),
        ("42\nWait, it is 43.", INTEGER, "ambiguous"),
        ('"bug"\nNo:\n"defect"', LABEL, "ambiguous"),
        ('"bu', LABEL, "truncated"),
        ('"bug"\n"fea', LABEL, "truncated"),
        ('{"label": "bug"}', LABEL, "shape"),
    ],
)
def test_a_scalar_is_never_picked_out_of_a_sentence(text, schema, expected):
    assert kind(text, schema, lenient=True) == expected


@pytest.mark.parametrize("word", ["bug", "None"])
@pytest.mark.parametrize("wrapper", ["%s\n", "```\n%s\n```", "<think>x</think> %s"])
def test_a_bare_choice_is_a_lossless_fix(word, wrapper):
    assert kind(wrapper % word, LABEL) == "syntax"
    parsed = parse(wrapper % word, LABEL, lenient=True)
    assert (parsed.value, parsed.fixes, parsed.json) == (word, ("unquoted_choice",), f'"{word}"')


def test_a_syntax_error_is_placed_in_the_whole_reply_and_says_whether_lenient_helps():
    fixable = str(outcome('See {x}:\n```json\n{"name": "Ada",\n qty: 14}\n```', ORDER))
    assert "line 4, column 2" in fixable and "lenient=True" in fixable and "unquoted_keys" in fixable
    hopeless = str(outcome('So {"name": "Ada" "qty": 14}', ORDER))
    assert "line 1, column 19" in hopeless and "lenient" not in hopeless


def test_a_shape_error_comes_from_the_likeliest_candidate():
    text = f'{json.dumps(ORDER)}\nThen {{"name": "Ada", "qty": "x"}}, posted with {{"retry": 1}} [1, 2]'
    assert [problem.path for problem in outcome(text, ORDER).problems] == ["$.qty"]


@pytest.mark.parametrize("wrapper", ["%s", "Here: %s"])
def test_nesting_is_read_up_to_the_limit_and_refused_past_it(wrapper):
    assert parse(wrapper % ("[" * MAX_DEPTH + "]" * MAX_DEPTH), ANYTHING).fixes == ()
    for depth in (MAX_DEPTH + 1, 50_000):
        assert "nested" in str(outcome(wrapper % ("[" * depth + "]" * depth), ANYTHING))
        assert "nested" in str(outcome(wrapper % ('{"a":' * depth), ANYTHING))


def test_a_reply_past_the_size_limit_is_refused():
    assert "limit" in str(outcome(" " * MAX_REPLY_SIZE + ADA, ORDER))


def test_a_flood_of_values_is_refused():
    assert kind("\n".join(f'{{"n": {n}}}' for n in range(1000)), ORDER) == "ambiguous"
