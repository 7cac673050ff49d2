"""The SDK's requests, and the mock's rules, against the chat templates of real models."""

import pytest
from jinja2 import TemplateError

import nimkit
from nimkit_mock import NOTATIONS, RULES, Fault, Mock, ToolCall
from tests.mock.histories import BREAKING, ORDINARY, TOOLS, USER, A, calls, result
from tests.mock.support import post
from tests.templates.rendering import GEMMA_2, TEMPLATES, load, render
from tests.templates.turns import ANSWER, SCENARIOS, SYSTEM, WRONG, Conversation, Stock

NEMO = "mistralai-Mistral-Nemo-Instruct-2407"


def behind_template(template, model, must_be_shown, *, loses_system_text=False):
    """A responder that refuses what the template refuses, and fails the test if the prompt lacks something."""

    def respond(body):
        try:
            prompt = render(template, body)
        except TemplateError as error:
            return Fault("400", message=str(error))
        if loses_system_text and body["messages"][-1]["role"] == "tool":
            prompt += body["messages"][0]["content"]  # excused: see docs/troubleshooting.md
        assert [text for text in must_be_shown if text not in prompt] == [], prompt
        return model(body)

    return respond


def refusal(name, messages):
    try:
        render(load(name), {"messages": messages, "tools": TOOLS})
    except TemplateError as error:
        return str(error)
    return None


@pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("name", TEMPLATES)
def test_turns_complete_and_the_model_is_shown_everything(name, scenario, streamed):
    template, conversation = load(name), Conversation(SCENARIOS[scenario])
    # Llama is served with the parser llama3_json.
    quirks = ["streamed_json_as_call"] if TEMPLATES[name] == "llama-3" else []
    with Mock(quirks=quirks) as mock:
        shown = conversation.must_be_shown
        mock.respond(behind_template(template, conversation.respond, shown, loses_system_text=name == NEMO))
        conversation.hold(mock, streamed=streamed)


@pytest.mark.parametrize("first_reply", ["", WRONG])
@pytest.mark.parametrize("name", [*TEMPLATES, GEMMA_2])
def test_a_call_without_tools_is_repaired(name, first_reply):
    template, replies = load(name), iter([first_reply, ANSWER.model_dump()])
    prompt = [{"role": "system", "content": SYSTEM}, USER]
    shown = [SYSTEM, USER["content"], "units_in_stock"]
    with Mock() as mock, nimkit.Client(mock.url) as client:
        mock.respond(behind_template(template, lambda body: next(replies), shown))
        assert client.generate(Stock, prompt).value == ANSWER


@pytest.mark.parametrize("name", TEMPLATES)
def test_the_mocks_family_refuses_whatever_the_template_does(name):
    family = TEMPLATES[name]
    with Mock(rules=[family] if family else []) as mock:
        for label, messages in BREAKING.items():
            if label == "user_required":  # Llama and Nemotron trip over a lone system message, with no rule for it
                continue
            if refusal(name, messages):
                assert post(mock, messages=messages).status_code == 400, label
    assert [refusal(name, messages) for messages in ORDINARY.values()] == [None] * len(ORDINARY)


@pytest.mark.parametrize(
    ("rule", "name"),
    [
        ("one_call_per_message", "meta-llama-Llama-3.1-8B-Instruct"),
        ("alternating_roles", "Mistral-Small-3.2-24B-Instruct-2506"),
        ("nine_character_ids", "Mistral-Small-3.2-24B-Instruct-2506"),
        ("no_empty_assistant", "mistralai-Ministral-3-14B-Reasoning-2512"),
        ("system_first", "Qwen3.5-4B"),
        ("user_required", "Qwen3.5-4B"),
        ("no_developer_role", "Qwen3.5-4B"),
        ("no_channel_tags", "openai-gpt-oss-120b"),
        ("result_follows_call", "openai-gpt-oss-120b"),
        ("no_system_role", GEMMA_2),
    ],
)
def test_a_rule_has_the_templates_own_words(rule, name):
    assert refusal(name, BREAKING[rule]).startswith(RULES[rule].words)


def test_mistral_nemo_loses_the_system_text_after_a_result():
    template = load(NEMO)
    assert "Be brief." in render(template, {"messages": ORDINARY["a second turn"]})
    assert "Be brief." not in render(template, {"messages": ORDINARY["one call"]})


@pytest.mark.parametrize(
    ("notation", "name"),
    [
        ("llama-json", "meta-llama-Llama-3.3-70B-Instruct"),
        ("hermes", "Qwen-Qwen3-0.6B"),
        ("qwen3-xml", "Qwen3-Coder"),
        ("nemotron", "NVIDIA-Nemotron-Nano-v2"),
        ("mistral", "mistralai-Ministral-3-14B-Reasoning-2512"),
        ("gpt-oss", "openai-gpt-oss-120b"),
        ("deepseek", "deepseek-ai-DeepSeek-V3.1"),
        ("gemma-4", "google-gemma-4-31B-it"),
    ],
)
def test_a_notation_is_the_templates_own(notation, name):
    prompt = render(load(name), {"messages": [USER, calls(A), result(A)]})
    assert NOTATIONS[notation](ToolCall("count", {"item": "bolt"})) in prompt
