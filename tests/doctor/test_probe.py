import socket
from urllib.parse import urlsplit

import pytest

from nimkit_doctor.facts import Answer, Unknown
from nimkit_doctor.probe import ask, tunnel
from nimkit_mock import Mock


def connector(mock):
    address = urlsplit(mock.url)
    return lambda: socket.create_connection((address.hostname, address.port))


def probed(**settings):
    with Mock(model="llama", **settings) as mock, tunnel(connector(mock)) as url:
        assert url.startswith("http://127.0.0.1:")
        return ask(url)


@pytest.mark.parametrize(
    ("profile", "mode"), [("nim-2-vllm", "json_schema"), ("nim-1-early", "nvext"), ("ignores-all", "prompt")]
)
def test_the_probe_reaches_the_server_through_the_tunnel(profile, mode):
    assert probed(profile=profile) == Answer("llama", mode, conclusive=True)


def test_the_callers_own_model_and_key_are_not_sent_to_a_pod(monkeypatch):
    monkeypatch.setenv("NIM_MODEL", "another")
    monkeypatch.setenv("NIM_API_KEY", "for-another-server")
    assert probed().model == "llama"
    with pytest.raises(Unknown, match="wants a key"):
        probed(api_key="for-another-server")


def test_a_server_that_refuses_every_completion_gives_an_error():
    assert "500" in probed(faults={"500": 1}).error


def test_a_busy_server_is_unknown():
    with pytest.raises(Unknown, match="busy"):
        probed(faults={"503": 1})


def test_a_tunnel_that_breaks_is_not_blamed_on_the_server():
    def connect():
        if not ends:
            raise Unknown("The port-forward failed.")
        return ends.pop()

    ends = list(socket.socketpair())
    ends.pop().close()
    with pytest.raises(Unknown, match="port-forward"), tunnel(connect) as url:
        ask(url)
        ask(url)
