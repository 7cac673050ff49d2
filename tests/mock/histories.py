"""Histories that some servers refuse. They are held against the mock's rules, and against real templates."""

SYSTEM = {"role": "system", "content": "Be brief."}
USER = {"role": "user", "content": "How many bolts?"}
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "count",
            "description": "Count an item.",
            "parameters": {"type": "object", "properties": {"item": {"type": "string"}}},
        },
    }
]


def answer(text="7"):
    return {"role": "assistant", "content": text}


def calls(*ids, **fields):
    function = {"name": "count", "arguments": '{"item": "bolt"}'}
    tool_calls = [{"id": call_id, "type": "function", "function": function} for call_id in ids]
    return {"role": "assistant", "content": None, "tool_calls": tool_calls, **fields}


def result(call_id, text="seven"):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


A, B = "aaaaaaaa1", "bbbbbbbb2"

ORDINARY = {
    "one call": [SYSTEM, USER, calls(A), result(A)],
    "two calls in turn": [SYSTEM, USER, calls(A), result(A), calls(B), result(B)],
    "a second turn": [SYSTEM, USER, calls(A), result(A), answer(), USER],
}

BREAKING = {
    "one_call_per_message": [SYSTEM, USER, calls(A, B), result(A), result(B)],
    "alternating_roles": [USER, USER],
    "nine_character_ids": [SYSTEM, USER, calls("call_1"), result("call_1")],
    "no_empty_assistant": [SYSTEM, USER, answer(""), USER],
    "no_user_after_tool": [SYSTEM, USER, calls(A), result(A), USER],
    "no_text_beside_calls": [SYSTEM, USER, calls(A, content="Let me see."), result(A)],
    "no_thought": [SYSTEM, USER, calls(A, reasoning_content="I should count."), result(A)],
    "system_first": [SYSTEM, USER, answer(), SYSTEM, USER],
    "no_developer_role": [{"role": "developer", "content": "Be brief."}, USER],
    "user_required": [SYSTEM],
    "no_channel_tags": [SYSTEM, USER, answer("<|channel|>final<|message|>7"), USER],
    "result_follows_call": [SYSTEM, USER, result(A)],
    "no_system_role": [SYSTEM, USER],
    "thought_required": [SYSTEM, USER, calls(A), result(A)],
    "no_empty_content": [SYSTEM, USER, calls(A), result(A, "")],
}
