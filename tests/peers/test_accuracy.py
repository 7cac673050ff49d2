"""The accuracy script, on the mock."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import httpx
import pytest

from benchmarks.peers.accuracy.contenders import SYSTEM
from benchmarks.peers.accuracy.lanes import in_lanes
from benchmarks.peers.accuracy.models import as_data, as_model
from benchmarks.peers.accuracy.recorder import Replies, recording
from benchmarks.peers.accuracy.rows import Row, questions
from nimkit_jobs.scoring import score
from nimkit_mock import Fault, Mock
from tests.support import ROOT, rows

SCHEMA = {
    "type": "object",
    "properties": {
        name: {"type": ["string", "null"], "description": f"The {name} of the parcel"}
        for name in ("city", "colour", "sender")
    },
}
REQUEST = {"model": "nimkit/mock", "messages": [{"role": "user", "content": "Hello"}], "max_tokens": 5}


def parcels(task="post"):
    texts = {f"{task}{number}": f"Send the red {task} to Town{number}" for number in range(40)}
    return [
        Row(name, "snips", task, SCHEMA, text, {"colour": "red", "city": text.split()[-1]})
        for name, text in texts.items()
    ]


def one_right_and_one_invented(body):
    return {"city": body["messages"][-1]["content"].split()[-1], "colour": None, "sender": "Nobody"}


@pytest.fixture
def run(nim_mock, tmp_path):
    data = tmp_path / "labelled.jsonl"
    data.write_text("".join(json.dumps(vars(row)) + "\n" for row in parcels()))
    nim_mock.respond(one_right_and_one_invented)

    def run(*arguments):
        command = [sys.executable, "-m", "benchmarks.peers.accuracy", data, "--url", nim_mock.url, "--snips=4"]
        command += ["--replies", tmp_path / "replies", *arguments]
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    return run


def table(done):
    assert done.returncode == 0, done.stderr
    return [line.strip("| ").split(" | ") for line in done.stdout.strip().splitlines()[2:]]


def test_the_table_counts_values_and_tokens_and_a_second_run_asks_nothing(run, nim_mock, tmp_path):
    arguments = ["--contenders", "generate", "--json", tmp_path / "out.json"]
    first = run(*arguments)
    (cells,) = table(first)
    usages = [json.loads(line)["reply"]["usage"] for line in (tmp_path / "replies/replies.jsonl").open()]
    prompt, output = (sum(usage[name] for usage in usages) for name in ("prompt_tokens", "completion_tokens"))
    assert cells[:9] == ["snips", "4", "0", "generate", "4", "4", "4", "0.50 (0.50 to 0.50)", "0"]
    assert cells[9:] == [str(round(prompt / 4)), str(round(output / 4)), f"{400 / output:.1f}"]
    (report,) = json.loads((tmp_path / "out.json").read_text())["runs"]
    assert report["fields"]["$.sender"] == {"right": 0, "wrong": 4, "invented": 4, "missed": 0}

    assert run(*arguments).stdout == first.stdout
    assert len(nim_mock.requests) == 4


def test_a_failed_call_misses_its_values_and_its_tokens_count(run, nim_mock):
    nim_mock.respond(lambda body: "I would rather not.")
    (cells,) = table(run("--contenders", "generate"))
    assert (cells[4:7], cells[8]) == (["0", "0", "8"], "4")
    assert int(cells[10]) > 0


def test_extract_is_scored_with_and_without_its_check(run):
    dropping, keeping = table(run("--contenders", "extract", "extract-keep"))
    assert (dropping[4:7], keeping[4:7]) == (["4", "0", "4"], ["4", "4", "4"])


@pytest.mark.external
def test_every_contender_sends_the_same_words_examples_and_limits(run, nim_mock):
    for module in ("openai", "instructor", "pydantic_ai"):
        pytest.importorskip(module)
    done = run("--examples=5", "--contenders", "openai-python", "instructor", "pydantic-ai", "generate")
    assert [cells[4:7] for cells in table(done)] == [["4", "4", "4"]] * 4
    assert len(nim_mock.requests) == 3 * 4  # instructor's requests are openai-python's
    examples = questions(parcels(), "design", 4, 5)[0].examples
    for body in nim_mock.requests:
        system, *turns, _ = (message["content"] for message in body["messages"])
        assert SYSTEM in system
        assert turns[::2] == [text for text, _ in examples]
        assert score([value for _, value in examples], list(map(json.loads, turns[1::2]))).wholly_right
        assert "The sender of the parcel" in json.dumps(body)
        assert body["response_format"]["type"] == "json_schema"
        assert (body["temperature"], body.get("max_tokens") or body["max_completion_tokens"]) == (0, 200)


@pytest.mark.parametrize(
    ("argument", "message"),
    [("--snips=6", "has 5 design rows"), ("--sets=bfcl", "no rows of bfcl"), ("--in-flight=0", "above 0")],
)
def test_wrong_usage_is_explained(run, argument, message):
    done = run("--contenders", "generate", argument)
    assert done.returncode == 2
    assert message in done.stderr


def test_parts_and_examples_never_share_a_text_and_a_task_stays_together():
    labelled = parcels("post") + parcels("freight")
    labelled += [Row(**vars(row) | {"id": f"again-{row.id}"}) for row in labelled]
    design, report = questions(labelled, "design", 10, 5), questions(labelled, "report", 40, 5)
    examples = {text for question in design + report for text, _ in question.examples}
    assert len(examples) == 10
    assert len(examples | {question.row.text for question in design + report}) == 60
    assert [task for task, _ in groupby(question.row.task for question in report)] == ["freight", "post"]
    assert all(question.row.task in text for question in report for text, _ in question.examples)
    assert all(question in report for question in questions(labelled[::-1], "report", 6, 5))


def test_each_lane_keeps_to_one_task_and_no_question_is_left():
    asked = questions(parcels("post") + parcels("freight"), "report", 12, 0)
    together, tasks_of_lane = threading.Barrier(2, timeout=30), {}

    def ask(question):
        tasks_of_lane.setdefault(threading.get_ident(), set()).add(question.row.task)
        together.wait()
        return question

    assert in_lanes(ask, asked, 2) == asked
    assert sorted(map(list, tasks_of_lane.values())) == [["freight"], ["post"]]
    for lanes in (1, 5, 20):
        assert in_lanes(lambda question: question, asked, lanes) == asked


def test_examples_cover_the_most_fields():
    labelled = parcels()
    candidates = [text for text, _ in questions(labelled, "design", 1, 99)[0].examples]
    (rare,) = (row for row in labelled if row.text == candidates[-1])
    rare.expected.clear()
    rare.expected["sender"] = "Ada"
    examples = questions(labelled, "design", 1, 2)[0].examples
    assert [list(value) for _, value in examples] == [["city", "colour"], ["sender"]]


def test_a_peers_model_keeps_the_descriptions_and_the_labels_of_the_outside_data():
    labelled = [Row(**row) for row in rows("labelled.jsonl")]
    for row in {row.task: row for row in labelled}.values():
        model = as_model(row.schema)
        theirs = model.model_json_schema()
        assert set(theirs.get("required", ())) == set(row.schema.get("required", ()))
        assert [(name, field.get("description")) for name, field in theirs["properties"].items()] == [
            (name, field.get("description")) for name, field in row.schema["properties"].items()
        ]
        assert score(row.expected, as_data(model.model_validate(row.expected))).wholly_right, row.id


def post(url, request, **options):
    return httpx.post(f"{url}/chat/completions", json=request, **options)


def constrained(*names):
    schema = {"type": "object", "properties": {name: {"type": "integer"} for name in names}}
    return REQUEST | {"response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": schema}}}


def test_only_an_equal_request_to_the_same_server_is_replayed(nim_mock, tmp_path):
    replies = Replies(tmp_path)
    with recording(nim_mock.url, replies) as (url, meter):
        first = post(url, REQUEST).json()
        assert post(url, {"stream": False} | dict(reversed(REQUEST.items()))).json() == first
        for changed in (REQUEST | {"max_tokens": 6}, constrained("a", "b"), constrained("b", "a")):
            post(url, changed)
    assert (meter.asked, meter.replayed, len(nim_mock.requests)) == (4, 1, 4)
    with Mock() as other, recording(other.url, replies) as (url, _):
        post(url, REQUEST)
        assert len(other.requests) == 1


def test_probes_and_errors_are_neither_kept_nor_counted(nim_mock, tmp_path):
    nim_mock.script(Fault("503"))
    with recording(nim_mock.url, Replies(tmp_path)) as (url, meter):
        assert post(url, REQUEST).status_code == 503
        assert post(url, REQUEST, headers={"X-Nimkit-Probe": "1"}).status_code == 200
    assert (meter.prompt_tokens, meter.unanswered, len(nim_mock.probes)) == (0, 1, 1)
    assert (tmp_path / "replies.jsonl").read_text() == ""


def test_runs_share_a_file_even_after_one_was_killed_in_a_line(tmp_path):
    (tmp_path / "replies.jsonl").write_text('{"server": "a", "requ')
    runs = [Replies(tmp_path), Replies(tmp_path)]
    assert runs[0].get("a", {"n": 0}) is None
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda n: runs[n % 2].add("a", {"n": n}, str(n) * 20_000), range(40)))
    for replies in [*runs, Replies(tmp_path)]:
        assert all(replies.get("a", {"n": n}) == str(n) * 20_000 for n in range(40))
