"""Why a reply ended, in the words of any server."""

import re
from functools import lru_cache

from nimkit.errors import OutputError

# A good ending is matched whole, so that `malformed_function_call` is not taken for one.
_SYNONYMS = {
    "stop": r"^(?:|null|none|stop|stop_(?:sequence|token|words?)|eos|eos_token|end_id|end_turn|completed?)\Z",
    "tool_calls": r"^(?:tool_calls?|tool_use|function_call)\Z",
    "content_filter": r"filter|safety|refus|recitation",
    "length": r"length|max_?\w*tokens?|limit",
    "abort": r"abort|error|cancel|time_?out|incomplete|insufficient|interrupt",
    "repetition": r"repetition",
}
_CUT_SHORT = {
    "length": "the reply was cut at the token limit",
    "abort": "the server aborted the reply",
    "repetition": "the server stopped the reply because it kept repeating itself",
}
_LONGEST_WORD = 40


@lru_cache(64)
def normal_finish(reason: str | None) -> str:
    """OpenAI's or vLLM's word for it. An unknown word is kept, short and safe to print."""
    word = re.sub(r"[^A-Za-z0-9_.-]", "_", str(reason or "")[:_LONGEST_WORD])
    for name, synonyms in _SYNONYMS.items():
        if re.search(synonyms, word, re.IGNORECASE):
            return name
    return word


def check_finish(reason: str | None) -> None:
    """Raises `OutputError` unless the model ended the reply itself."""
    reason = normal_finish(reason)
    if reason in ("stop", "tool_calls"):
        return
    if reason == "content_filter":
        raise OutputError("refused", "the server's content filter stopped the reply")
    if reason in _CUT_SHORT:
        raise OutputError("truncated", _CUT_SHORT[reason])
    raise OutputError("truncated", f"the server gave the unknown finish reason {reason!r}, so the reply may be cut")
