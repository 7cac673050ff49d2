"""Telling a tool call that the server left in the text from an answer, and from talk about a tool."""

import json

import pytest

from nimkit.reply import holds_tool_call
from nimkit.schema import contract_for
from tests.reply.support import ANYTHING, ORDER

TOOLS = ("book", "weather", "get_balance")
ARGS = '{"room": "B2"}'
CALL = f'{{"name": "book", "arguments": {ARGS}}}'

MARKED = {
    "Hermes": f"<tool_call>\n{CALL}\n</tool_call>",
    "Qwen3-Coder": "<tool_call>\n<function=book>\n<parameter=room>\nB2\n</parameter>\n</function>\n</tool_call>",
    "Nemotron": f"<TOOLCALL>[{CALL}]</TOOLCALL>",
    "Llama JSON": f'{{"name": "book", "parameters": {ARGS}}}',
    "Llama function": f"<function=book>{ARGS}</function>",
    "Llama python_tag": '<|python_tag|>book.call(room="B2")',
    "pythonic": '[book(room="B2")]',
    "Mistral list": f"[TOOL_CALLS] [{CALL}]",
    "Mistral": f"[TOOL_CALLS]book[ARGS]{ARGS}",
    "Harmony": f"<|channel|>commentary to=functions.book <|constrain|>json<|message|>{ARGS}<|call|>",
    "Harmony stripped": f"analysisI must.assistantcommentary to=functions.book json{ARGS}",
    "DeepSeek": f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>book<｜tool▁sep｜>{ARGS}<｜tool▁call▁end｜>",
    "DeepSeek V3.2": '<｜DSML｜invoke name="book">',
    "Gemma 3": '```tool_code\nprint(book(room="B2"))\n```',
    "Gemma 4": '<|tool_call>call:book{room:<|"|>B2<|"|>}<tool_call|>',
    "Gemma 4 stripped": "call:book{room:B2}",
    "Granite": f"<|tool_call|>[{CALL}]",
    "Kimi": f"<|tool_calls_section_begin|><|tool_call_begin|>functions.book:0<|tool_call_argument_begin|>{ARGS}",
    "Kimi stripped": f"functions.book:0{ARGS}",
    "GLM": "<tool_call>book\n<arg_key>room</arg_key>\n<arg_value>B2</arg_value>\n</tool_call>",
    "MiniMax": '<minimax:tool_call>\n<invoke name="book">\n<parameter name="room">B2</parameter>',
    "Command R": f'<|START_ACTION|>[{{"tool_call_id": "0", "tool_name": "book", "parameters": {ARGS}}}]',
    "Phi": f"functools[{CALL}]",
    "ReAct": f"Thought: I need a room.\nAction: book\nAction Input: {ARGS}",
    "OpenAI": json.dumps({"tool_calls": [{"type": "function", "function": {"name": "book", "arguments": ARGS}}]}),
    "arguments first": f'{{"arguments": {ARGS}, "name": "book"}}',
    "Python's quotes": "{'name': 'book', 'arguments': {'room': 'B2'}}",
}
UNMARKED = [
    f"book{ARGS}",
    f"booka1b2c3d4e{ARGS}",
    '<|open|>call tool="book" index="1"<|sep|><|open|>argument key="room"<|sep|>B2',
    f"book\n{ARGS}",
    f"functionbook\n```json\n{ARGS}\n```",
    'book(room="B2")',
    "[get_balance()]",
    '```python\nbook("B2")\n```',
    f'{{"book": {ARGS}}}',
    '{"name": "book", "room": "B2"}',
    '{"name": "get_balance"}',
    "Action: get_balance",
    "name: book\narguments:\n  room: B2",
    "<book><room>B2</room></book>",
]
BOOKING = contract_for({"type": "object", "properties": {"room": {"type": "string"}}})


@pytest.mark.parametrize("wrapper", ["%s", "Let me see.\n%s", "```json\n%s\n```", "<think>It's time.\n%s</think>"])
@pytest.mark.parametrize("family", MARKED)
def test_a_marked_call_is_found_even_if_the_tool_does_not_exist(family, wrapper):
    text = wrapper % MARKED[family]
    for contract in (None, BOOKING, contract_for(ORDER)):
        assert holds_tool_call(text, TOOLS, contract=contract)
        assert holds_tool_call(text, ["other"], contract=contract)
    assert holds_tool_call(text, TOOLS, contract=contract_for(ANYTHING))


@pytest.mark.parametrize("text", UNMARKED)
def test_a_call_without_marks_is_found_by_the_tools_name(text):
    assert holds_tool_call(text, TOOLS, contract=BOOKING)
    assert holds_tool_call(f"Let me see.\n{text}", TOOLS, contract=BOOKING)
    assert not holds_tool_call(text, ["other"], contract=BOOKING)


@pytest.mark.parametrize("text", [text for text in [*MARKED.values(), *UNMARKED] if "B2" in text.partition("book")[2]])
def test_a_call_that_was_cut_short_is_found(text):
    assert holds_tool_call(text[: text.index("B2") + 1], TOOLS, contract=BOOKING)


@pytest.mark.parametrize("text", [*MARKED.values(), *UNMARKED])
@pytest.mark.parametrize("indent", [None, 2])
def test_a_call_inside_a_string_of_the_answer_is_data(text, indent):
    for answer in ({"room": text}, [text, text], text):
        written = json.dumps(answer, indent=indent, ensure_ascii=False)
        assert not holds_tool_call(written, TOOLS, contract=BOOKING)
        assert not holds_tool_call(f"```json\n{written}\n```", TOOLS)


@pytest.mark.parametrize(
    "text",
    [
        "",
        '{"weather": "sun"}',
        '{"name": "book"}',
        '{"name": "book", "qty": 2}',
        '{"euros": 250, "tool": "get_balance"}',
        'Here is the weather\n{"sky": "clear"}',
        'The weather: {"sky": "clear"}',
        "I called get_balance and got 250",
        'I called get_balance(account="A7") and got 250.',
        'get_balance("A7") returned 250',
        "Calls go inside <tool_call></tool_call> tags, but I need no <tool_call> here.",
        "The weather (sunny) suits a book (or two)",
    ],
)
def test_answers_and_talk_about_tools_are_no_calls(text):
    assert not holds_tool_call(text, TOOLS)


@pytest.mark.parametrize(
    ("schema", "text"),
    [
        ({"properties": {"name": {}, "arguments": {}}}, CALL),
        ({"type": "array", "items": {"properties": {"name": {}, "arguments": {}}}}, f"[{CALL}]"),
        ({"properties": {"plan": {"type": "array"}}}, f'{{"plan": [{CALL}]}}'),
        ({"properties": {"book": {"type": "object"}}}, f'{{"book": {ARGS}}}'),
        (dict[str, dict[str, str]], f'{{"book": {ARGS}}}'),
    ],
)
def test_keys_that_the_contract_asks_for_make_an_answer(schema, text):
    assert holds_tool_call(text, TOOLS, contract=BOOKING)
    assert not holds_tool_call(text, TOOLS, contract=contract_for(schema))
