"""One pass over a reply that sets its thought aside and marks every outermost attempt at JSON."""

import re
from collections import deque
from functools import cache
from typing import Literal

import orjson

from nimkit.reply.decoding import MAX_DEPTH, UNSURE, decode_quickly
from nimkit.reply.fixes import COMMENT, CURLY_QUOTED, DOUBLE_QUOTED, SINGLE_QUOTED, fix
from nimkit.reply.span import CONTEXT, Span
from nimkit.reply.thought import CLOSING_TAG, OPENING_TAG, STRIPPED_FINAL, end_of_thought, has_tag

_NUMBER = r"-?\d++(?:\.\d++)?(?:[eE][+-]?\d++)?"
_WORD = r"(?:true|false|null|True|False|None|NaN|-?Infinity)\b"
_IN_QUOTES = r'"(?>[^"\\\n]*(?:\\.[^"\\\n]*)*)'

# A scalar counts only with a line to itself: one picked out of a sentence could mean anything.
_SCALAR_LINE = rf"""
    [ \t\ufeff]*+ (?:`++(?:json[ ])? | <answer> | (?i:(?:final[ ])?answer:)[ ]*+)?
    (?: (?P<scalar>{_IN_QUOTES}"|'[^'\n]*+'|{_NUMBER}|{_WORD}) (?=[ \t\r]*+(?:`++[ \t\r]*+|</answer>|<\|?\w++\|>)?$)
      | (?P<cut_string>{_IN_QUOTES}\\?\Z) )
"""
_LANDMARK = rf"""
      (?P<opening_tag>{OPENING_TAG}) | (?P<closing_tag>{CLOSING_TAG})
    | (?P<quoted_bracket>"[\[\]{{}}]"|'[\[\]{{}}]')(?=[\s.,;)]|\Z)
    | (?P<opener>[\[{{](?>(?:\s*+[\[{{])*)) | (?P<closer>[\]}}])
    | ^{_SCALAR_LINE}
"""
# One cheap test rules out most characters. It would miss the one tag that begins with a letter in mid-line.
_QUICK_LANDMARK = rf"""(?=[<◁\[\]{{}}"']|^) (?:{_LANDMARK})"""
# How JSON, even broken JSON, goes on from its bracket, and `{name}`, `[see above]` or `[0, 1)` do not.
_ATTEMPT = rf"""
      [\[{{] \s*+ (?: ["'“‘] | \\" | /[/*] | \#\s | \.\.\.\s*+, )
    | (?<!:-)(?<![ ]:) [\[{{] \s*+ (?:[\d.eE+-]*+|tr?u?|fa?l?s?|nu?l?) \s*+ \Z
    | \{{ \s*+ (?: \}} | [\w$-]++\s*+: )
    | \[ \s*+ (?: \] | {_WORD} | {_NUMBER} (?!,[ ]?[\w.]++\)) (?:\s*+[,\]/\#]|\s++\d) )
    | ^\[ \s*+ \w++,
"""
# A quote inside a word is an apostrophe. A string that runs straight into more text had a bare quote in it.
_INSIDE = rf"""
      (?P<opener>[\[{{]) | (?P<closer>[\]}}]) | {COMMENT}
    | (?:{DOUBLE_QUOTED}|(?<!\w){SINGLE_QUOTED}|{CURLY_QUOTED}) (?P<garbled>(?=[ ]*+[\w"]))?
    | (?P<closing_tag>{CLOSING_TAG})
"""
_TAG_AT_LINE_END = rf"^{CLOSING_TAG}|{CLOSING_TAG}\r?\n"


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """Compiled on first use, since most replies are plain JSON and never need a scan."""
    return re.compile(pattern, re.VERBOSE | re.MULTILINE | re.DOTALL)


def without_thought(text: str) -> str:
    """The answer part of a reply: what lies outside thought tags, and after a closing tag that stands alone."""
    return Scan(text).answer if has_tag(text) else text


class Scan:
    """The layout of a reply. No span lies inside another, whether or not the outer one is whole."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.spans: list[Span] = []
        self.open_tag = ""
        """The tag of a thought that the text ends in."""
        self.began_in_thought = False
        self.thought_end = 0
        self._earlier_parts: list[tuple[int, int]] = []  # where the text outside earlier thoughts lies
        self._prose_brackets = 0
        self._broken: int | None = None  # the index of a span whose end is in doubt
        self._late_closer = 0
        self._may_guess = True
        self._run()

    @property
    def answer(self) -> str:
        return "".join(self.text[start:end] for start, end in self._parts()).strip()

    def prose_after(self, position: int) -> str:
        """The text from `position` on, without thought and without objects."""
        objects = deque(span for span in self.spans if span.start >= position and span.text[0] == "{")
        pieces = []
        for start, end in self._parts():
            start = max(start, position)
            while objects and objects[0].start < end:
                span = objects.popleft()
                pieces.append(self.text[start : span.start])
                start = span.end
            pieces.append(self.text[start:end])
        return "\n".join(pieces)

    def _parts(self) -> list[tuple[int, int]]:
        return [*self._earlier_parts, (self.thought_end, len(self.text))]

    def _run(self) -> None:
        landmark = _compiled(_LANDMARK if STRIPPED_FINAL in self.text else _QUICK_LANDMARK)
        position = 0
        while found := self._scalar_after_thought(position) or landmark.search(self.text, position):
            position = found.end()
            match found.lastgroup:
                case "opening_tag":
                    position = self._skip_thought(found)
                case "closing_tag":
                    self._start_over(position)
                case "opener":
                    position = self._open(found)
                case "closer":
                    self._close(position)
                case "scalar" | "cut_string" as name:
                    self._add(found.start(name), position, cut=name == "cut_string")
        self._extend_broken()

    def _scalar_after_thought(self, position: int) -> re.Match[str] | None:
        """The end of a thought counts as the start of a line."""
        if position != self.thought_end:
            return None
        return _compiled(_SCALAR_LINE).match(self.text, position)

    def _skip_thought(self, opening: re.Match[str]) -> int:
        self._earlier_parts.append((self.thought_end, opening.start()))
        end = end_of_thought(opening)
        if end is None:
            self.open_tag = opening[0]
        self.thought_end = end or len(self.text)
        return self.thought_end

    def _start_over(self, position: int) -> None:
        """Many chat templates open the thought themselves, so all before a lone closing tag was thought."""
        self.began_in_thought = True
        self.thought_end = position
        self.spans = []
        self._earlier_parts = []
        self._prose_brackets = 0
        self._broken = None
        self._late_closer = 0

    def _open(self, brackets: re.Match[str]) -> int:
        start, text = brackets.start(), self.text
        if not _compiled(_ATTEMPT).match(text, brackets.end() - 1):
            self._prose_brackets += brackets[0].count("{") + brackets[0].count("[")
            return brackets.end()
        if end := self._guess_end(start):
            self._add(start, end)
            return end
        end, ending = _walk(text, start)
        # A quote left open in a thought hides its closing tag, but no JSON string holds a line break.
        tags = list(_compiled(_TAG_AT_LINE_END).finditer(text, start, end))
        if tags and decode_quickly(fix(text[start:end])[0]) is UNSURE:
            return tags[-1].start()
        if ending == "garbled" and self._broken is None:
            self._broken = len(self.spans)
        self._add(start, end, cut=ending == "cut")
        return end

    def _close(self, position: int) -> None:
        if self._prose_brackets:
            self._prose_brackets -= 1
        elif self._broken is not None:
            self._late_closer = position

    def _extend_broken(self) -> None:
        """A bare quote can end a span early. A bracket that closes nothing shows where it really ended."""
        if self._broken is not None and self._late_closer:
            start = self.spans[self._broken].start
            later = [span for span in self.spans if span.start >= self._late_closer]
            del self.spans[self._broken :]
            self._add(start, self._late_closer)
            self.spans += later

    def _guess_end(self, start: int) -> int | None:
        """Most replies hold one value, which the C parser confirms far sooner than a walk finds its end."""
        if not self._may_guess:
            return None
        self._may_guess = False
        end = self.text.rfind("}" if self.text[start] == "{" else "]") + 1
        try:
            orjson.loads(self.text[start:end])
        except orjson.JSONDecodeError:
            return None
        return end

    def _add(self, start: int, end: int, *, cut: bool = False) -> None:
        text = self.text
        before = text[max(start - CONTEXT, self.thought_end) : start]
        after = text[end : end + CONTEXT]
        self.spans.append(Span(text[start:end], start, before, after, cut=cut, bracketed=self._prose_brackets > 0))


def _walk(text: str, start: int) -> tuple[int, Literal["closed", "cut", "garbled"]]:
    """Follow brackets, outside strings and comments, to the end of the value that opens at `start`."""
    awaited: list[str] = []
    garbled = False
    for token in _compiled(_INSIDE).finditer(text, start):
        match token.lastgroup:
            case "opener" if len(awaited) == MAX_DEPTH:
                return len(text), "garbled"
            case "opener":
                awaited.append("}" if token[0] == "{" else "]")
            case "closer":
                if awaited.pop() != token[0]:
                    garbled = True
                if not awaited:
                    return token.end(), "garbled" if garbled else "closed"
            case "garbled":
                garbled = True
            case "closing_tag":
                return token.start(), "garbled"
    return len(text), "garbled" if garbled else "cut"
