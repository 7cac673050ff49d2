"""One attempt at JSON in a reply, and what the text around it says about it."""

import re
from dataclasses import dataclass

CONTEXT = 64
"""How many characters on each side of a span are looked at."""

INTRODUCTION = r"(?:[:=]|\b(?i:is|are|be|it's|actually|rather|meant?|wait|sorry|oops|make that|no,),?)[\s`*]*"
"""Words that present what follows as an answer."""

_INTRODUCED = re.compile(rf"{INTRODUCTION}\Z")
_CITED = re.compile(r"\b(?:see|in|per|cf|refs?|references?|sources?|according to)[.:]? *\Z", re.IGNORECASE)
_SUBSCRIPTED = re.compile(r"[\w\])]", re.ASCII)
_FOOTNOTES = re.compile(r"\[\d{1,3}(?:, ?\d{1,3}){0,5}\]")
_OPEN_FENCE = re.compile(r"(?:```|~~~)[\w+-]*\s*\Z")
_AFTER_KEY = re.compile(r"""(?:^|[,{])\s*(["'])[^"'\n]*\1\s*:\Z""", re.MULTILINE)
_MORE_MEMBERS = re.compile(
    r"""
      [\s\]},]* (["'])[^"'\n]*\1 \s*:            # another key
    | \s*,\s* "\w*"?\s*\Z                         # the start of one
    | \s*,\s* (?:"[^"\n]*"|[\w.-]+) \s*\]         # a last element
    """,
    re.VERBOSE,
)


@dataclass(slots=True)
class Span:
    """A stretch of a reply that is, or tries to be, one JSON value."""

    text: str
    start: int
    before: str
    after: str
    cut: bool = False
    """The reply ends inside it."""
    bracketed: bool = False
    """A bracket of the prose is open around it."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_container(self) -> bool:
        return self.text[0] in "[{"

    @property
    def is_fenced(self) -> bool:
        return self.after.lstrip()[:3] in ("", "```", "~~~") and _OPEN_FENCE.search(self.before) is not None

    @property
    def is_aside(self) -> bool:
        """Whether it is part of a sentence: a mention of `{}`, a citation `[1]`, a subscript `row["id"]`."""
        if self.cut or len(self.text) > CONTEXT or not self.is_container or self._stands_alone():
            return False
        inside = self.text[1:-1].strip()
        if self.text[0] == "{":
            return not inside
        if _FOOTNOTES.fullmatch(self.text) and _CITED.search(self.before):
            return True
        if "," in inside:
            return False
        if not inside or _FOOTNOTES.fullmatch(self.text):
            return not _INTRODUCED.search(self.before)
        return "{" not in inside and _SUBSCRIPTED.match(self.before[-1:]) is not None

    @property
    def is_piece(self) -> bool:
        """Whether it belongs to a larger value that lost its opening bracket or was closed too early."""
        lead, following = self.before.rstrip(), self.after.lstrip()[:1]
        if following in ("]", "}") and lead and not _OPEN_FENCE.search(lead):
            return True
        if self.bracketed and (lead.endswith('":') or (following == "," and lead.endswith((",", ":")))):
            return True
        return bool(_AFTER_KEY.search(lead) or _MORE_MEMBERS.match(self.after))

    def _stands_alone(self) -> bool:
        rest_of_line = self.before.rpartition("\n")[2] + self.after.partition("\n")[0]
        return not rest_of_line.strip(" \t\r`\ufeff") or self.is_fenced
