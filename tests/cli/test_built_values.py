"""No command shows what a validator masks."""

import json
import sys

import pytest
from typer.testing import CliRunner

import nimkit
from nimkit_cli.app import app
from nimkit_jobs.user_code import load_object

CARD = "4111111111114242"
MODELS = """
from pydantic import BaseModel, Field, field_validator

class Payment(BaseModel):
    card: str = Field(pattern="^[0-9]+$")
    currency: str = "EUR"

    @field_validator("card")
    @classmethod
    def masked(cls, card):
        if card.startswith("0"):
            raise ValueError(f"{card} has no issuer")
        return "****" + card[-4:]

def start(client, **options):
    return client.session(Payment, **options)
"""
BUILT = {"card": "****4242", "currency": "EUR"}
COMMANDS = {
    "one prompt": ["generate", "--schema", "models.py:Payment", "Pay."],
    "file": ["generate", "--schema", "models.py:Payment", "--input", "in.txt", "--out", "written"],
    "chat": ["chat", "--schema", "models.py:Payment"],
    "assistant": ["chat", "--assistant", "models.py:start"],
    "eval": ["eval", "cases.yaml", "--assistant", "models.py:start", "--junit", "written"],
}


@pytest.fixture
def run(nim_mock, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "models.py").write_text(MODELS)
    (tmp_path / "in.txt").write_text("Pay.")
    (tmp_path / "written").touch()
    (tmp_path / "cases.yaml").write_text("- {prompt: Pay., expect: {card: other}}")
    nim_mock.respond(lambda body: {"card": CARD})

    def run(*arguments):
        done = CliRunner().invoke(app, [*arguments, "--url", nim_mock.url], input="Pay.\n")
        return done.exit_code, f"{done.output}{done.exception}{(tmp_path / 'written').read_text()}"

    return run


@pytest.mark.parametrize("command", COMMANDS)
def test_the_built_value_is_written(run, command):
    _, text = run(*COMMANDS[command])
    assert '"****4242"' in text and "41111" not in text


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ({"card": f"0{CARD}"}, "$.card: *** has no issuer"),
        ({"card": f"no. {CARD}"}, "$.card: must match the pattern"),
        ({"card": int(CARD)}, "$.card: expected string"),
        ({"card": [CARD] * 9}, "$.card: expected string"),
        (f'{{"card": "{CARD}" "currency": "EUR"}}', "syntax"),
        (f'{{"card": "{CARD}"}} {{"card": "{CARD}1"}}', "ambiguous"),
        (f"The card is {CARD}.", "no_json"),
    ],
)
def test_an_error_names_its_cause_and_not_the_value(run, nim_mock, command, reply, cause):
    nim_mock.respond(lambda body: reply)
    status, text = run(*COMMANDS[command])
    assert status == 1 and cause in text
    assert "4111" not in text and "1111" not in text


def test_eval_compares_the_built_value(run, tmp_path):
    (tmp_path / "cases.yaml").write_text(json.dumps([{"prompt": "Pay.", "expect": {"equals": BUILT}}]))
    assert run(*COMMANDS["eval"])[0] == 0


def test_a_trace_is_compared_as_the_type_builds_it(run, nim_mock):
    with nimkit.Client(nim_mock.url, trace="t.jsonl", trace_content=True) as client:
        client.generate(load_object("models.py:Payment"), "Pay.")
    assert run("eval", "t.jsonl", "--schema", "models.py:Payment")[0] == 0
    nim_mock.respond(lambda body: {"card": "5555"})
    status, text = run("eval", "t.jsonl", "--schema", "models.py:Payment")
    assert status == 1 and "****4242" in text and "4111" not in text
