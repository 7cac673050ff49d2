"""Cases from YAML, JSON, JSON Lines or a trace. Unknown keys are refused: a misspelt `expect` would always pass."""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from nimkit import UsageError
from nimkit.observe.trace import trace_records
from nimkit.reply.json_lines import read_json_lines
from nimkit_jobs.assistants import Assistant, load_assistant
from nimkit_jobs.files import YAML_SUFFIXES, json_objects, read_document, warn_of_encoding
from nimkit_jobs.schema_file import schema_in
from nimkit_jobs.text_file import TextFile

log = logging.getLogger("nimkit")

M = TypeVar("M", bound=BaseModel)

_NAMES_A_FILE = re.compile(r"\.(py:|json$|ya?ml$)", re.IGNORECASE)
_TRACE_START = re.compile(rb'\s*\{\s*"version"\s*:')
_NO_EXTRACTIONS = (
    "A call of extract cannot be replayed, since a trace does not hold all of its options. "
    "Put its texts in a data set, each with its answer as `expected`."
)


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
            if _NAMES_A_FILE.search(reference):
                return str(folder / reference)
            return reference

        if "function" in flags:
            return load_assistant(**flags)
        function = None
        if self.assistant and not flags:
            function = beside(self.assistant)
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
    is_recorded: bool = False
    """Whether it is from a trace. Each turn then expects `{"equals": the model's reply}`."""


def read_cases(file: TextFile, **given: Any) -> list[Case]:
    """What is `given`, as for `load_assistant`, replaces what the file says."""
    flags = {name: value for name, value in given.items() if value}
    path = Path(file.name)
    folder = Path() if file.is_pipe else path.parent
    if is_trace(file):
        return _recorded_cases(file, flags)
    warn_of_encoding(file)
    if _has_a_case_on_each_line(file):
        shared = _Setup()
        rows = [(f"line {number}", row) for number, row in json_objects(file)]
    else:
        document = read_document(file)
        if isinstance(document, list):
            document = {"cases": document}
        shared = _validated(_File, document, file.name)
        rows = [(f"case {number}", row) for number, row in enumerate(shared.cases, 1)]
    if not rows:
        raise UsageError(f"{path} holds no case to run. Each needs a `prompt`, or `turns` that have one.")
    cases = []
    for place, row in rows:
        written = _validated(_Written, row, f"{path}, {place}")
        try:
            turns = _turns_of(written)
            cases.append(Case(written.name or place, _assistant_of(written, shared, folder, flags), turns))
        except UsageError as error:
            raise UsageError(f"{path}, {place}: {error}") from error
    return cases


def is_trace(file: TextFile) -> bool:
    """Looks at bytes, since a record of a trace may be cut inside a character."""
    first = next(read_json_lines(file.saved_path), None)
    return first is not None and _TRACE_START.match(first.raw) is not None


def _has_a_case_on_each_line(file: TextFile) -> bool:
    if file.suffix in (".jsonl", ".ndjson"):
        return True
    if file.suffix in (*YAML_SUFFIXES, ".json"):
        return False
    try:
        first = json.loads(file.first_line())
    except (ValueError, RecursionError):
        return False
    return isinstance(first, dict) and "cases" not in first


def _turns_of(written: _Written) -> list[Turn]:
    is_a_turn_itself = not written.model_fields_set.isdisjoint(Turn.model_fields)
    turns = written.turns or [written]
    if (written.turns and is_a_turn_itself) or not all(turn.prompt for turn in turns):
        raise UsageError("give a `prompt` with its `expect`, or else `turns` that each have one.")
    return turns


def _assistant_of(written: _Written, shared: _Setup, folder: Path, flags: Mapping[str, Any]) -> Assistant:
    own = {name: getattr(written, name) for name in written.model_fields_set.intersection(_Setup.model_fields)}
    setup = shared.model_copy(update=own)
    if isinstance(setup.contract, dict):
        setup.contract = schema_in(setup.contract, "`schema`")
    return setup.load(folder, flags)


def _validated(model: type[M], data: Any, where: str) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "its top"
        message = fault["msg"].partition(" or instance")[0]  # the rest names a class of this module
        keys = ", ".join(field.alias or name for name, field in model.model_fields.items())
        raise UsageError(f"{where}: {place}: {message}. The keys are: {keys}.") from None


def _recorded_cases(file: TextFile, flags: Mapping[str, Any]) -> list[Case]:
    """A case for each call or conversation of a trace, which expects the answers and the tools that were recorded."""
    cases: dict[object, Case] = {}
    after_fallback = set()  # a replay cannot put the fallback's value into their history
    extractions = 0
    for number, record in enumerate(trace_records(read_json_lines(file.saved_path), file.name), 1):
        key = record["session"] or number
        if record["outcome"] == "fallback":
            after_fallback.add(key)
        if "messages" not in record or record["outcome"] != "ok" or key in after_fallback:
            continue
        if "dropped" in record:  # only an extraction has that field
            extractions += 1
            continue
        if record["tools"] and flags.keys().isdisjoint({"function", "tools"}):
            raise UsageError(f"{file.name} has turns that called tools, and a trace holds no code. Give --assistant.")
        system, messages = _split_system(record["messages"])
        if key not in cases:
            setup = _Setup.model_construct(schema=record["schema"], system=system)
            cases[key] = Case(f"{record['contract']} {key}", setup.load(Path(), flags), [], is_recorded=True)
        turn = Turn(
            prompt=messages,
            expect={"equals": record["value"]},
            called=record["tools"],
            extra_body=record.get("fields", {}),
        )
        cases[key].turns.append(turn)
    if extractions and not cases:
        raise UsageError(f"{file.name} holds only extractions. {_NO_EXTRACTIONS}")
    if extractions:
        log.warning("%s: %d of its calls were passed over. %s", file.name, extractions, _NO_EXTRACTIONS)
    if not cases:
        raise UsageError(f"{file.name} has no successful call with content. Record it with trace_content=True.")
    return list(cases.values())


def _split_system(messages: list[dict[str, Any]]) -> tuple[Any, list[dict[str, Any]]]:
    if len(messages) > 1 and messages[0]["role"] == "system":
        return messages[0]["content"], messages[1:]
    return None, messages
