"""What may be said about a call. `facts` holds nothing that a user or a model wrote; `content` adds that."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from orjson import Fragment

from nimkit.errors import GuardrailViolation, NimkitError, OutputError
from nimkit.protocol.request import Message
from nimkit.schema import Contract
from nimkit.schema.nodes import compact
from nimkit.schema.strict import WRAPPER_KEY
from nimkit.types.result import Attempt, Result, ToolRun

if TYPE_CHECKING:
    from nimkit.engine.call import Call

VERSION = 1

Record: TypeAlias = dict[str, Any]

_PATH_STEP = re.compile(r'\.([^.\[]+)|\[("(?:[^"\\]|\\.)*")\]|\[\d+\]')
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")


@dataclass(slots=True)
class Ending:
    """A call that is over. It has both a result and an error if a fallback stood in."""

    call: Call[Any]
    messages: Sequence[Message]
    session: str | None
    began: float
    seconds: float
    result: Result[Any] | None
    error: BaseException | None

    @property
    def outcome(self) -> Literal["ok", "fallback", "failed", "cancelled"]:
        if self.result is not None:
            return "ok" if self.error is None else "fallback"
        return "failed" if isinstance(self.error, Exception) else "cancelled"

    @property
    def tools(self) -> Sequence[ToolRun]:
        if self.result is not None:
            return self.result.tools
        return self.error.tools if isinstance(self.error, NimkitError) else ()


def kind_of(error: BaseException) -> str:
    """One word for a failure: `shape`, `truncated`, `server_busy`, `guardrail_violation` and so on."""
    return error.kind if isinstance(error, OutputError) else _WORD_START.sub("_", type(error).__name__).lower()


def facts(ending: Ending) -> Record:
    call, error = ending.call, ending.error
    attempts, tools = [], [run.name for run in ending.tools]
    prompt = completion = cached = 0
    for attempt in call.attempts:
        attempts.append(_attempt(attempt, call.contract, tools))
        usage = attempt.usage
        prompt += usage.prompt_tokens
        completion += usage.completion_tokens
        cached += usage.cached_tokens
    record = {
        "version": VERSION,
        "time": datetime.fromtimestamp(ending.began, UTC),
        "session": ending.session,
        "contract": call.contract.name,
        "fingerprint": call.contract.fingerprint,
        "model": call.server.model,
        "mode": call.attempts[-1].mode if attempts else None,
        "outcome": ending.outcome,
        "error": {"kind": kind_of(error)} if isinstance(error, Exception) else None,
        "downgrades": [{"mode": step.mode, "reason": step.reason} for step in call.rungs.downgrades],
        "attempts": attempts,
        "tools": tools,
        "seconds": ending.seconds,
        "usage": {"prompt_tokens": prompt, "completion_tokens": completion, "cached_tokens": cached},
    }
    if isinstance(error, GuardrailViolation):
        record["error"] = {"kind": kind_of(error), "stage": error.stage, "guardrail": error.name}
    return record


def content(ending: Ending) -> Record:
    call, record = ending.call, facts(ending)
    record["messages"] = ending.messages
    record["schema"] = _schema(call.contract)
    if call.settings.fields:
        record["fields"] = call.settings.fields
    for entry, attempt in zip(record["attempts"], call.attempts, strict=True):
        entry["text"] = attempt.text
        if attempt.reasoning:
            entry["reasoning"] = attempt.reasoning
        if attempt.problems:
            entry["problems"] = attempt.problems
        if attempt.tool_calls:
            entry["tool_calls"] = attempt.tool_calls
    if call.rungs.downgrades:
        record["downgrades"] = list(map(asdict, call.rungs.downgrades))
    if isinstance(ending.error, NimkitError):  # the text of any other exception may hold secrets
        record["error"]["message"] = str(ending.error)
    if ending.result is not None:
        # The model's own digits. In valid JSON a line break can only be white space.
        record["value"] = Fragment(ending.result.json.replace("\n", "").replace("\r", ""))
    return record


def _attempt(attempt: Attempt, contract: Contract[Any], known_tools: Sequence[str]) -> Record:
    usage = attempt.usage
    entry: Record = {
        "outcome": attempt.error or ("ok" if attempt.how else "tools"),
        "how": attempt.how,
        "mode": attempt.mode,
        "repair": attempt.repair,
        "finish_reason": attempt.finish_reason,
        "seconds": attempt.seconds,
        "usage": {"prompt_tokens": usage.prompt_tokens, "completion_tokens": usage.completion_tokens},
    }
    if attempt.fixes:
        entry["fixes"] = attempt.fixes
    if attempt.error in ("shape", "semantic"):
        entry["paths"] = list(dict.fromkeys(_masked(problem.path, contract) for problem in attempt.problems))
    if attempt.tool_calls:  # a model can make up a name
        entry["tools"] = [asked.name if asked.name in known_tools else "*" for asked in attempt.tool_calls]
    return entry


def _masked(path: str, contract: Contract[Any]) -> str:
    """The path with `*` for each index, and for each key that the model chose and the contract does not name."""

    def spell(step: re.Match[str]) -> str:
        key = f'"{step[1]}"' if step[1] else step[2]
        if not key:
            return "[*]"
        return step[0] if f"{key}:" in contract.text or step[1] == WRAPPER_KEY else ".*"

    return "$" + "".join(map(spell, _PATH_STEP.finditer(path)))


@lru_cache(256)
def _schema(contract: Contract[Any]) -> Fragment:
    return Fragment(compact(contract.schema).encode())
