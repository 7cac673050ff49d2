"""The pretend model: what is said in answer to a call, and what goes wrong."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from random import Random
from zlib import crc32

from nimkit_mock.call import Call
from nimkit_mock.damage import DAMAGE, Answer
from nimkit_mock.errors import BadGrammar
from nimkit_mock.grammar import compiled
from nimkit_mock.script import Fault, Reply, Script, ToolCall, as_reply
from nimkit_mock.writer import schema_in, validator, write

_VARIANTS = 8  # answers to one schema: few enough to be cached, and chosen by the prompt alone
_REMEMBERED = 1024
_QUOTED = 200  # characters by which a spoilt reply is known again
_THOUGHT = "The request is clear, so I will answer it in the form that was asked for."


class Model:
    def __init__(self, script: Script, injected: Counter[str], seed: int) -> None:
        self._script, self._injected = script, injected
        self.dice = Random(seed)
        self._spoilt: dict[str, None] = {}

    def answer(self, call: Call) -> tuple[Reply, Fault | None]:
        if call.constraint:
            try:
                compiled(call.constraint)
            except (ValueError, TypeError) as error:
                raise BadGrammar(call.settings.server.bad_grammar.format(error=error)) from error
        step = None if call.is_probe else self._script.next(call.body, required=call.settings.script_only)
        if step is None and not call.is_probe and (kind := self._draw(call.settings.faults)):
            step = Fault(kind)
        if not isinstance(step, Fault):
            return (self._generate(call, may_spoil=not call.is_probe) if step is None else as_reply(step)), None
        reply = self._generate(call, may_spoil=False) if step.reply is None else as_reply(step.reply)
        if step.kind == "202" and call.streamed:  # nobody polls for a stream
            return reply, None
        self._injected[step.kind] += 1
        return reply, step

    def _draw(self, rates: Mapping[str, float]) -> str | None:
        if rates:
            roll = self.dice.random()
            for kind, rate in rates.items():
                if (roll := roll - rate) < 0:
                    return kind
        return None

    def _generate(self, call: Call, *, may_spoil: bool) -> Reply:
        prompt = f"{call.body.get('seed')}{call.messages[-1][1]}".encode(errors="replace")
        seed = call.settings.seed * _VARIANTS + crc32(prompt) % _VARIANTS
        if _wants_tool(call):
            reply = Reply(tool_calls=[_tool_call(call, seed)])
        else:
            asked = schema_in(call.messages)
            reply = write(asked, call.constraint, seed, call.settings.prose_words)
            kind = self._draw(call.settings.damage) if may_spoil else None
            if kind and not self._is_repair(call):
                reply = self._spoil(call, reply, kind, asked, seed) or reply
        return replace(reply, reasoning=_THOUGHT) if _thinks(call) else reply

    def _spoil(self, call: Call, good: Reply, kind: str, asked: str | None, seed: int) -> Reply | None:
        constraint, settings = call.constraint, call.settings
        schema = asked or (constraint.source if constraint and constraint.kind == "json" else None)
        if schema is None or not good.text or not _is_json(good.text):
            return None

        def another() -> str | None:
            others = (write(asked, constraint, seed + n, settings.prose_words).text for n in range(1, 5))
            return next((text for text in others if text != good.text), None)

        outcome, spoil = DAMAGE[kind]
        room = call.budget * settings.token_chars
        if (spoilt := spoil(Answer(good.text, schema, validator(schema), another, room))) is None:
            return None
        reply = as_reply(spoilt)
        text = reply.text or ""
        if len(text) > room and outcome != "truncated":
            return None  # the token limit would change the outcome
        whole = reply.finish_reason != "length"
        if constraint and outcome != "refused" and not compiled(constraint).allows(text, whole=whole):
            return None  # the grammar would have stopped it
        self._injected[outcome] += 1
        self._remember(text.strip()[:_QUOTED], call)
        return reply

    def _remember(self, quote: str, call: Call) -> None:
        if not any(quote in text for _, text in call.messages):
            self._spoilt[quote] = None
            if len(self._spoilt) > _REMEMBERED:
                del self._spoilt[next(iter(self._spoilt))]

    def _is_repair(self, call: Call) -> bool:
        """A call at temperature 0 that shows the model one of its own spoilt replies."""
        if call.body.get("temperature") != 0:
            return False
        recent = "\n".join(text for _, text in call.messages[-2:])
        return any(quote in recent for quote in self._spoilt)


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def _wants_tool(call: Call) -> bool:
    """Once a turn, unless the caller insists."""
    return call.must_call or (bool(call.tools) and call.messages[-1][0] == "user")


def _tool_call(call: Call, seed: int) -> ToolCall:
    question = call.messages[-1][1].lower()
    tool = max(call.tools, key=lambda tool: sum(word in question for word in str(tool["name"]).split("_")))
    parameters = tool.get("parameters")
    return ToolCall(tool["name"], write(json.dumps(parameters), None, seed, 1).text if parameters else {})


def _thinks(call: Call) -> bool:
    style = call.settings.thinking
    if style == "none" or (style == "tags" and call.constraint):  # with no parser, a grammar bars thought
        return False
    match call.body:
        case {"chat_template_kwargs": {"enable_thinking": False} | {"thinking": False}}:
            return False
        case {"reasoning_effort": "none"}:
            return False
    instructions = "".join(text for role, text in call.messages if role == "system")
    return "/no_think" not in instructions and "detailed thinking off" not in instructions
