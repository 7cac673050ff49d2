"""What may be said about a call. `facts` holds nothing that a user or a model wrote; `content` adds that."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, Literal, TypeAlias

from orjson import Fragment

from nimkit.engine import Call, Report
from nimkit.errors import GuardrailViolation, NimkitError, OutputError
from nimkit.schema import Contract
from nimkit.schema.nodes import compact
from nimkit.schema.strict import WRAPPER_KEY
from nimkit.types.result import Attempt

VERSION = 1

Record: TypeAlias = dict[str, Any]

_PATH_STEP = re.compile(r'\.([^.\[]+)|\[("(?:[^"\\]|\\.)*")\]|\[\d+\]')
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")


@dataclass(slots=True)
class Ending:
    """A call that is over."""

    call: Call[Any]
    report: Report[Any]
    session: str | None
    began: float
    seconds: float

    @property
    def error(self) -> BaseException | None:
        """What ended the call, or what its fallback stood in for."""
        result = self.report.result
        return result.error if result else self.report.error

    @property
    def dropped_paths(self) -> list[str]:
        """Of the values that an extraction dropped, with nothing in them that the model wrote."""
        result = self.report.result
        if result is None or not result.dropped:
            return []
        return [_masked(dropped.path, self.call.whole_contract) for dropped in result.dropped]

    @property
    def outcome(self) -> Literal["ok", "fallback", "failed", "cancelled"]:
        if self.error is None:
            return "ok"
        if self.report.result:
            return "fallback"
        return "failed" if isinstance(self.error, Exception) else "cancelled"


def kind_of(error: BaseException) -> str:
    """One word for a failure: `shape`, `truncated`, `server_busy`, `guardrail_violation` and so on."""
    return error.kind if isinstance(error, OutputError) else _WORD_START.sub("_", type(error).__name__).lower()


def facts(ending: Ending) -> Record:
    contract, report, error = ending.call.whole_contract, ending.report, ending.error
    tools = [run.name for run in report.tools]
    attempts = []
    prompt = completion = cached = 0
    for attempt in report.attempts:
        attempts.append(_attempt(attempt, contract, tools))
        usage = attempt.usage
        prompt += usage.prompt_tokens
        completion += usage.completion_tokens
        cached += usage.cached_tokens
    record = {
        "version": VERSION,
        "time": datetime.fromtimestamp(ending.began, UTC),
        "session": ending.session,
        "contract": contract.name,
        "fingerprint": contract.fingerprint,
        "model": report.model,
        "mode": report.attempts[-1].mode if attempts else None,
        "outcome": ending.outcome,
        "error": {"kind": kind_of(error)} if isinstance(error, Exception) else None,
        "downgrades": [{"mode": step.mode, "reason": step.reason} for step in report.downgrades],
        "attempts": attempts,
        "tools": tools,
        "seconds": ending.seconds,
        "usage": {"prompt_tokens": prompt, "completion_tokens": completion, "cached_tokens": cached},
    }
    if ending.call.is_extraction:
        record["dropped"] = ending.dropped_paths
    if isinstance(error, GuardrailViolation):
        record["error"] = {"kind": kind_of(error), "stage": error.stage, "guardrail": error.name}
    return record


def content(ending: Ending) -> Record:
    call, report = ending.call, ending.report
    record = facts(ending)
    record["messages"] = report.prompt
    record["schema"] = _schema(call.whole_contract)
    if call.settings.fields:
        record["fields"] = call.settings.fields
    for entry, attempt in zip(record["attempts"], report.attempts, strict=True):
        entry["request"] = Fragment(attempt.request_json)
        entry["text"] = attempt.text
        if attempt.reasoning:
            entry["reasoning"] = attempt.reasoning
        if attempt.problems:
            entry["problems"] = attempt.problems
        if attempt.tool_calls:
            entry["tool_calls"] = attempt.tool_calls
    if report.downgrades:
        record["downgrades"] = list(map(asdict, report.downgrades))
    if isinstance(ending.error, NimkitError):  # the text of any other exception may hold secrets
        record["error"]["message"] = str(ending.error)
    if report.result is not None:
        # The model's own digits. In valid JSON a line break can only be white space.
        record["value"] = Fragment(report.result.json.replace("\n", "").replace("\r", ""))
        if report.result.dropped:
            record["dropped_values"] = Fragment(compact([dropped.value for dropped in report.result.dropped]))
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
    if attempt.error in ("shape", "semantic", "unstated"):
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
