import json

import pytest

from nimkit_mock import PROFILES, Fault, Mock
from tests.mock.support import ORDER, choice, constrained, events, get, http, post, say
from tests.support import rows

NONCE = {
    "type": "object",
    "properties": {"k": {"enum": ["qzxwvb"]}},
    "required": ["k"],
    "additionalProperties": False,
}
MODES = [
    {"nvext": {"guided_json": NONCE}},
    {"guided_json": NONCE},
    {"structured_outputs": {"json": NONCE}},
    constrained(NONCE, strict=True),
    {"response_format": {"type": "json_object"}},
]
# For each mode above: Constrains, gives any Json, is Ignored, or is Rejected.
BEHAVIOUR = {
    "nim-1-early": "CRRRJ",
    "nim-1-late": "CCICJ",
    "nim-2-vllm": "IICCJ",
    "nim-2-sglang": "IIICJ",
    "nim-3-dynamo": "RCRCJ",
    "hosted": "RIICI",
    "vllm-0.6": "RCRIJ",
    "trtllm": "RRRJJ",
    "openai-strict": "RRRCJ",
    "ignores-all": "IIIII",
}


def verdict(response):
    if response.status_code == 400:
        return "R"
    text = response.json()["choices"][0]["message"]["content"]
    return "C" if "qzxwvb" in text else "J" if text.startswith("{") else "I"


@pytest.mark.parametrize("profile", PROFILES)
def test_each_mode_is_enforced_ignored_or_rejected(profile):
    with Mock(profile) as mock:
        answers = [post(mock, "Say hi, not in JSON.", **mode) for mode in MODES]
    assert "".join(map(verdict, answers)) == BEHAVIOUR[profile]
    assert {answer.headers["X-Nimkit-Mock"] for answer in answers} == {profile}


def test_an_upgrade_changes_the_server_behind_one_url(nim_mock):
    assert verdict(post(nim_mock, **MODES[0])) == "I"
    nim_mock.configure(profile="nim-1-early")
    assert verdict(post(nim_mock, **MODES[0])) == "C"
    assert "\nnum_requests_running" in get(nim_mock, "/v1/metrics").text


@pytest.mark.parametrize(
    ("profile", "keys"),
    [
        ("nim-1-early", {"object", "message", "type", "param", "code"}),
        ("nim-2-vllm", {"error"}),
        ("nim-3-dynamo", {"message", "type", "code"}),
        ("hosted", {"status", "title"}),
    ],
)
def test_errors_come_in_the_servers_shape(profile, keys):
    with Mock(profile) as mock:
        mock.script(Fault("429", retry_after=2))
        response = post(mock)
    assert (response.status_code, response.headers["Retry-After"], set(response.json())) == (429, "2", keys)


@pytest.mark.parametrize(
    ("profile", "words"),
    [
        ("vllm-0.6", "you requested 105 tokens (100 in the messages, 5 in the completion)"),
        ("nim-2-vllm", "your prompt contains at least 100 input tokens"),
        ("nim-2-sglang", "Requested token count exceeds"),
        ("nim-3-dynamo", "your messages resulted in"),
        ("hosted", "max_tokens must be at least 1, got -50"),
    ],
)
def test_overflow_is_refused_in_the_servers_words(profile, words):
    with Mock(profile, max_model_len=50) as mock:
        response = post(mock, "word" * 100, max_tokens=5)
    assert response.status_code == 400
    assert words in response.text


def test_new_vllm_trims_a_budget_that_old_vllm_refuses(nim_mock):
    nim_mock.configure(max_model_len=12)
    assert choice(nim_mock, max_tokens=12)["finish_reason"] == "length"
    nim_mock.configure(profile="vllm-0.6")
    assert post(nim_mock, max_tokens=12).status_code == 400


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"type": "array"}, "type: "),
        (ORDER | {"additionalProperties": True}, "'additionalProperties' is required"),
        (ORDER | {"required": ["customer"]}, "Missing 'size'"),
        (NONCE | {"properties": {"k": {"allOf": [{}]}}}, "'allOf' is not permitted"),
        (NONCE | {"properties": {"k": {"enum": list(range(1001))}}}, "at most 1000 enum values"),
    ],
)
def test_openai_holds_a_strict_schema_to_its_rules(schema, words):
    with Mock("openai-strict") as mock:
        assert words in post(mock, **constrained(schema, strict=True)).json()["error"]["message"]
        assert not say(mock, **constrained(schema)).startswith("{")


# Real vLLM hands these to xgrammar, which takes them and enforces less. llguidance refuses them.
XGRAMMAR_ONLY = {"keyword/not", "keyword/if", "keyword/pattern_lookahead", "stream/error_lookahead"}
# NIM adds the first two to the engine's routes and moves the next two; the mock has no Responses API.
OTHER_ROUTES = ("/v1/health/ready", "/v1/metadata", "/version", "/metrics", "/v1/responses")


def gist(status, text, request):
    """What a client can act on: the status, the error's shape and opening words, the constant that won."""
    chunks = events(text) if text.startswith("data:") else [json.loads(text or "{}")]
    if error := chunks[0].get("error"):
        is_validation = "validation error" in error["message"] or "JSON decode" in error["message"]
        return status, sorted(error), error["code"], is_validation or error["message"].split()[:3]
    said = json.dumps([chunk.get("choices") for chunk in chunks])
    return status, sorted(word for word in nonces(request) if word in said)


def nonces(value):
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from nonces(item)
    elif isinstance(value, str):
        words = value.replace('"', " ").split()
        yield from (word for word in words if len(word) == 6 and word.isalpha() and not {*"aeiou"} & {*word})


def test_the_vllm_profile_answers_as_the_real_engine_did():
    captured = rows("captures/vllm-0.32.0.jsonl")
    compared = [row for row in captured if row["request"]["path"] not in OTHER_ROUTES]
    differ = {}
    small_model = {"model": "HuggingFaceTB/SmolLM2-135M-Instruct", "max_model_len": 2048, "token_chars": 2}
    with Mock(**small_model) as mock, http(mock) as client:
        for row in compared:
            request, sent = row["request"], row["request"].get("body")
            content = sent if isinstance(sent, str | None) else json.dumps(sent)
            ours = client.request(request["method"], request["path"], content=content)
            theirs = row.get("sse") or json.dumps(row["body"] or {})
            pair = gist(ours.status_code, ours.text, sent), gist(row["status"], theirs, sent)
            if pair[0] != pair[1]:
                differ[row["name"]] = pair
    assert len(compared) > 90
    assert differ.keys() == XGRAMMAR_ONLY, differ
