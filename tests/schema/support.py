"""What the schema tests share."""

import json

import jsonschema
import pytest
from llguidance import LLMatcher

from nimkit.errors import OutputError
from nimkit.schema import contract_for
from nimkit.schema.nodes import walk


def read(spec, text):
    return contract_for(spec).validate(json.loads(text), text)


def refusal(spec, text):
    with pytest.raises(OutputError) as caught:
        read(spec, text)
    return caught.value


def complaints(spec, text):
    return [str(problem) for problem in refusal(spec, text).problems]


def accepts(spec, data):
    try:
        read(spec, json.dumps(data))
    except OutputError as error:
        assert error.problems
        return False
    return True


def oracle(schema):
    return jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)(schema)


def grammar_error(wire):
    return LLMatcher.validate_grammar(LLMatcher.grammar_from_json_schema(wire))


def obj(required=(), /, **properties):
    return {"type": "object", "properties": properties, **({"required": list(required)} if required else {})}


def assert_strict(schema):
    """OpenAI's rules for a strict schema."""
    assert schema["type"] == "object"
    assert "anyOf" not in schema
    for node in walk(schema):
        assert node.keys() & {"type", "anyOf", "$ref"}
        assert not node.keys() & {"allOf", "oneOf", "not", "if", "default", "prefixItems", "patternProperties"}
        assert "$ref" not in node or len(node) == 1
        if node.get("type") == "object":
            assert node["additionalProperties"] is False
            assert node["required"] == list(node["properties"])
        if node.get("type") == "array":
            assert "items" in node
