"""The keys here are made up."""

import pytest

from nimkit_doctor.redact import quote
from tests.doctor.test_after_install import LOGS, crashed
from tests.doctor.world import KEY, deployment, installed, planned, pod, said


def in_a_message(text, *objects):
    waiting = {"reason": "CreateContainerError", "message": f"it failed: {text} and stopped"}
    return installed(*objects, pods=[pod(state={"waiting": waiting})])


@pytest.mark.parametrize("line", [line for _, line in LOGS] + ["ValueError: unheard of"])
def test_a_log_is_not_quoted_beyond_the_words_of_a_signature(line):
    for log in (
        f"swordfish {line} swordfish",
        line.replace(" ", " swordfish ", 1),
        line.replace("/", "/swordfish"),
    ):
        assert "swordfish" not in repr(crashed(log))


@pytest.mark.parametrize(
    "text",
    [
        "nvapi-swordfish_0123",
        "hf_swordfishABC",
        "Authorization: Bearer swordfish",
        "Authorization: Basic swordfish==",
        "NGC_API_KEY=swordfish",
        '{"api_key": "sword fish swordfish"}',
        r"{\"token\":\"swordfish\"}",
        "password: swordfish",
        "--api-key swordfish",
        "http://user:p@ss-swordfish@proxy:3128",
        "https://cdn.example/layer?X-Amz-Signature=swordfish&a=b",
        "eyJhbGciOi.swordfish.abc",
        "swordfish0123456789abcdef",
    ],
)
def test_what_looks_like_a_key_is_masked_in_a_message(text):
    words = said(in_a_message(text), "setup")
    assert "swordfish" not in words
    assert "it failed:" in words
    assert "and stopped" in words


@pytest.mark.parametrize("value", [KEY, "the-registry-password", "typed into the values"])
def test_a_key_that_the_release_holds_is_masked_whatever_it_looks_like(value):
    findings = in_a_message(value, deployment(env={"MY_TOKEN": "typed into the values"}))
    assert value not in repr(findings)
    assert "it failed: [hidden] and stopped" in said(findings, "setup")


def test_a_key_that_was_pasted_as_a_name_is_masked():
    name = "nvapi-swordfish0123"
    assert "swordfish" not in repr(planned(deployment(imagePullSecrets=[{"name": name}]), secrets={name: None}))


def test_a_long_message_is_cut_only_after_masking():
    assert KEY[:8] not in quote("x " * 195 + KEY, [KEY])


def test_ordinary_messages_stay_whole():
    message = 'couldn\'t find key NGC_API_KEY in Secret ai/ngc-api; secret "ngc-api" not found in nim-5d9c7b-x2k4p'
    assert quote(message) == message
