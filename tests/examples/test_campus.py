import importlib
import json
import subprocess
import sys
from datetime import date

import pytest
from aiohttp.test_utils import TestClient, TestServer

import nimkit
from nimkit_mock import PROFILES
from tests.support import ROOT, cli

CAMPUS = ROOT / "examples" / "campus"


@pytest.fixture
def campus(monkeypatch, nim_mock):
    monkeypatch.syspath_prepend(CAMPUS)
    main = importlib.import_module("main")
    nim_mock.respond(main.scripted.model)
    return main


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("profile", PROFILES)
def test_the_four_questions_on_every_profile(campus, nim_mock, profile, streamed):
    def ask(question):
        if not streamed:
            return session.chat(question)
        with session.stream(question) as stream:
            assert list(stream)[-1] == stream.result().value.model_dump()
            return stream.result()

    nim_mock.configure(profile=profile)
    with nimkit.Client(nim_mock.url) as client:
        session = campus.assistant.start(client)
        plain, follow_up, comparison, unknown = map(ask, campus.QUESTIONS)
    assert "Tuesday" in plain.value.answer and plain.value.sources == ["chess"]
    meeting = date.fromisoformat(follow_up.value.answer[-11:-1])
    assert meeting.weekday() == 1 and 0 <= (meeting - date.today()).days < 7
    assert [run.arguments["query"] for run in comparison.tools] == comparison.value.sources == ["library", "gym"]
    assert (unknown.value.status, unknown.value.missing, unknown.fallback) == ("not_found", ["parking"], False)


def test_it_runs_offline():
    done = subprocess.run([sys.executable, CAMPUS / "main.py", "--mock"], capture_output=True, text=True)
    assert done.stdout.count('"status":"answered"') == 3, done.stderr


def test_its_evaluation_passes_and_fails_when_an_answer_is_changed(campus, nim_mock):
    assert cli("eval", CAMPUS / "cases.yaml", "--url", nim_mock.url).returncode == 0

    def changed(body):
        reply = campus.scripted.model(body)
        return json.dumps(reply).replace("22:00", "23:00") if isinstance(reply, dict) else reply

    nim_mock.respond(changed)
    done = cli("eval", CAMPUS / "cases.yaml", "--url", nim_mock.url)
    assert done.returncode == 1 and "a plain question (1 of 1): turn 1: $.answer is" in done.stdout
    assert "3/4 runs passed" in done.stdout


def test_chat_goes_on_in_another_process(campus, nim_mock, tmp_path):
    flags = ["--url", nim_mock.url, "--assistant", f"{CAMPUS}/assistant.py:start", "--store", tmp_path / "c.db"]
    cli("chat", *flags, "--id", "one", input="\ufeffWhen does the choir meet?\r\n\r\n")
    done = cli("chat", *flags, "--id", "one", input="What date is that?\n")
    assert json.loads(done.stdout)["items"] == ["Choir"]
    assert "4 messages so far" in done.stderr and 'next_date {"weekday": "Thursday"}' in done.stderr


async def test_the_service_keeps_conversations_apart_and_across_restarts(campus, nim_mock, tmp_path):
    service = importlib.import_module("service").service

    async def post(conversation, body):
        async with TestClient(TestServer(service(nimkit.AsyncClient(nim_mock.url), tmp_path / "c.db"))) as http:
            response = await http.post(f"/conversations/{conversation}", json=body)
            return response.status, await response.json()

    await post("a", {"message": "When does the chess club meet?"})
    assert (await post("a", {"message": "What date is that?"}))[1]["sources"] == ["chess"]
    assert (await post("b", {"message": "What date is that?"}))[1]["status"] == "needs_clarification"
    assert (await post("a", {"text": "hi"}))[0] == 400
    nim_mock.configure(api_key="sesame-open")
    assert await post("a", {"message": "hi"}) == (502, {"error": "AccessDenied"})
