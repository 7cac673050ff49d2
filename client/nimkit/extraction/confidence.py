"""How likely the model found each value that it wrote."""

from __future__ import annotations

import math
import re
from bisect import bisect_left, bisect_right
from itertools import accumulate

from nimkit.protocol.responses import read_logprobs
from nimkit.types.completion import Completion

_KEY_OR_SCALAR = re.compile(rb'"(?:[^"\\]++|\\.)*+"(?P<key>\s*+:)?|[^\s\[\]{},:"]++')
_NOT_ASCII = bytes(range(128, 256))


def confidences(completion: Completion, json: str) -> list[float]:
    """For each scalar of the reply's JSON, in order: the product of its tokens' probabilities."""
    # Servers garble a character that is cut between two tokens, so the tokens are aligned by their ASCII alone.
    tokens = [(token.translate(None, _NOT_ASCII), logprob) for token, logprob in read_logprobs(completion)]
    answer = json.encode("ascii", errors="ignore")
    offset = b"".join(token for token, _ in tokens).rfind(answer)  # thought may come before it
    if offset < 0:
        return []
    ends = list(accumulate(len(token) for token, _ in tokens))
    found = []
    for scalar in _KEY_OR_SCALAR.finditer(answer):
        if not scalar["key"]:
            first, last = bisect_right(ends, offset + scalar.start()), bisect_left(ends, offset + scalar.end())
            found.append(math.exp(min(0.0, sum(logprob for _, logprob in tokens[first : last + 1]))))
    return found
