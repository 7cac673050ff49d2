"""The token limit for a request.

A caller's limit counts the tokens of a bare choice or match, and the model writes that as a JSON string. What is
added for the difference grows with the caller's limit, so that this still bounds the work.
"""

from __future__ import annotations

import json

from nimkit_gateway.constraints import Constraint

_FRAME_TOKENS = 16  # the quotes, white space, and the object that OpenAI's strict form puts around a string
_PIECES_PER_TOKEN = 4  # a word that is one token by itself may be several after a quote, or with escapes
_MOST_ESCAPES_PER_TOKEN = 64  # one token can be a long run of tabs
_MOST_FOR_A_REGEX = 256  # more could overflow a context that the caller's limit just fits


def token_limit(constraint: Constraint, requested: int | None) -> int | None:
    if requested is None or not constraint.bare:
        return requested
    choices = constraint.schema.get("enum")
    if choices:
        needed = max(_tokens_for_choice(choice, requested) for choice in choices)
        return max(requested, needed) + _FRAME_TOKENS
    return requested + min(_PIECES_PER_TOKEN * requested, _MOST_FOR_A_REGEX) + _FRAME_TOKENS


def _tokens_for_choice(choice: str, requested: int) -> int:
    """Enough for the JSON of a choice, if its bare text fits the requested tokens."""
    characters = len(json.dumps(choice)) - len('""')  # in ASCII, so a token holds at least one
    escapes = min(2 * (characters - len(choice)), _MOST_ESCAPES_PER_TOKEN * requested)
    return min(characters, _PIECES_PER_TOKEN * requested + escapes)
