"""Constraints, compiled and enforced by llguidance over a vocabulary of single bytes."""

import string
from functools import cache, lru_cache
from random import Random
from typing import Any, NamedTuple

from llguidance import LLMatcher, LLParserLimits, LLTokenizer, TokenizerWrapper, grammar_from

_READABLE = (string.ascii_letters + string.digits).encode()
_CLOSERS = b'"}],:'
_WHITE_SPACE = b" \t\r\n"
_FREE_STEPS = 8  # choices made for variety, before those that end the text are preferred
_MAX_STEPS = 1000
_LIMITS = LLParserLimits(verbose_errors=False)


class Constraint(NamedTuple):
    kind: Any  # json, regex, choice or grammar
    source: str


ANY_JSON = Constraint("json", "{}")
ANY_OBJECT = Constraint("json", '{"type": "object"}')


class Grammar:
    def __init__(self, constraint: Constraint) -> None:
        """Raises ValueError with the engine's words if it cannot compile the constraint."""
        self._is_json = constraint.kind == "json"
        self._start = LLMatcher(_tokenizer(), grammar_from(*constraint), log_level=0, limits=_LIMITS)
        if self._start.is_error():
            raise ValueError(self._start.get_error().partition("\n")[0])

    def allows(self, text: str, *, whole: bool = True) -> bool:
        data = text.encode(errors="replace")
        matcher = self._start.deep_copy()
        if matcher.try_consume_tokens(list(data)) < len(data):
            return False
        return not whole or matcher.is_accepting()

    def steer(self, draft: str, random: Random) -> tuple[str, bool]:
        """As much of `draft` as is allowed, continued under the mask; and whether that came to an end."""
        matcher = self._start.deep_copy()
        data = list(draft.encode(errors="replace"))
        del data[matcher.try_consume_tokens(data) :]
        for step in range(_MAX_STEPS):
            if matcher.is_stopped() or (step >= _FREE_STEPS and matcher.is_accepting()):
                break
            chosen = list(matcher.compute_ff_bytes()) or self._choose(matcher, step, random)
            if not chosen or not matcher.consume_tokens(chosen):
                break
            data += chosen
        return bytes(data).decode(errors="ignore"), matcher.is_accepting()

    def _choose(self, matcher: LLMatcher, step: int, random: Random) -> list[int]:
        mask = matcher.compute_logit_bias()
        allowed = [byte for byte in range(256) if mask[byte]]
        closers = [byte for byte in _CLOSERS if mask[byte]] if self._is_json else []
        readable = [byte for byte in _READABLE if mask[byte]]
        # A closer may be mere text inside a pattern, where always taking it would never end.
        if closers and (not readable or (step >= _FREE_STEPS and random.random() < 0.8)):
            return closers[:1]
        visible = [byte for byte in allowed if byte not in _WHITE_SPACE]
        marks = [byte for byte in visible if 32 < byte < 127 and byte not in _READABLE and byte != ord("\\")]
        if step >= _FREE_STEPS and random.random() < 0.3:  # a pattern may wait for an "@" or a space
            if random.random() >= 0.8:
                readable = allowed
            elif marks:
                readable = marks
        choices = readable or visible or allowed
        return [random.choice(choices)] if choices else []


@lru_cache(maxsize=256)
def compiled(constraint: Constraint) -> Grammar:
    return Grammar(constraint)


class _Bytes:
    eos_token_id = 256
    bos_token_id = None
    tokens = (*(bytes([byte]) for byte in range(256)), b"<end>")
    special_token_ids = (256,)

    def __call__(self, data: bytes) -> list[int]:
        return list(data)


@cache
def _tokenizer() -> LLTokenizer:
    return LLTokenizer(TokenizerWrapper(_Bytes()), slices=[])
