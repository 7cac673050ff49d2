"""A request, checked as the server would check it."""

from dataclasses import dataclass
from typing import Any

from nimkit_mock.constraints import constraint_of
from nimkit_mock.errors import Rejection
from nimkit_mock.grammar import ANY_OBJECT, Constraint
from nimkit_mock.quirks import without_lost_system
from nimkit_mock.rules import check_rules
from nimkit_mock.settings import Settings

_NO_TOOL_PARSER = '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'


@dataclass(frozen=True, slots=True)
class CompletionRequest:
    body: dict[str, Any]
    settings: Settings  # as they were on arrival, so that an upgrade never splits an answer
    messages: list[tuple[str, str]]  # role and text
    constraint: Constraint | None
    tools: list[dict[str, Any]]  # the functions that the model may call
    must_call: bool
    prompt_tokens: int
    budget: int
    is_chat: bool
    is_probe: bool

    @property
    def streamed(self) -> bool:
        return bool(self.body.get("stream"))

    @property
    def uses_tool_parser(self) -> bool:
        return bool(self.body.get("tools")) and self.body.get("tool_choice") in (None, "auto")

    @property
    def wants_logprobs(self) -> bool:
        return self.is_chat and self.body.get("logprobs") is True

    def stream_option(self, name: str) -> bool:
        options = self.body.get("stream_options")
        return isinstance(options, dict) and bool(options.get(name))


def read_request(body: dict[str, Any], settings: Settings, *, is_chat: bool, is_probe: bool) -> CompletionRequest:
    try:
        if is_chat:
            messages = _messages(body["messages"])
            check_rules(body, settings.rules)
        else:
            messages = [("user", _text(body["prompt"]))]
        constraint = constraint_of(body, settings.server)
        tools, must_call = _tools(body, settings)
        if (temperature := body.get("temperature") or 0) < 0:
            raise Rejection(f"temperature must be non-negative, got {temperature}.")
    except KeyError as error:
        raise Rejection(f"1 validation error:\n  {{'loc': {error}, 'msg': 'Field required'}}") from error
    except (TypeError, AttributeError, RecursionError) as error:
        raise Rejection(f"1 validation error:\n  a field has the wrong type: {error}") from error
    openai_json_mode = settings.server.strict and constraint is ANY_OBJECT
    if openai_json_mode and not any("json" in text.lower() for _, text in messages):
        raise Rejection(
            "'messages' must contain the word 'json' in some form, to use 'response_format' of type 'json_object'."
        )
    if must_call:  # vLLM calls the tool, and drops the schema
        if body.get("structured_outputs") and constraint:
            raise Rejection("You can only either use constraints for structured outputs or tools, not both.")
        constraint = None
    elif constraint and not settings.server.strict:
        tools = []  # the grammar leaves the model no way to call one
    if "system_lost_after_tool" in settings.quirks:
        messages = without_lost_system(messages)
    prompt = sum(settings.tokens(len(text)) for _, text in messages) or 1
    budget = _budget(body, prompt, settings)
    return CompletionRequest(body, settings, messages, constraint, tools, must_call, prompt, budget, is_chat, is_probe)


def _messages(messages: Any) -> list[tuple[str, str]]:
    if not messages:
        raise Rejection("messages must hold at least one message.")
    return [(message["role"], _text(message.get("content"))) for message in messages]


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    texts = [part if isinstance(part, str) else part.get("text", "") for part in content or ()]
    return "\n".join(texts)


def _tools(body: dict[str, Any], settings: Settings) -> tuple[list[dict[str, Any]], bool]:
    tools = {tool["function"]["name"]: tool["function"] for tool in body.get("tools") or ()}
    choice = body.get("tool_choice") or "auto"
    if not tools or choice == "none":
        return [], False
    if isinstance(choice, dict):
        if (name := choice["function"]["name"]) not in tools:
            raise Rejection("The tool specified in `tool_choice` does not match any of the specified `tools`")
        return [tools[name]], True
    if choice == "auto" and not settings.tool_parser:
        raise Rejection(_NO_TOOL_PARSER)
    return list(tools.values()), choice == "required"


def _budget(body: dict[str, Any], prompt: int, settings: Settings) -> int:
    asked = body.get("max_completion_tokens")
    if asked is None:
        asked = body.get("max_tokens")
    if asked is not None and (not isinstance(asked, int) or asked < 1):
        raise Rejection(f"max_tokens must be at least 1, got {asked}.")
    server = settings.server
    limit = settings.max_model_len
    output = asked or 0
    room = limit - prompt
    if room < 1 or (output > room and not server.trims_budget):
        counts = {"limit": limit, "prompt": prompt, "output": output, "room": room}
        raise Rejection(server.overflow.format(total=prompt + output, **counts))
    if output > limit:
        raise Rejection(
            f"max_tokens={asked} cannot be greater than max_model_len={limit}. Please request fewer output tokens."
        )
    return min(output or room, room)
