import itertools
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

import nimkit
from nimkit_jobs.evaluation.cases import read_cases
from nimkit_jobs.evaluation.expectations import differences, missing_calls
from nimkit_jobs.evaluation.junit import junit_xml
from nimkit_jobs.evaluation.run import run_cases
from nimkit_jobs.text_file import TextFile
from nimkit_mock import Fault
from tests.clients import ADA, GOOD, PROMPT, Order, said
from tests.support import cli

SCHEMA = Order.model_json_schema()
ANSWER = {"name": "Ada Byrön", "age": 36, "ok": True, "tags": [{"id": 1, "x": 2}], "none": None, "length": 3}


async def scores(nim_mock, path, repeat=1, **flags):
    return await run_cases(
        nimkit.AsyncClient(nim_mock.url), read_cases(TextFile(path), **flags), repeat, 2, lambda: None
    )


def assistant(folder, session):
    source = f"import nimkit\nfrom tests.clients import ADA, Order\ndef start(client, **options): return {session}\n"
    (folder / "app.py").write_text(source)
    return f"{folder / 'app.py'}:start"


@pytest.mark.parametrize(
    ("holds", "fails"),
    [
        ({"name": "Ada Byro\u0308n"}, {"name": "Ada Byron"}),
        ({"age": 36.0}, {"age": 37}),
        ({"ok": True}, {"ok": 1}),
        ({"none": None}, {"absent": None}),
        ({"name": {"contains": "BYRO\u0308N"}}, {"name": {"contain": "Byron"}}),
        ({"tags": {"contains": {"id": 1}}}, {"tags": {"contains": {"id": 2}}}),
        ({"tags": [{"id": 1}]}, {"tags": []}),
        ({"tags": {"equals": [{"id": 1, "x": 2}]}}, {"tags": {"equals": [{"id": 1}]}}),
        ({"name": {"matches": "^Ada"}}, {"age": {"matches": "36"}}),
        ({"age": {"one_of": [1, 36]}}, {"ok": {"one_of": [1]}}),
        ({"age": {"at_least": 30, "at_most": 36}}, {"age": {"at_least": 30, "at_most": 35}}),
        ({"tags": {"length": {"at_least": 1}}}, {"tags": {"length": 2}}),
        ({"none": {"empty": True}}, {"name": {"empty": True}}),
        ({"length": 3}, {"length": 6}),
    ],
)
def test_each_expectation_can_hold_and_can_fail(holds, fails):
    assert (len(list(differences(ANSWER, holds))), len(list(differences(ANSWER, fails)))) == (0, 1)


def test_each_expected_call_needs_a_call_of_its_own():
    ran = [nimkit.ToolRun("search", {"query": "gym"}), nimkit.ToolRun("search", {"query": "library"})]
    assert not any(missing_calls(ran, ["search", {"search": {"query": "gym"}}]))
    for wanted in ([], ["search"] * 3, ["other"], [{"search": {"query": "choir"}}]):
        assert any(missing_calls(ran, wanted))


async def test_cases_repeat_and_errors_count_as_failures(nim_mock, tmp_path):
    replies = itertools.cycle([GOOD, GOOD, {"customer": "Bo", "quantity": 1}, Fault("400")])
    nim_mock.respond(lambda body: next(replies))
    path = tmp_path / "cases.jsonl"
    path.write_text(json.dumps({"schema": SCHEMA, "prompt": PROMPT, "expect": {"customer": "Ada"}}))
    (score,) = await scores(nim_mock, path, repeat=8)
    assert (score.passed, score.runs, score.reaches(0.5), score.reaches(0.6)) == (4, 8, True, False)


async def test_a_fallback_is_no_pass(nim_mock, tmp_path):
    nim_mock.respond(lambda body: "no")
    (path := tmp_path / "cases.yaml").write_text("- prompt: hi\n  expect: {customer: Ada}\n")
    (score,) = await scores(
        nim_mock, path, function=assistant(tmp_path, "client.session(Order, fallback=ADA, **options)")
    )
    assert "the fallback answered" in score.failures[0]


async def test_a_trace_with_content_is_replayed(nim_mock, tmp_path):
    nim_mock.respond(lambda body: {"customer": body["messages"][0]["content"][:4], "quantity": len(body["messages"])})
    with nimkit.Client(nim_mock.url, trace=tmp_path / "t.jsonl", trace_content=True) as client:
        client.generate(Order, PROMPT)
        session = client.session(Order, system="Sell.")
        assert [session.chat(PROMPT).value.quantity for _ in range(2)] == [2, 4]
    assert [score.passed for score in await scores(nim_mock, tmp_path / "t.jsonl")] == [1, 1]
    nim_mock.respond(lambda body: GOOD)
    assert [score.passed for score in await scores(nim_mock, tmp_path / "t.jsonl")] == [0, 0]


def test_a_trace_without_content_says_how_to_get_one(nim_mock, tmp_path):
    with nimkit.Client(nim_mock.url, trace=tmp_path / "t.jsonl") as client:
        client.generate(Order, PROMPT)
    with pytest.raises(nimkit.UsageError, match="trace_content"):
        read_cases(TextFile(tmp_path / "t.jsonl"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "its top"),
        ("cases: []", "no case"),
        ("- prompt: hi", "name a schema"),
        ("- {prompt: hi, expected: {a: 1}}", "case 1: expected: Extra"),
        ("- {turns: [{prompt: hi}], expect: {a: 1}}", "or else `turns`"),
        ("- {expect: {a: 1}}", "give a `prompt`"),
        ("- {prompt: hi, schema: {customer: Ada}}", "would accept any answer"),
        ("- {prompt: hi, schema: {type: object}, tools: [search]}", "module:name"),
    ],
)
def test_a_case_that_could_not_fail_or_run_is_refused(tmp_path, text, message):
    (path := tmp_path / "cases.yaml").write_text(text)
    with pytest.raises(nimkit.UsageError, match=message):
        read_cases(TextFile(path))


@pytest.mark.skipif(not Path("/dev/stdin").exists(), reason="needs /dev/stdin")
@pytest.mark.parametrize("kind", ["lines", "json", "indented json", "yaml", "trace"])
def test_cases_may_come_from_a_pipe(nim_mock, tmp_path, kind):
    nim_mock.respond(lambda body: GOOD)
    (tmp_path / "order.json").write_text(json.dumps(SCHEMA))
    case = {"schema": "order.json", "prompt": PROMPT, "expect": {"quantity": 14}}
    with nimkit.Client(nim_mock.url, trace=tmp_path / "t.jsonl", trace_content=True) as client:
        list(client.map(Order, [PROMPT] * 3))
    text = {
        "lines": f"{json.dumps(case)}\n" * 3,
        "json": json.dumps({"cases": [case] * 3}),
        "indented json": json.dumps([case] * 3, indent=2),
        "yaml": "schema: order.json\ncases:\n" + "- prompt: Hi\n" * 3,
        "trace": (tmp_path / "t.jsonl").read_text(),
    }[kind]
    done = cli("eval", "/dev/stdin", "--url", nim_mock.url, input=text, cwd=tmp_path)
    assert (done.returncode, "3/3 runs passed" in done.stdout) == (0, True), done.stderr


def test_a_trace_that_is_cut_inside_a_character_is_still_replayed(nim_mock, tmp_path):
    with nimkit.Client(nim_mock.url, trace=tmp_path / "t.jsonl", trace_content=True) as client:
        client.generate(Order, "Zoë")
    record = (tmp_path / "t.jsonl").read_bytes()
    (tmp_path / "t.jsonl").write_bytes(record + record[: record.index("ë".encode()) + 1])
    (case,) = read_cases(TextFile(tmp_path / "t.jsonl"))
    assert case.turns[0].prompt[-1]["content"] == "Zoë"


async def test_what_a_model_wrote_stays_text_in_junit(nim_mock, tmp_path):
    nim_mock.script({"customer": "</failure>\uffff&", "quantity": 1})
    (path := tmp_path / "cases.json").write_text(
        json.dumps({"schema": SCHEMA, "cases": [{"name": "a\x00", "prompt": PROMPT, "expect": {"customer": "Ada"}}]})
    )
    suite = ElementTree.fromstring(junit_xml("cases", await scores(nim_mock, path), 1)).find("testsuite")
    assert suite.get("failures") == "1" and "</failure>" in suite.find("testcase/failure").text


def test_the_command_reports_intervals_and_writes_junit(nim_mock, tmp_path):
    nim_mock.respond(lambda body: GOOD)
    (tmp_path / "order.json").write_text(json.dumps(SCHEMA))
    (tmp_path / "cases.yaml").write_text("schema: order.json\ncases:\n- {prompt: 14, expect: {quantity: 14}}\n")
    done = cli(
        "eval", tmp_path / "cases.yaml", "--url", nim_mock.url, "--repeat", 10, "--junit", tmp_path / "out/j.xml"
    )
    assert done.returncode == 0 and "10/10 runs passed (72% to 100%)" in done.stdout
    assert ElementTree.parse(tmp_path / "out/j.xml").find("testsuite").get("tests") == "1"


async def test_a_flag_replaces_only_its_own_key(nim_mock, tmp_path):
    (path := tmp_path / "cases.json").write_text(
        json.dumps({"schema": SCHEMA, "system": "Sell.", "cases": [{"prompt": PROMPT}]})
    )
    await scores(nim_mock, path, schema={"title": "Other", "type": "object"})
    assert "Sell." in said(nim_mock.requests[-1]) and "Other" in said(nim_mock.requests[-1])
    await scores(nim_mock, path, system="Buy.")
    assert "Buy." in said(nim_mock.requests[-1]) and "customer" in said(nim_mock.requests[-1])


@pytest.mark.parametrize(
    ("session", "message"),
    [
        ("client.session(Order)", "does not pass the options on"),
        ("client.session(Order, store='own.db', **options)", "lets the options set"),
        ("nimkit.Client(client.base_url).session(Order, **options)", "the client that it is given"),
    ],
)
async def test_an_assistant_that_ignores_its_arguments_is_refused(nim_mock, tmp_path, session, message):
    (path := tmp_path / "cases.yaml").write_text("- prompt: hi")
    with pytest.raises(nimkit.UsageError, match=message):
        await scores(nim_mock, path, function=assistant(tmp_path, session))


async def test_a_replay_keeps_the_sampling_values_and_stops_at_a_fallback(nim_mock, tmp_path):
    nim_mock.respond(lambda body: "no" if "Fail." in str(body["messages"][-1]) else GOOD)
    with nimkit.Client(nim_mock.url, trace=tmp_path / "t.jsonl", trace_content=True, seed=3) as client:
        session = client.session(Order, fallback=ADA, repairs=0)
        assert [session.chat(prompt).fallback for prompt in ("First.", "Fail.", "Last.")] == [False, True, False]
    assert [score.passed for score in await scores(nim_mock, tmp_path / "t.jsonl")] == [1]
    assert (nim_mock.requests[-1]["seed"], nim_mock.requests[-1]["messages"][-1]["content"]) == (3, "First.")


async def test_an_extraction_in_a_trace_is_not_replayed_as_another_call(nim_mock, tmp_path, caplog):
    nim_mock.respond(lambda body: GOOD)
    with nimkit.Client(nim_mock.url, trace=tmp_path / "t.jsonl", trace_content=True) as client:
        client.extract(Order, "Ada wants 14 bolts.", system="Sell.")
        with pytest.raises(nimkit.UsageError, match=r"only extractions.*data set"):
            read_cases(TextFile(tmp_path / "t.jsonl"))
        client.generate(Order, PROMPT)
    assert [score.passed for score in await scores(nim_mock, tmp_path / "t.jsonl")] == [1]
    assert "1 of its calls were passed over" in caplog.text
