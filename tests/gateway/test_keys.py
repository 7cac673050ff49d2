import pytest

from nimkit import UsageError
from nimkit_gateway import Keys
from tests.gateway.support import CHAT, KEY, OTHER_KEY, bearer, chat, error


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


@pytest.mark.parametrize("text", ["a\nb", "a,b\n", "\ufeffa\r\n\r\n b \r\n", "a\rb", "# Our keys\na  # Ada, Eve\nb,"])
def test_a_file_as_people_save_it(tmp_path, text):
    (file := tmp_path / "keys").write_bytes(text.encode())
    keys = Keys(file=file)
    assert keys.caller("a") != keys.caller("b")
    with pytest.raises(Exception, match="valid key"):
        keys.caller("Eve")


@pytest.mark.parametrize("text", ["", "s3cret;other", "s3cret other", '"s3cret"', "Our keys\ns3cret"])
def test_a_file_with_no_clear_keys_stops_the_start_and_is_not_quoted(tmp_path, text):
    (file := tmp_path / "keys").write_text(text)
    with pytest.raises(UsageError, match=r"line 1|no key") as raised:
        Keys(file=file)
    assert "s3cret" not in str(raised.value).replace(str(file), "")
