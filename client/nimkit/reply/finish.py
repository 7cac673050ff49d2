"""Why a reply ended, in the words of any server."""

import re
from functools import lru_cache

from nimkit.errors import OutputError

_SYNONYMS = {
    "content_filter": r"filter|safety|refus|recitation",
    "length": r"length|max_?\w*tokens?|limit",
    "abort": r"abort|error|cancel|time_?out|incomplete|insufficient|interrupt",
    "repetition": r"repetition",
    "tool_calls": r"tool|function",
}
_CUT_SHORT = {
    "length": "the reply was cut at the token limit",
    "abort": "the server aborted the reply",
    "repetition": "the server stopped the reply because it kept repeating itself",
}


@lru_cache(64)
def normal_finish(reason: str | None) -> str:
    """OpenAI's or vLLM's word for it. Any word that tells of no trouble, such as `eos`, is `stop`."""
    return next((name for name, words in _SYNONYMS.items() if re.search(words, reason or "", re.I)), "stop")


def check_finish(reason: str | None) -> None:
    reason = normal_finish(reason)
    if reason == "content_filter":
        raise OutputError("refused", "the server's content filter stopped the reply")
    if reason in _CUT_SHORT:
        raise OutputError("truncated", _CUT_SHORT[reason])
