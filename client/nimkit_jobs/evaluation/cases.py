"""Cases from YAML, JSON, JSON Lines or a trace. Unknown keys are refused: a misspelt `expect` would always pass."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from nimkit import UsageError
from nimkit.observe import read_trace
from nimkit_jobs.assistants import Assistant, load_assistant
from nimkit_jobs.files import read_document, read_json_lines, read_lines

M = TypeVar("M", bound=BaseModel)


class _Closed(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Turn(_Closed):
    """`expect` is for the answer; `called` lists tools by name, or as {name: what to expect of the arguments}."""

    prompt: str | list[dict[str, Any]] = ""
    expect: Any = Field(default_factory=dict)
    called: list[str | dict[str, Any]] | None = None
    extra_body: dict[str, Any] = Field(default_factory=dict)


class _Setup(_Closed):
    assistant: str | None = None
    contract: str | dict[str, Any] | None = Field(default=None, alias="schema")
    system: str | None = None
    tools: list[str] = Field(default_factory=list)

    def load(self, folder: Path, flags: Mapping[str, Any]) -> Assistant:
        """Each flag replaces its own key. An assistant and the other three keys replace each other."""

        def beside(reference: str) -> str:
            return str(folder / reference) if re.search(r"\.(py:|json$|ya?ml$)", reference, re.I) else reference

        if "function" in flags:
            return load_assistant(**flags)
        function = beside(self.assistant) if self.assistant and not flags else None
        contract = beside(self.contract) if isinstance(self.contract, str) else self.contract
        parts: dict[str, Any] = {"schema": contract, "system": self.system, "tools": list(map(beside, self.tools))}
        return load_assistant(function, **{**parts, **flags})


class _Written(_Setup, Turn):
    name: str | None = None
    turns: list[Turn] = Field(default_factory=list)


class _File(_Setup):
    cases: list[Any]


@dataclass(frozen=True)
class Case:
    name: str
    assistant: Assistant
    turns: list[Turn]


def read_cases(path: Path, **given: Any) -> list[Case]:
    """What is `given`, as for `load_assistant`, replaces what the file says."""
    flags = {name: value for name, value in given.items() if value}
    if path.is_fifo():  # the look at its first line would use up the first cases
        raise UsageError(f"{path} is a pipe. Save the cases to a file, and name that.")
    first = next((line for _, line in read_lines(path)), "")
    if re.match(r'\{\s*"version"\s*:', first):
        cases = list(_from_trace(path, flags))
    elif path.suffix.lower() in (".yaml", ".yml", ".json"):
        document = read_document(path)
        file = _validated(_File, {"cases": document} if isinstance(document, list) else document, str(path))
        cases = [_case(row, file, path, f"case {n}", flags) for n, row in enumerate(file.cases, 1)]
    else:
        cases = [_case(row, _Setup(), path, f"line {n}", flags) for n, row in read_json_lines(path)]
    if not cases:
        raise UsageError(f"{path} holds no case to run. Each needs a `prompt`, or `turns` that have one.")
    return cases


def _case(row: Any, shared: _Setup, path: Path, place: str, flags: Mapping[str, Any]) -> Case:
    written = _validated(_Written, row, f"{path}, {place}")
    turns = written.turns or [written]
    if (written.turns and written.model_fields_set & set(Turn.model_fields)) or not all(t.prompt for t in turns):
        raise UsageError(f"{path}, {place}: give a `prompt` with its `expect`, or else `turns` that each have one.")
    own = {name: getattr(written, name) for name in written.model_fields_set & set(_Setup.model_fields)}
    try:
        return Case(written.name or place, shared.model_copy(update=own).load(path.parent, flags), turns)
    except UsageError as error:
        raise UsageError(f"{path}, {place}: {error}") from error


def _validated(model: type[M], data: Any, where: str) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        fault = error.errors()[0]
        keys = ", ".join(field.alias or name for name, field in model.model_fields.items())
        place = ".".join(map(str, fault["loc"])) or "its top"
        raise UsageError(
            f"{where}: {place}: {fault['msg'].partition(' or instance')[0]}. The keys are: {keys}."
        ) from None


def _from_trace(path: Path, flags: Mapping[str, Any]) -> Iterator[Case]:
    """A case for each call or conversation, which expects the answers and the tools that were recorded."""
    cases: dict[object, Case] = {}
    derailed = set()  # a fallback entered their history, and a replay cannot put it there
    for number, record in enumerate(read_trace(path), 1):
        key = record["session"] or number
        if record["outcome"] == "fallback":
            derailed.add(key)
        if "messages" not in record or record["outcome"] != "ok" or key in derailed:
            continue
        if record["tools"] and flags.keys().isdisjoint({"function", "tools"}):
            raise UsageError(f"{path} has turns that called tools, and a trace holds no code. Give --assistant.")
        messages, system = record["messages"], None
        if len(messages) > 1 and messages[0]["role"] == "system":
            system, messages = messages[0]["content"], messages[1:]
        if key not in cases:
            setup = _Setup.model_construct(schema=record["schema"], system=system)
            cases[key] = Case(f"{record['contract']} {key}", setup.load(path.parent, flags), [])
        expect, fields = {"equals": record["value"]}, record.get("fields", {})
        cases[key].turns.append(Turn(prompt=messages, expect=expect, called=record["tools"], extra_body=fields))
    if not cases:
        raise UsageError(f"{path} has no successful call with content. Record it with trace_content=True.")
    yield from cases.values()
