import json
import os
import sys

import jsonschema
import pytest

from nimkit.errors import UsageError
from nimkit_jobs.files import load_contract, read_json_lines

ORDER = {"title": "Order", "type": "object", "properties": {"qty": {"type": "integer"}}, "required": ["qty"]}
UNTITLED = {key: value for key, value in ORDER.items() if key != "title"}


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return write


@pytest.mark.parametrize(
    "document",
    [
        ORDER,
        {"name": "Order", "strict": True, "schema": UNTITLED},
        {"type": "json_object", "schema": ORDER},
        {"format": {"type": "json_schema", "name": "Order", "schema": UNTITLED}},
        {"type": "json_schema", "json_schema": {"name": "Order", "schema": UNTITLED}},
        {"response_format": {"type": "json_schema", "json_schema": {"name": "other", "schema": ORDER}}},
        {"type": "function", "function": {"name": "Order", "description": "", "parameters": UNTITLED}},
    ],
)
def test_a_schema_is_found_inside_the_usual_wrappers(write, document):
    assert load_contract(write("order.json", "\ufeff" + json.dumps(document))) == ORDER


def test_yaml_gives_what_the_same_json_would(write):
    text = "properties:\n  no: &p {enum: [yes, no, 2024-01-31, 010, 12:30, 1e3, 7, true, null]}\n  200: {<<: *p}\n"
    choices = {"enum": ["yes", "no", "2024-01-31", "010", "12:30", 1000.0, 7, True, None]}
    assert load_contract(write("s.YML", text)) == {"properties": {"no": choices, "200": choices}}


@pytest.mark.parametrize("reference", ["shop_models:Order", "shop_models.py:Order", "lib/types.py:Shop.Order"])
def test_a_type_is_imported_from_a_module_or_a_file(write, reference, capsys):
    write("shop_models.py", "print('loading')\nclass Order: marker = 14")
    write("lib/neighbour.py", "class Order: marker = 14")
    write("lib/types.py", "class Shop:\n    from neighbour import Order")
    assert load_contract(reference).marker == 14
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("name", "content", "suffix", "message"),
    [
        ("sample.json", '{"customer": "Ada", "title": "Dr"}', "", "would accept any answer"),
        ("wrapped.json", '{"name": "Order", "schema": {"qty": 1}}', "", "would accept any answer"),
        ("list.json", "[]", "", "must hold a JSON Schema"),
        ("comma.json", '{\n"type": "object",\n}', "", "comma.json is not valid JSON.*line [23]"),
        ("twice.json", '{"type": "object", "type": "array"}', "", "repeated"),
        ("twice.yaml", "type: object\ntype: array", "", "repeated.*line 2"),
        ("loop.yaml", "&a {items: *a}", "", "expands to over"),
        ("bomb.yaml", "- &0 []\n" + "".join(f"- &{n + 1} [*{n}, *{n}]\n" for n in range(40)), "", "expands to over"),
        ("wide.json", "{}".encode("utf-16-le"), "", "Save it as UTF-8"),
        ("here.json", "{}", ".absent", "there is no file here.json.absent"),
        ("unnamed.py", "", "", "unnamed.py:Order"),
        ("other.py", "class Invoice: ...", ":Order", "has no Order. It defines: Invoice"),
        ("broken.py", "import absent_package", ":Order", "cannot import broken.py.*absent_package"),
    ],
)
def test_a_bad_contract_is_refused_with_its_cause(write, name, content, suffix, message):
    with pytest.raises(UsageError, match=message):
        load_contract(write(name, content) + suffix)


def test_json_lines_keep_their_numbers_and_digits(write):
    path = write("rows.jsonl", '\ufeff{"n": 123456789012345678901234567890}\r\n\r\n  \n{"t": "a\u2028b"}')
    assert list(read_json_lines(path)) == [(1, {"n": 123456789012345678901234567890}), (4, {"t": "a\u2028b"})]


@pytest.mark.skipif(sys.platform == "win32", reason="needs /dev/fd")
@pytest.mark.parametrize("text", [b'{"n": 1}\n{"n": 2}\n', b'[{"n": 1},\n{"n": 2}]'])
def test_a_pipe_loses_no_row(text):
    source, sink = os.pipe()
    os.write(sink, text)
    os.close(sink)
    assert list(read_json_lines(f"/dev/fd/{source}")) == [(1, {"n": 1}), (2, {"n": 2})]
    os.close(source)


@pytest.mark.parametrize("bad", ['{"a": ', "[1]", '"text"', '{"a": 1, "a": 2}'])
def test_a_bad_line_is_named_when_it_is_reached(write, bad):
    rows = read_json_lines(write("rows.jsonl", f"{{}}\n{bad}\n"))
    assert next(rows) == (1, {})
    with pytest.raises(UsageError, match=r"rows\.jsonl, line 2"):
        next(rows)


TEXT = {"type": "string"}


@pytest.mark.parametrize(
    "document",
    [
        {},
        {"customer": "Ada", "items": [{"sku": "A1", "qty": 14}], "total": 12.5},
        {"items": [{"sku": "A1", "type": "bolt"}]},
        {"items": {"sku": "A1"}},
        {"items": []},
        {"format": "pdf", "pages": 3},
        {"minimum": 3, "maximum": 9, "unit": "kg"},
        {"required": ["passport"], "country": "Peru"},
        {"type": "object", "name": "lamp"},
        {"type": "object", "customer": TEXT, "qty": {"type": "integer"}},
        {"type": "object", "format": TEXT, "title": "File"},
        {"format": TEXT, "pages": {"type": "integer"}},
        {"type": "object", "required": ["customer"], "customer": TEXT},
        {"type": "object", "properties": {"a": TEXT}, "required": ["a", "b"], "b": TEXT},
        {"type": "object", "propertis": {"customer": TEXT}},
        {"type": "array", "items": {"type": "object", "customer": TEXT}},
        {"type": "object", "properties": {"address": {"street": TEXT}}},
        {"properties": {"address": {"city": "Lima"}}},
        {"properties": {}, "required": []},
        {"anyOf": [{}]},
        {"$defs": {"Order": ORDER}},
        {"$ref": "#/$defs/Order", "$defs": {"Order": {"customer": "Ada"}}},
    ],
)
def test_a_schema_that_would_bind_nothing_is_refused(write, document):
    with pytest.raises(UsageError, match="would accept any answer"):
        load_contract(write("s.json", json.dumps(document)))


@pytest.mark.parametrize(
    "document",
    [
        {"type": "object"},
        {"type": "string", "label": "Name"},
        {"enum": ["a", "b"]},
        {"pattern": "^a"},
        {"items": TEXT},
        {"properties": {"items": TEXT, "format": TEXT}},
        {"type": "object", "additionalProperties": TEXT, "x-owner": {"type": "string"}},
        {**ORDER, "version": 3, "shared": TEXT},
        {"$ref": "#/$defs/Order", "$defs": {"Order": ORDER}},
    ],
)
def test_a_loose_schema_that_binds_something_is_taken(write, document):
    assert load_contract(write("s.json", json.dumps(document))) == document


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_schema_file_is_read_in_any_usual_encoding(write, encoding):
    assert load_contract(write("s.yaml", "enum: [Café]".encode(encoding))) == {"enum": ["Café"]}


OPENAPI = """
openapi: 3.0.3
info: {title: Shop, version: "1"}
paths:
  /orders: {post: {requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Order"}}}}}}
components:
  schemas:
    Order:
      type: object
      required: [pet]
      properties:
        pet: {$ref: "#/components/schemas/Pet"}
        count: {type: integer, minimum: 0, exclusiveMinimum: true, nullable: true}
        summary: {type: string, x-inferred: true}
    Pet: {type: object, required: [kind], properties: {kind: {type: string}}, discriminator: {propertyName: kind}}
    Cat: {allOf: [{$ref: "#/components/schemas/Pet"}, {required: [lives], properties: {lives: {type: integer}}}]}
    Unused: {$ref: "other.yaml#/Thing"}
"""


@pytest.mark.parametrize(
    "place", ["/components/schemas/Order", "/paths/~1orders/post/requestBody/content/application~1json/schema"]
)
def test_a_schema_is_taken_from_an_openapi_file(tmp_path, place):
    (tmp_path / "api.yaml").write_text(OPENAPI)
    schema = load_contract(f"{tmp_path}/api.yaml#{place}")
    fits = jsonschema.Draft202012Validator(schema).is_valid
    cat = {"kind": "Cat", "lives": 9}
    assert fits({"pet": cat, "count": None}) and "x-inferred" in json.dumps(schema)
    assert not fits({"pet": {"kind": "Cat"}}) and not fits({"pet": cat, "count": 0})
    (tmp_path / "api.yaml").write_text(OPENAPI.replace("Shop", "Store").replace("Unused", "Spare"))
    assert load_contract(f"{tmp_path}/api.yaml#{place}") == schema


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ("", "whole API"),
        ("#Order", "must begin with"),
        ("#/components/schemas/order", "only: Order, Pet"),
        ("#/components/schemas", "would accept any answer"),
        ("#/info/title", "must hold a JSON Schema"),
    ],
)
def test_a_place_that_holds_no_schema_is_refused(tmp_path, place, message):
    (tmp_path / "api.yaml").write_text(OPENAPI)
    with pytest.raises(UsageError, match=message):
        load_contract(f"{tmp_path}/api.yaml{place}")


def test_a_definition_is_free_of_the_rules_of_its_document(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps({"type": "array", "$defs": {"N": {"type": "integer"}}}))
    assert jsonschema.Draft202012Validator(load_contract(f"{tmp_path}/a.json#/$defs/N")).is_valid(1)
