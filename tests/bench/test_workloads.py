import json
from pathlib import Path

import jsonschema
import pytest

from nimkit import UsageError
from nimkit_bench.workloads import NAMES, NO_ANSWER
from nimkit_bench.workloads.builtin import built_in
from nimkit_bench.workloads.document import SHIPMENT, total_is_the_sum
from nimkit_bench.workloads.keywords import traps
from nimkit_bench.workloads.own import own_workload
from tests.bench.support import ORDER
from tests.support import rows


def tasks_of(workload):
    return [workload.task(index) for index in range(workload.size)]


@pytest.mark.parametrize("name", NAMES)
def test_built_in_prompts_vary_and_their_answers_satisfy_the_contract(name):
    tasks = [built_in(name, seed=0).task(index) for index in range(12)]
    assert len({task.messages[0]["content"] for task in tasks}) == 12
    validator = jsonschema.Draft202012Validator(tasks[0].contract.schema)
    for task in tasks:
        validator.validate(task.expected)
        assert not any(check(task.expected) for check in task.checks)
    assert built_in(name, seed=0).task(3) == tasks[3] != built_in(name, seed=1).task(3)


def test_the_document_has_40_definitions_and_a_rule_across_fields():
    answer = built_in("document", seed=0).task(0).expected
    assert len(SHIPMENT["$defs"]) >= 40
    assert "add up to" in total_is_the_sum({**answer, "total": answer["total"] + 1})


def test_every_trap_asks_for_a_value_that_breaks_its_schema():
    for trap in traps():
        bait = json.loads(trap.messages[0]["content"].partition(": ")[2])
        checker = jsonschema.Draft202012Validator.FORMAT_CHECKER
        assert not jsonschema.Draft202012Validator(trap.contract.schema, format_checker=checker).is_valid(bait)


def test_a_folder_gives_its_schema_files_and_nothing_else(tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop" / "Order.JSON").write_text(json.dumps(ORDER), encoding="utf-8-sig")
    (tmp_path / "count.yaml").write_text("type: integer")
    (tmp_path / "README.md").write_text("Our schemas")
    (tmp_path / "._count.json").write_bytes(b"\0\5")
    tasks = tasks_of(own_workload([str(tmp_path)], ["Go."]))
    assert [(task.schema, task.messages[0]["content"]) for task in tasks] == [
        ("count.yaml", "Go."),
        ("shop/Order.JSON", "Go."),
    ]


def test_several_sources_make_one_workload_and_keep_their_schemas_apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, kind in (("a.jsonl", "integer"), ("b.jsonl", "string")):
        Path(name).write_text(json.dumps({"schema": {"type": kind}, "prompt": name}))
    for workload in (own_workload(["a.jsonl", "b.jsonl"]), own_workload([], inputs=[Path("a.jsonl"), Path("b.jsonl")])):
        assert workload.name == "a.jsonl+b.jsonl"
        assert [(task.schema, task.messages[0]["content"]) for task in tasks_of(workload)] == [
            ("line 1", "a.jsonl"),
            ("line 1 (b.jsonl)", "b.jsonl"),
        ]


def test_rows_bring_prompts_schemas_and_answers(tmp_path):
    schema, lines = tmp_path / "order.json", tmp_path / "rows.jsonl"
    schema.write_text(json.dumps(ORDER))
    written = [
        {"Prompt": "One.", "expected": {"item": "bolt", "quantity": 1.0}},
        "Two.",
        {"id": None, "schema": None, "messages": None, "prompt": "Exported."},
        {"id": "n", "schema": {"type": "integer"}, "messages": [{"role": "user", "content": "Three."}]},
        {"id": "n", "schema": {"type": "string"}, "prompt": "Four."},
    ]
    lines.write_text("\r\n\r\n".join(map(json.dumps, written)), encoding="utf-8-sig")
    tasks = tasks_of(own_workload([str(schema)], inputs=[lines]))
    assert [(task.schema, task.messages[0]["content"], task.expected) for task in tasks] == [
        ("order.json", "One.", {"item": "bolt", "quantity": 1}),
        ("order.json", "Two.", NO_ANSWER),
        ("order.json", "Exported.", NO_ANSWER),
        ("n", "Three.", NO_ANSWER),
        ("n (line 9)", "Four.", NO_ANSWER),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"question": "Why?"}', 'line 1, has no "schema".*question'),
        ('\n{"schema": {"type": "strnig"}}', "line 2: "),
        ('{"schema": {"type": "string"}, "prompt": 5}', "line 1: the prompt"),
        ('{"schema": {}, "prompt": "One."}\n{"schema": {}, "promt": "Two."}', 'line 2, has no "prompt".*promt'),
        ('{"schema": {"type": "integer"}, "expected": "1"}', 'line 1: "expected" breaks the schema'),
        ("\n", "holds no schema"),
    ],
)
def test_a_bad_row_is_named(tmp_path, text, cause):
    (tmp_path / "rows.jsonl").write_text(text)
    with pytest.raises(UsageError, match=cause):
        own_workload([str(tmp_path / "rows.jsonl")])


def test_a_sample_of_jsonschemabench_loads(tmp_path):
    sample = rows("schemas.jsonl")[::20]
    (tmp_path / "sample.jsonl").write_text("\n".join(map(json.dumps, sample)))
    tasks = own_workload([str(tmp_path / "sample.jsonl")]).one_per_schema()
    assert [task.schema for task in tasks] == [row["id"] for row in sample]
