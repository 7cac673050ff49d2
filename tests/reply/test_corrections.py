"""An answer that the model takes back, in any language, and data that is mixed with the schema."""

import json
from typing import Any

import pytest

from tests.reply.support import ADA, INTEGER, LABEL, NUMBERS, OPTIONS, ORDER, TEXT, kind, outcome

BOOLEAN = {"type": "boolean"}
WORDS = {"type": "array", "items": TEXT}
TICKET = {"type": "object", "properties": {"label": LABEL, "tags": WORDS, "open": BOOLEAN, "평점": INTEGER}}
BUG = '{"label": "bug", "tags": ["a"], "open": true, "평점": 5}'


@pytest.mark.parametrize(
    ("schema", "answer", "after"),
    [
        (INTEGER, "42", "Nein, es sind 43."),
        (INTEGER, "42", "不对是43个"),
        (INTEGER, "42", "訂正 \uff14\uff13"),
        (INTEGER, "42", "Perdón, -42."),
        (INTEGER, "42", "Not 42 but 42.5, so not 42."),
        (INTEGER, "42", "But 6 * 7 + 1 = 43"),
        (INTEGER, "42", "<think>Hm.</think>Plutôt 43."),
        ({**INTEGER, "maximum": 50}, "42", "Nein, 430."),
        (int | None, "null", "Doch, es sind 43."),
        (int | None, "42", "Eigentlich null."),
        (BOOLEAN, "true", "Нет, False."),
        (TEXT, '"Bonn"', "Nein, „Berlin“."),
        (TEXT, '"Bonn"', "いえ、「Berlin」です"),
        (TEXT, '"Bonn"', "Non, c'est 'Berlin'."),
        (LABEL, '"bug"', "Mejor dicho, feature."),
        (NUMBERS, "[7]", "Nein, richtig ist [8]."),
        (NUMBERS, "[7]", "[8] ist richtig."),
        (NUMBERS, "[2, 3, 5]", "Es sind doch nur [2, 3]."),
        (NUMBERS, "[7]", "Eigentlich [] hier."),
        (OPTIONS, '{"colour": "red"}', "Lieber {} nehmen."),
        (OPTIONS, "{}", 'Doch, colour: "red"'),
        (ORDER, ADA, 'Korrektur: "qty": 41'),
        (ORDER, ADA, "**Qty**: 41"),
        (ORDER, ADA, "qty应为41"),
        (ORDER, ADA, "`qty` ist nicht 14, sondern 41."),
        (ORDER, ADA, "Korrektur: qty = null"),
        (ORDER, ADA, "Pardon, name: Bob"),
        (ORDER, ADA, "Le name est «Bob»."),
        (ORDER, ADA, f"Nein, qty: 41. Vorher: {ADA}"),
        (ORDER, ADA, "Düzeltme: name → Bob"),
        (ORDER, ADA, "name -> Bob"),
        (list[dict[str, int]], '[{"qty": 1}, {"qty": 2}]', "Zweite qty: 3"),
        (TICKET, BUG, "Das label ist eher feature."),
        (TICKET, BUG, 'Korrektur: tags = ["a", "b"]'),
        (TICKET, BUG, "open → false"),
        (TICKET, BUG, "아니요, 평점은 4입니다."),
        (dict[str, int], json.dumps({f"k{n}": n for n in range(500)}), "Nein, k499: 1"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_an_answer_that_is_followed_by_another_value_is_ambiguous(schema, answer, after):
    assert outcome(answer, schema) == json.loads(answer)
    assert kind(f"{answer}\n{after}", schema) == "ambiguous"
    assert kind(f"```json\n{answer}\n```\n{after}", schema, lenient=True) == "ambiguous"


@pytest.mark.parametrize(
    ("schema", "answer", "after"),
    [
        (INTEGER, "42", "Es sind also 42.0, siehe [1] und Raum B2."),
        (INTEGER, "42", "denn (3 + 3) * 7 = 42"),
        (INTEGER, "42", "<think>Or 43?</think>"),
        (BOOLEAN, "true", 'Line 2 says "paid".'),
        (LABEL, '"bug"', 'A bug, since "it crashes" in 2 features.'),
        (WORDS, '["a"]', "See [1]."),
        (ORDER, ADA, "I read 2 lines of 3."),
        (ORDER, ADA, '- name: Ada\n- qty: 14\nThe name is "Ada" and the qty is 14. It took 2 tries.'),
        (ORDER, ADA, "- `name`: the name of the customer\n- `qty`: how many she wants"),
        (TICKET, BUG, 'The label is bug, with tags ["a"].'),
    ],
)
def test_an_explanation_that_agrees_is_no_correction(schema, answer, after):
    assert outcome(f"{answer}\n{after}", schema) == json.loads(answer)


@pytest.mark.parametrize(
    ("schema", "before", "answer"),
    [(ORDER, '{"name": "Ada", "qty": "x"}\n不对:', ADA), (ORDER, "qty: 41? Nein.", ADA), (INTEGER, "43? Nein.", "42")],
)
def test_what_comes_before_the_answer_does_not_take_it_back(schema, before, answer):
    assert outcome(f"{before}\n{answer}", schema) == json.loads(answer)


RED = {"type": "object", "properties": {"colour": "red"}}


@pytest.mark.parametrize(
    ("schema", "data"),
    [
        (OPTIONS, RED),
        (OPTIONS, {"properties": {"colour": "red"}}),
        (OPTIONS, {"title": "Options", **RED, "required": ["colour"]}),
        (OPTIONS, {"type": "object", "properties": {"colour": {"value": "red"}}}),
        ({"properties": {"type": TEXT, "colour": TEXT}}, RED),
        ({"anyOf": [OPTIONS, INTEGER]}, RED),
        ({"type": "array", "items": OPTIONS}, [RED]),
        ({"properties": {"style": OPTIONS}, "required": ["style"]}, {"style": RED}),
        (dict[str, Any], RED),
        (dict[str, int], {"scores": 3, "additionalProperties": 5}),
        (dict[str, str], {"type": "object", "Ada": "red"}),
        (list[dict[str, int]], [{"Ada": 3, "additionalProperties": 5}]),
    ],
)
def test_data_mixed_with_the_schemas_keywords_is_an_echo(schema, data):
    assert "repeats the schema" in str(outcome(json.dumps(data), schema))


@pytest.mark.parametrize(
    ("schema", "data"),
    [
        ({"properties": {"type": TEXT, "properties": OPTIONS}}, RED),
        ({"type": "object"}, {"type": "Feature", "properties": {"colour": "red"}}),
        ({"type": "object"}, {**ORDER, "title": "A schema that the caller asked for"}),
        ({"properties": {"style": OPTIONS, "schema": {"type": "object"}}}, {"schema": OPTIONS}),
        (dict[str, int], {"type": 3, "properties": 5, "title": 1}),
    ],
)
def test_data_that_rightly_has_such_keys_is_an_answer(schema, data):
    assert outcome(json.dumps(data), schema) == data
