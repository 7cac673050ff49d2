"""The tags that reasoning models think between, when the server leaves the thought in the content."""

import re

_NAMES = ("think", "thinking", "thought", "reasoning", "reflection", "scratchpad", "seed:think")
_CLOSING = {f"<{name}>": f"</{name}>" for name in _NAMES} | {
    "[think]": "[/think]",
    "◁think▷": "◁/think▷",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|start_thinking|>": "<|end_thinking|>",
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
}


def _any_of(*tags: str) -> str:
    """In any letter case. With each first character left exact, a search skips to the likely places."""
    return "(?:" + "|".join(f"{re.escape(tag[0])}(?ai:{re.escape(tag[1:])})" for tag in tags) + ")"


OPENING_TAG = _any_of(*_CLOSING)
CLOSING_TAG = _any_of(*_CLOSING.values())
ANY_TAG = _any_of(*_CLOSING, *_CLOSING.values())


def end_of_thought(opening: re.Match[str]) -> int | None:
    """Where the thought that this tag opens is over, or None if the text ends first."""
    closing = re.compile(re.escape(_CLOSING[opening[0].lower()]), re.IGNORECASE)
    found = closing.search(opening.string, opening.end())
    return found.end() if found else None
