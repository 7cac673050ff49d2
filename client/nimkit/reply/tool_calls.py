"""Tool calls that the server did not parse, and so left in a reply's text.

Each model family writes calls in its own way, and servers often strip the special tokens. So a call is known by
any of three signs: a family's mark, a tool's name where only a call puts it, or an object shaped like a call.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import orjson

from nimkit.schema.nodes import types_of, walk

if TYPE_CHECKING:
    from nimkit.schema import Contract

_NAME_KEYS = frozenset({"name", "tool", "tool_name", "function", "function_name", "action", "recipient_name"})
_ARGUMENT_KEYS = frozenset(
    {"arguments", "parameters", "args", "params", "kwargs", "input", "tool_input", "tool_args", "action_input"}
)
_CALL_KEYS = _NAME_KEYS | _ARGUMENT_KEYS | {"type", "id", "tool_call_id"}

_TAG_WORD = r"""(?i:
      (?:tool|function)s?[_▁-]?(?:call|code|use|prefix|request)
    | python_(?:tag|start) | start_action | action_start | invoke_tool )"""
_TAG = rf"[<\[][^\s<>\[\]/]{{0,16}}?{_TAG_WORD}[^\s<>\[\]]{{0,24}}[>\]]"
_MARKS = rf"""
      {_TAG} \s*+ (?: [\[{{`] | <(?!/) | \w++(?:[.-]\w++)*+ (?:[\n(\[{{<:]|\Z) | \Z )  # a call follows, not talk
    | [}})\]] \s*+ </ [\w:]{{0,16}}? {_TAG_WORD}                # the template wrote the opening tag
    | <function= | <[^\s<>]{{0,16}}?(?:invoke|function)[ ]name= # Llama 3.1, Qwen3-Coder; MiniMax, DeepSeek V3.2
    | <arg_key> | \[ARGS\] | <\|call\|>                         # GLM; Mistral; gpt-oss
    | (?: to=functions | (?:commentary|analysis)[ ]to=\w++ ) \. # gpt-oss
    | functions\.[\w.-]++:\d                                    # Kimi
    | call:[\w.-]++\{{                                          # Gemma 4
    | ```tool_(?:code|call)                                     # Gemma 3
    | ✿FUNCTION✿                                                # Qwen2
    | ^Action[ ]Input:                                          # ReAct
    | \[ \s*+ [\w.]++ \( \s*+ \w++=                             # Llama 3.2 and 4
"""
_ARGUMENTS = r"\( (?: [^()]++ | \([^()]*+\) )*+"
_CALL_POSITIONS = r"""
      {name} (?::\d++|[A-Za-z0-9]{{9}})? \{{                    # Mistral and DeepSeek, without special tokens
    | (?:function|^[ \t]*+) {name} \s*+ (?:```\w*+\s*+)? \{{    # DeepSeek V3 and GLM-4, likewise
    | > {name} \s*+ \{{                                         # Functionary
    | <(?:name|tool|tool_name|function)> \s*+ {name} \s*+ <
    | \bto= {name} (?![\w-])
    | < {name} > \s*+ [<{{] | [a-z][ ](?:name|tool)=["'] {name} ["']
    | ^[ *\#-]{{0,4}} (?i:action) \W{{1,6}} {name} (?:\W{{0,4}}$|[(\[])
    | ^[ *\#-]{{0,4}} (?i:name|tool|function) \W{{1,6}} {name} \W{{1,12}} (?i:arguments|args|parameters|input) \b
    | \[ \s*+ {name} \(
    # As in Python. With more words on its line, it is talk about a call.
    | (?:^|[:>]) [ \t`]{{0,16}}+ (?:\w++[ ]=[ ])? (?:print\()? {name} (?:\.call)? {arguments} \) [ )`;,]*+ (?:\r?$|<)
    | (?<![\w-]) {name} {arguments} [\s)`]*+ \Z
"""
_STRING = r"""(?: "(?:[^"\\\n]++|\\.)*+(?:"|\Z) | '(?:[^'\\\n]++|\\.)*+(?:'|\Z) )"""
# A string where JSON has one. What it says is data, whatever marks it holds.
_DATA = rf"""(?:[\[{{:,]|^) [ \t]*+ {_STRING}"""
_MEMBER_OR_BRACE = rf"""
      (?P<brace>[{{}}])
    | (?<![\w\\]) (?P<key>{_STRING}|\w++) \s*+:\s*+ (?: (?P<string>{_STRING}) | (?=(?P<object>\{{)) )?
    | (?<![\w\\]) {_STRING}
"""
_FLAGS = re.VERBOSE | re.MULTILINE


def holds_tool_call(text: str, tool_names: Collection[str], *, contract: Contract[Any] | None = None) -> bool:
    """Whether a reply's content or thought holds a call, whole or cut short.

    `contract` tells a call from an answer that has the same keys because the contract asks for them.
    """
    if contract is not None and _is_plain_answer(text, contract):
        return False
    if not text:
        return False
    signs = _MARKS
    if tool_names:
        names = "|".join(re.escape(name) for name in sorted(tool_names))
        signs += "|" + _CALL_POSITIONS.format(name=rf"(?:\w{{1,16}}\.)?(?:{names})", arguments=_ARGUMENTS)
    for found in re.finditer(f"(?P<call>{signs})|{_DATA}", text, _FLAGS):
        if found["call"]:
            return True
    expected = _Expected.of(contract)
    return any(_is_call(found, tool_names, expected) for found in _objects(text, expected.keys))


def speaks_of_tool_call(text: str, tool_names: Collection[str]) -> bool:
    """Whether a tool's name has arguments after it, as in `I will call book(room="B2") now`."""
    return any(re.search(rf"(?<![\w-]){re.escape(name)}(?:\(|[ ]\w++=)", text) for name in tool_names)


def _is_plain_answer(text: str, contract: Contract[Any]) -> bool:
    """Most replies are one object with the contract's own keys, which the C parser shows far sooner than a search."""
    try:
        data = orjson.loads(text)
    except orjson.JSONDecodeError:
        return False
    return isinstance(data, dict) and data.keys() <= contract.schema.get("properties", {}).keys()


@dataclass(frozen=True)
class _Expected:
    """What an answer may look like."""

    keys: frozenset[str] = frozenset()
    takes_any_key: bool = False

    @classmethod
    def of(cls, contract: Contract[Any] | None) -> _Expected:
        if contract is None:
            return cls()
        nodes = list(walk(contract.schema))
        keys = frozenset(key for node in nodes for key in (*node.get("properties", ()), *node.get("required", ())))
        is_map = contract.schema.get("type") == "object" and isinstance(
            contract.schema.get("additionalProperties"), dict
        )
        return cls(keys, takes_any_key=is_map or (not keys and any("object" in types_of(node) for node in nodes)))


@dataclass
class _Object:
    """The keys of one object, which may be broken or cut short."""

    is_data: bool = False
    """It lies under a key of the contract."""
    is_closed: bool = False
    keys: list[str] = field(default_factory=list)
    strings: dict[str, str] = field(default_factory=dict)
    keys_of_objects: set[str] = field(default_factory=set)


def _objects(text: str, answer_keys: frozenset[str]) -> Iterator[_Object]:
    """Every object in the text, but for those inside a field of the answer."""
    stack = [_Object()]  # the first stands for the prose
    for token in re.finditer(_MEMBER_OR_BRACE, text, _FLAGS):
        current = stack[-1]
        if token["brace"] == "{":
            in_field = bool(current.keys) and current.keys[-1] in answer_keys
            stack.append(_Object(is_data=current.is_data or in_field))
        elif len(stack) == 1:
            continue
        elif token["brace"] == "}":
            stack.pop().is_closed = True
            if not current.is_data:
                yield current
        elif token["key"]:
            key = token["key"].strip("\"'")
            current.keys.append(key)
            if token["string"]:
                current.strings[key] = token["string"].strip("\"'")
            if token["object"]:
                current.keys_of_objects.add(key)
    yield from (cut for cut in stack[1:] if not cut.is_data)


def _is_call(found: _Object, tool_names: Collection[str], expected: _Expected) -> bool:
    keys = set(found.keys)
    if keys <= expected.keys:
        return False
    name_keys = _NAME_KEYS.intersection(found.strings)
    argument_keys = _ARGUMENT_KEYS & keys
    tool_keys = {key for key in name_keys if found.strings[key].removeprefix("functions.") in tool_names}
    if tool_keys and argument_keys:
        return not (tool_keys | argument_keys) <= expected.keys
    if expected.takes_any_key:
        return False
    if name_keys and argument_keys and keys <= _CALL_KEYS:  # a tool that does not exist
        return "arguments" in keys or not argument_keys.isdisjoint(found.keys_of_objects)
    first = found.keys[0]
    if first in expected.keys:
        return False
    if first in tool_keys:  # {"name": "now"}, or the arguments beside the name
        return bool(expected.keys) or not found.is_closed
    return keys == found.keys_of_objects and first in tool_names  # {"book": {"room": "B2"}}
