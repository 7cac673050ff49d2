import asyncio
import random
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

import nimkit
from nimkit_mock import Reply, ToolCall
from tests.clients import GOOD, PROMPT, Fake, Order, said
from tests.support import ROOT

WRITER = """
import sys, nimkit

def look(item: str) -> str:
    return item

url, store, name, turns = sys.argv[1:]
session = nimkit.Client(url).session({"type": "object"}, tools=[look], store=store, id="shared")
for number in range(int(turns)):
    session.chat(f"{name} {number}")
    print(f"{name} {number}", flush=True)
"""


@pytest.fixture
def writer(nim_mock, tmp_path):
    look = Reply(None, tool_calls=[ToolCall("look", {"item": "bolt"})])
    nim_mock.respond(lambda body: GOOD if body["messages"][-1]["role"] == "tool" else look)

    def start(name, turns):
        command = [sys.executable, "-c", WRITER, nim_mock.url, tmp_path / "chat.db", name, str(turns)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    return start


def whole_turns(store):
    history = Fake().client().session(Order, store=store, id="shared").history
    assert [message["role"] for message in history] == ["user", "assistant", "tool", "assistant"] * (len(history) // 4)
    return [message["content"] for message in history[::4]]


def test_a_conversation_is_resumed_by_its_id_and_kept_apart_from_others(tmp_path):
    server, store = Fake(), tmp_path / "chat.db"
    with server.client().session(Order, store=store) as first:
        first.chat("remember me")
    server.client().session(Order, store=store, id=first.id).chat(PROMPT)
    server.client().session(Order, store=store).chat(PROMPT)
    assert ["remember me" in said(body) for body in server.requests] == [True, True, False]
    assert store.stat().st_mode & 0o077 == 0


def test_two_writers_never_lose_or_interleave_a_turn(writer, tmp_path):
    for process in [writer("a", 20), writer("b", 20)]:
        process.communicate()
        assert process.returncode == 0
    turns = whole_turns(tmp_path / "chat.db")
    for name in "ab":
        assert [turn for turn in turns if turn[0] == name] == [f"{name} {number}" for number in range(20)]


def test_a_kill_loses_no_finished_turn_and_leaves_no_half_turn(writer, tmp_path):
    finished, moments = [], random.Random(0)
    for process in [writer(str(name), 10**6) for name in range(5)]:
        finished.append(process.stdout.readline().strip())
        time.sleep(moments.random() / 20)
        process.kill()
        finished += process.stdout.read().splitlines()
        process.communicate()
    assert set(finished) <= set(whole_turns(tmp_path / "chat.db"))


def test_the_stored_sample_of_version_1_opens_and_goes_on(tmp_path):
    server, store = Fake(), shutil.copy(ROOT / "tests/samples/conversation-v1.sqlite", tmp_path)
    assert whole_turns(store) == ["Ada wants 14 bolts.", "And the same for Zoë."]
    server.client().session(Order, store=store, id="shared").chat("More.")
    assert "Zoë" in said(server.requests[0])


def test_a_later_version_is_refused(tmp_path):
    store = shutil.copy(ROOT / "tests/samples/conversation-v1.sqlite", tmp_path)
    with closing(sqlite3.connect(store)) as database, database:
        database.execute("UPDATE nimkit_turns SET version = 2")
    with pytest.raises(nimkit.StoreError, match="later release"):
        whole_turns(store)


def test_a_file_that_is_no_store_is_named_and_left_alone(tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("my notes, which are long enough to be mistaken for nothing else\n")
    for path in (notes, tmp_path / "missing" / "chat.db", tmp_path):
        with pytest.raises(nimkit.StoreError, match=path.name):
            whole_turns(path)
    assert notes.read_text().startswith("my notes")


async def test_a_locked_store_holds_up_its_own_turn_and_no_other_task(nim_mock, tmp_path):
    async with nimkit.AsyncClient(nim_mock.url) as client:
        session = client.session(Order, store=tmp_path / "chat.db")
        with closing(sqlite3.connect(tmp_path / "chat.db", isolation_level=None)) as other:
            other.execute("BEGIN EXCLUSIVE")
            turn = asyncio.create_task(session.chat(PROMPT))
            await client.generate(Order, PROMPT)
            assert not turn.done()
        await turn
    assert len(session.history) == 2


@pytest.mark.parametrize("options", [{"store": "", "id": "a"}, {"id": ""}])
def test_an_empty_store_or_id_is_refused(options):
    with pytest.raises(nimkit.UsageError, match="empty"):
        Fake().client().session(Order, **options)
