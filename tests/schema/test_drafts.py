"""Reading raw JSON Schema: drafts, references, and schemas that cannot be used."""

import pytest

from nimkit.errors import SchemaError
from nimkit.schema import contract_for
from tests.schema.support import accepts, obj, read, refusal

DRAFT_4 = {"$schema": "http://json-schema.org/draft-04/schema#"}
DRAFT_7 = {"$schema": "https://json-schema.org/draft-07/schema"}
INTEGER, STRING = {"type": "integer"}, {"type": "string"}
TREE = {"$dynamicAnchor": "node", **obj(kids={"items": {"$dynamicRef": "#node"}})}

READINGS = {
    "boolean exclusiveMinimum": ({"minimum": 1, "exclusiveMinimum": True}, 2, 1),
    "list as items": ({"items": [INTEGER], "additionalItems": False}, [1], [1, 2]),
    "dependencies": ({"dependencies": {"a": ["b"]}}, {"a": 1, "b": 2}, {"a": 1}),
    "required on the property": (obj(a={**INTEGER, "required": True}), {"a": 1}, {}),
    "nullable": ({**STRING, "enum": ["a"], "nullable": True}, None, "b"),
    "unknown $schema": ({"$schema": "https://example.com/meta", **INTEGER}, 1, "1"),
    "null description": ({**INTEGER, "description": None}, 1, True),
    "format with no draft": ({"format": "date"}, "2026-02-28", "next Tuesday"),
    "format newer than the draft": ({**DRAFT_4, "format": "uuid"}, "00000000-0000-0000-0000-000000000000", "x"),
    "Python's end of string": ({"pattern": r"\A(?P<n>a){,2}\Z"}, "aa", "aaa"),
    "hyphen beside a shorthand": ({"pattern": r"^[\w-.]+$"}, "a-.", "a,"),
    "literal braces": ({"pattern": "^{a}$"}, "{a}", "a"),
    "$ref with siblings": ({"$ref": "#/$defs/n", "minimum": 3, "$defs": {"n": INTEGER}}, 3, 2),
    "draft 7 ignores them": ({**DRAFT_7, "$ref": "#/n", "minimum": 3, "n": INTEGER}, 2, "2"),
    "odd place": ({"items": {"$ref": "#/components/a~1b%20c"}, "components": {"a/b c": INTEGER}}, [1], [""]),
    "into a list": ({"prefixItems": [INTEGER, {"$ref": "#/prefixItems/0"}]}, [1, 2], [1, ""]),
    "anchor": ({"items": {"$ref": "#n"}, "$defs": {"x": {"$anchor": "n", **INTEGER}}}, [1], [""]),
    "old anchor": ({**DRAFT_4, "items": {"$ref": "#n"}, "definitions": {"x": {"id": "#n", **INTEGER}}}, [1], [""]),
    "embedded resource": (
        {
            "$id": "https://example.com/root.json",
            "items": {"$ref": "part.json"},
            "$defs": {"n": STRING, "p": {"$id": "part.json", "$ref": "#/$defs/n", "$defs": {"n": INTEGER}}},
        },
        [1],
        [""],
    ),
    "dynamic reference": (
        {"$dynamicAnchor": "node", "$ref": "tree", "required": ["kids"], "$defs": {"t": {"$id": "tree", **TREE}}},
        {"kids": [{"kids": []}]},
        {"kids": [{}]},
    ),
    "fields named like keywords": (
        obj(["$ref"], **{"$ref": STRING, "type": INTEGER, "id": INTEGER, "required": INTEGER}),
        {"$ref": "x", "type": 1},
        {"$ref": "x", "required": "x"},
    ),
    "keywords inside data": ({"const": {"$ref": "#/none", "title": "t"}}, {"$ref": "#/none", "title": "t"}, {}),
}


@pytest.mark.parametrize(("schema", "good", "bad"), READINGS.values(), ids=READINGS)
def test_a_keyword_is_read_as_its_author_meant(schema, good, bad):
    assert accepts(schema, good)
    assert not accepts(schema, bad)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"$ref": "https://example.invalid/a.json"}, "nothing is fetched"),
        ({"$ref": "other.json#/a"}, "nothing is fetched"),
        (obj(a={"$ref": "#/$defs/gone"}), r"points to nothing.*#/properties/a"),
        ({"$ref": "#"}, "circle"),
        ({"anyOf": [STRING, {"allOf": [{"$ref": "#"}]}]}, "circle"),
        (obj(a={"type": "str"}), r"'str' is not one of JSON's types.*#/properties/a/type"),
        (obj(a="string"), r'such as {"type": "string"}'),
        ({"type": STRING}, "goes in properties"),
        ({"properties": ["a"]}, "must be an object"),
        ({"anyOf": []}, "one or more"),
        ({"pattern": "("}, "regex"),
        ({"minimum": "3"}, "#/minimum"),
        ({"maximum": float("nan")}, "not JSON"),
        ({"enum": {1, 2}}, "not JSON"),
        ({"name": "order", "schema": obj(a=STRING)}, "wrapper"),
        ({"$schema": "http://json-schema.org/draft-03/schema#"}, "draft 4 or later"),
        ('{"type": "string"}', "as a dict"),
        (None, "as a dict"),
    ],
)
def test_an_unusable_schema_is_refused_with_the_cause(spec, message):
    with pytest.raises(SchemaError, match=message):
        contract_for(spec)


@pytest.mark.parametrize("schema", [INTEGER, {**DRAFT_4, **INTEGER}, {"anyOf": [INTEGER, STRING]}])
@pytest.mark.parametrize(
    ("text", "value"),
    [("14.0", 14), ("1e2", 100), ("9007199254740993.0", 2**53 + 1), ("1e30", 10**30), (str(2**80), 2**80)],
)
def test_a_whole_number_becomes_an_integer_with_every_digit(schema, text, value):
    assert repr(read(schema, text)) == repr(value)


def test_only_integers_are_converted():
    schema = obj(n={"items": INTEGER}, x={"type": "number"}, e={"enum": [1, 2]})
    value = read(schema, '{"n": [1.0], "x": 2.0, "e": 2.0, "free": 3.0}')
    assert repr(value) == repr({"n": [1], "x": 2.0, "e": 2, "free": 3.0})


@pytest.mark.parametrize("text", ["true", '"14"', "14.5", "14.00000000000000000001", "1e-400", "1e-999999999"])
def test_what_is_not_an_integer_is_refused(text):
    assert refusal(INTEGER, text).kind == "shape"


def test_half_a_surrogate_pair_is_a_shape_error():
    assert "surrogate" in str(refusal({"minLength": 1}, r'"\ud800"'))
