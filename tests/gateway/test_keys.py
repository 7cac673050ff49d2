from hashlib import sha256

import pytest

from nimkit import UsageError
from nimkit_gateway import Keys
from nimkit_gateway.errors import GatewayError
from nimkit_gateway.key_entries import digest_of
from tests.gateway.support import CHAT, KEY, OTHER_KEY, bearer, chat, error, metric
from tests.support import cli


async def test_without_a_valid_key_only_the_health_routes_answer(http, nim_mock):
    del http.headers["Authorization"]
    for value in (
        None,
        "Bearer",
        f"Bearer {KEY[:-1]}",
        f"Basic {KEY}",
        KEY,
        f"Bearer {KEY},{OTHER_KEY}",
        b"Bearer \xff",
    ):
        headers = {"Authorization": value} if value else {}
        for method, route in [("POST", CHAT), ("GET", "/models"), ("GET", "/metrics"), ("POST", "/health/live")]:
            response = await http.request(method, route, json=chat(), headers=headers)
            assert error(response) == (401, "invalid_api_key", None)
            assert "X-Nimkit-Gateway" in response.headers
    assert nim_mock.requests == []
    assert [(await http.get(f"/health/{route}")).status_code for route in ("live", "ready")] == [200, 200]


async def test_a_file_is_rotated_without_a_restart_and_never_fails_open(serve, tmp_path):
    (file := tmp_path / "keys").write_text(KEY)
    http = await serve(keys=Keys(file=file))

    async def accepted():
        return [key for key in (KEY, OTHER_KEY) if (await http.get("/models", headers=bearer(key))).is_success]

    assert await accepted() == [KEY]
    for spoil in (lambda: file.write_text(",\n"), lambda: file.write_bytes(b"\xff"), file.unlink):
        file.write_text(OTHER_KEY)
        assert await accepted() == [OTHER_KEY]
        spoil()
        assert await accepted() == []
        assert (await http.get("/models", headers={"Authorization": "Bearer"})).status_code == 401


@pytest.mark.parametrize("text", ["@\n$", "@,$\n", "\ufeff@\r\n\r\n $ \r\n", "@\r$", "# Our keys\n@  # Ada, Eve\n$,"])
def test_a_file_as_people_save_it(tmp_path, text):
    (file := tmp_path / "keys").write_bytes(text.replace("@", KEY).replace("$", OTHER_KEY).encode())
    keys = Keys(file=file)
    assert keys.find(KEY) != keys.find(OTHER_KEY)
    assert keys.problems == []
    assert not accepts(keys, "Eve")


SECRET = "s3cret-0123456789"
MODEL = "meta/llama-3.1-8b-instruct"
BAD_ENTRIES = [
    f"{SECRET};other",
    f"{SECRET} other",
    f'"{SECRET}"',
    f"{SECRET}\udcff",
    SECRET[:15],
    f"sha256:{digest_of(SECRET)[1:]}",
    f"sha-256:{digest_of(SECRET)}",
    f"{SECRET} nmae=search",
    f"{SECRET} name=a name=b",
    f"{SECRET} name=",
    f"{SECRET} name=a/b",
    f"{SECRET} requests_per_minute=0",
    f"{SECRET} tokens_per_minute=100,000",
    f"{SECRET} models=*",
    f"{SECRET} models=chat,",
    f"{SECRET} modles=chat,{MODEL}",
    f"{SECRET} models: chat, {MODEL}",
    f"{SECRET} models chat,{MODEL}",
    f"{SECRET} models=chat {MODEL}",
    f"{SECRET}models=chat,{MODEL}",
    f"models=chat,{MODEL}",
    "tokens_per_minute=100000",
]


def accepts(keys, secret):
    try:
        return bool(keys.find(secret))
    except GatewayError:
        return False


@pytest.mark.parametrize("entry", BAD_ENTRIES)
def test_a_bad_entry_costs_only_itself_and_is_not_quoted(tmp_path, caplog, entry):
    (file := tmp_path / "keys").write_text(KEY)
    running = Keys(file=file)
    file.write_text(f"{KEY}\n{entry}\n{OTHER_KEY}", errors="surrogateescape")
    for keys in (running, Keys(file=file)):
        assert accepts(keys, KEY) and accepts(keys, OTHER_KEY)
        assert not any(accepts(keys, word) for word in (entry, SECRET, MODEL))
        (problem,) = keys.problems
        assert "line 2" in problem and "s3cret" not in problem
    assert [record.facts["problem"] for record in caplog.records if record.msg == "key_refused"] == [problem] * 2


@pytest.mark.parametrize("entry", BAD_ENTRIES[:7])
def test_a_bad_entry_between_commas_costs_only_itself(entry):
    keys = Keys(f"{KEY},{entry},{OTHER_KEY}")
    assert accepts(keys, KEY) and accepts(keys, OTHER_KEY)
    assert "line 1, entry 2" in keys.problems[0]


@pytest.mark.parametrize(("text", "words"), [("", "no key"), ("short", "16 characters"), ("Our keys", "line 1")])
def test_with_no_good_key_it_does_not_start(tmp_path, text, words):
    (file := tmp_path / "keys").write_text(text)
    with pytest.raises(UsageError, match=words):
        Keys(file=file)


def test_a_hash_admits_its_secret_and_neither_itself_nor_a_short_one():
    hashes = [f"sha256:{sha256(secret.encode()).hexdigest()}" for secret in (KEY, "short", "")]
    keys = Keys(f"{hashes[0]} name=search models=chat, {MODEL} requests_per_minute=5\n{hashes[1]},{hashes[2]}")
    key = keys.find(KEY)
    assert (key.team, key.models, key.requests_per_minute) == ("search", {"chat", MODEL}, 5)
    assert not any(accepts(keys, word) for word in (*hashes, hashes[0][7:], "short", "", MODEL))


def test_a_key_listed_twice_must_say_the_same():
    assert accepts(Keys(f"{KEY},{KEY}"), KEY)
    keys = Keys(f"{KEY},{OTHER_KEY}\n{KEY} models=chat")
    assert not accepts(keys, KEY) and "other settings" in keys.problems[0]


async def test_a_key_may_come_in_either_header(http):
    for headers in [{"X-Api-Key": KEY, **bearer("none")}, {"X-Api-Key": "none", **bearer(KEY)}]:
        assert (await http.get("/models", headers=headers)).status_code == 200


async def test_a_bad_entry_and_a_lost_file_show_in_the_metrics_with_no_request(serve, tmp_path):
    (file := tmp_path / "keys").write_text(KEY)
    http = await serve(keys=Keys(file=file))
    for text, problems in [(KEY, 0), (f"{KEY}\nshort\ntwo words", 2), ("", 1), (None, 1), (KEY, 0)]:
        if text is None:
            file.unlink()
        else:
            file.write_text(text)
        assert await metric(http, "config_problems", config="keys") == problems


def test_the_command_makes_a_key_and_stores_only_its_hash(tmp_path):
    (file := tmp_path / "keys").write_text(KEY)  # with no line break at its end
    done = cli("gateway", "new-key", "search", "--models=chat,embed", "--tokens-per-minute=900", f"--keys-file={file}")
    secret, keys = done.stdout.strip(), Keys(file=file)
    key = keys.find(secret)
    assert (key.team, key.models, key.tokens_per_minute) == ("search", {"chat", "embed"}, 900)
    assert accepts(keys, KEY) and secret not in file.read_text()

    secret, entry = cli("gateway", "new-key", "ads").stdout.splitlines()
    assert Keys(entry).find(secret).team == "ads"
    done = cli("gateway", "new-key", "two words")
    assert (done.returncode, done.stdout) == (2, "") and "Traceback" not in done.stderr
