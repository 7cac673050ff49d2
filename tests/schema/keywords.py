"""Schemas that some engine refuses, drops or dies of as written, each with its wire form."""

from tests.schema.support import obj

INTEGER, STRING, NULL = {"type": "integer"}, {"type": "string"}, {"type": "null"}
ANY = {
    "anyOf": [
        {"type": "object", "additionalProperties": True},
        *({"type": kind} for kind in ("array", "string", "number", "boolean", "null")),
    ]
}


def text(pattern):
    return {**STRING, "pattern": pattern}


def array(items, **keywords):
    return {"type": "array", "items": items, **keywords}


REWRITES = {
    "shorthand": (text(r"^\d{3}-\w+?$"), text("^[0-9]{3}-[0-9A-Za-z_]+$")),
    "group marks": (text(r"^(?:a|b)(?P<n>\.c)?$"), text("^(a|b)([.]c)?$")),
    "top alternatives": (text("^a$|^b$"), text("^(a|b)$")),
    "marks in a class": (text(r"^[\^\]\-a]{2}$"), text(r"^[a\x5D\x5E-]{2}$")),
    "long repeat": (text("^[a-z]{1,5000}$"), text("^[a-z]+$")),
    "half anchored": (text("^a|b$"), STRING),
    "unanchored": (text("[0-9]+"), STRING),
    "lookahead": (text("^(?!a)[a-z]+$"), STRING),
    "may match a quote": (text("^.+$"), STRING),
    "lengths": ({**text("^[a-z]+$"), "minLength": 1, "maxLength": 3}, text("^[a-z]+$")),
    "known format": ({**STRING, "format": "date"}, {**STRING, "format": "date"}),
    "unknown format": ({**STRING, "format": "postcode"}, STRING),
    "const": ({"const": "a"}, {**STRING, "enum": ["a"]}),
    "enum against its type": ({**INTEGER, "enum": [1, "a", True]}, {**INTEGER, "enum": [1]}),
    "exclusive bounds": (
        {**INTEGER, "exclusiveMinimum": 0, "maximum": 9.5},
        {**INTEGER, "minimum": 1, "maximum": 9},
    ),
    "huge bound": ({**INTEGER, "minimum": 0, "maximum": 2 * 10**10}, {**INTEGER, "minimum": 0}),
    "lone negative bound": ({**INTEGER, "minimum": -10}, INTEGER),
    "positive number": (
        {"type": "number", "exclusiveMinimum": 0, "maximum": 9.5},
        {"type": "number", "minimum": 0, "maximum": 10},
    ),
    "lone minimum": (
        {"type": "number", "minimum": 0},
        {"anyOf": [{"type": "number", "minimum": 0, "maximum": 1}, {"type": "number", "minimum": 0}]},
    ),
    "number on both sides of zero": ({"type": "number", "minimum": -90, "maximum": 90}, {"type": "number"}),
    "bounded free array": ({"type": "array", "minItems": 1}, array(ANY, minItems=1)),
    "fractional step": ({"type": "number", "multipleOf": 0.5}, {"type": "number"}),
    "allOf": (
        {"allOf": [{**INTEGER, "minimum": 1}, {"maximum": 5}]},
        {**INTEGER, "minimum": 1, "maximum": 5},
    ),
    "oneOf": ({"oneOf": [INTEGER, STRING]}, {"anyOf": [INTEGER, STRING]}),
    "union beside properties": (
        {**obj(a=NULL, b=NULL), "anyOf": [{"required": ["a"]}, {"required": ["b"]}]},
        {"anyOf": [obj(["a"], a=NULL, b=NULL), obj(["b"], a=NULL, b=NULL)]},
    ),
    "not": ({**INTEGER, "not": {"const": 1}}, INTEGER),
    "conditional key": (
        {**obj(a=NULL), "if": {"required": ["a"]}, "then": {"required": ["b"]}},
        obj(a=NULL, b=ANY),
    ),
    "uniqueItems and contains": (array(NULL, uniqueItems=True, contains=NULL), array(NULL)),
    "nested bounds": (array(array(NULL, maxItems=2), maxItems=9), array(array(NULL, maxItems=2))),
    "tuple": (
        array(False, prefixItems=[INTEGER, STRING], minItems=2),
        {"type": "array", "prefixItems": [INTEGER, STRING], "minItems": 2, "maxItems": 2},
    ),
    "open tuple": (array(NULL, prefixItems=[INTEGER]), array({"anyOf": [INTEGER, NULL]})),
    "undeclared required key": (obj(["b"], a=NULL), obj(["b"], a=NULL, b=ANY)),
    "free object": ({"type": "object"}, {"type": "object", "additionalProperties": True}),
    "free value": ({"description": "Anything"}, ANY),
    "patternProperties": (
        {"type": "object", "patternProperties": {"^x": INTEGER}, "additionalProperties": False, "minProperties": 1},
        {"type": "object", "additionalProperties": INTEGER},
    ),
    "impossible optional key": (obj(a=NULL, b={**INTEGER, "minimum": 5, "maximum": 1}), obj(a=NULL)),
    "impossible definition": (
        {**obj(a=NULL, b={"$ref": "#/$defs/none"}), "$defs": {"none": {"enum": []}}},
        obj(a=NULL),
    ),
    "recursion": (
        obj(next={"$ref": "#"}),
        {**obj(next={"$ref": "#/$defs/Root"}), "$defs": {"Root": obj(next={"$ref": "#/$defs/Root"})}},
    ),
}
