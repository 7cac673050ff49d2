"""Which of a reply's attempts at JSON is its answer. Where that is in doubt, none is."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, TypeVar

from nimkit.errors import OutputError
from nimkit.reply.candidate import Candidate
from nimkit.reply.decoding import UNSURE, decode, same
from nimkit.reply.scan import NUMBER, Scan
from nimkit.reply.span import INTRODUCTION, Span

if TYPE_CHECKING:
    from nimkit.schema import Contract

T = TypeVar("T")

MAX_CANDIDATES = 100

_WORDS = re.compile(r"(?<![`\w])[^\W\d]")  # a fence's language is not a word
_STATED_SCALAR = rf'{INTRODUCTION}("[^"\n]*+"|{NUMBER}|true\b|false\b)'


def choose(scan: Scan, contract: Contract[T], lenient: bool) -> Candidate[T]:
    """The one attempt that conforms and that no other contradicts; otherwise the most useful error."""
    if scan.open_tag:
        raise OutputError("truncated", "the reply ends inside the model's thought")
    if scan.spans and scan.spans[-1].cut and scan.spans[-1].is_container:
        raise OutputError("truncated", "the reply ends inside a JSON value")
    candidates = [Candidate.judge(span, contract) for span in _distinct(scan.spans)]
    if not candidates:
        where = " outside the model's thought" if scan.thought_end else ""
        raise OutputError("no_json", f"the reply holds no JSON value{where}")
    declared = set(contract.schema.get("properties", ()))
    conforming = [candidate for candidate in candidates if candidate.error is None]
    if not conforming:
        likeliest = max(reversed(candidates), key=lambda candidate: _likelihood(candidate, declared))
        raise _fault(likeliest, scan, lenient)

    answer = min(conforming, key=lambda candidate: (bool(candidate.fixes), not candidate.span.is_fenced))
    differs = any(other is not answer and not same(other.data, answer.data) for other in conforming)
    if differs or _is_restated(answer, scan, contract):
        raise OutputError("ambiguous", "the reply holds different values that each fit the schema")
    for other in candidates:
        if other.error and _is_rival(other, answer, declared) and not _is_withdrawn(other, conforming[-1], scan):
            raise _fault(other, scan, lenient)
    if answer.fixes and not lenient:
        raise _fault(answer, scan, lenient)
    return answer


def _distinct(spans: list[Span]) -> list[Span]:
    """The last span of each text, in order, without those that are part of a sentence."""
    last = {(span.text, span.is_piece): span for span in spans if not span.is_aside}
    if len(last) > MAX_CANDIDATES:
        raise OutputError("ambiguous", f"the reply holds more than {MAX_CANDIDATES} separate values")
    return sorted(last.values(), key=lambda span: span.start)


def _likelihood(candidate: Candidate[T], declared: set[str]) -> tuple[bool, ...]:
    """How much a failed candidate looks like the answer that was meant."""
    keys = candidate.keys()
    return (
        not candidate.is_echo,
        bool(keys & declared),
        candidate.span.is_fenced,
        bool(keys),
        candidate.span.is_container,
    )


def _is_rival(other: Candidate[T], answer: Candidate[T], declared: set[str]) -> bool:
    """Whether a failed candidate is another try at the same answer, rather than an example or a quotation."""
    if other.is_echo or _is_quoted_from(other.data, answer.data):
        return False
    if not answer.span.is_container:
        return not other.span.is_container
    keys, answer_keys = other.keys(), answer.keys()
    if keys & (answer_keys | declared):
        return True
    return not declared and other.json[0] == answer.json[0] and bool(keys) == bool(answer_keys)


def _is_quoted_from(part: Any, whole: Any) -> bool:
    if isinstance(part, dict) and isinstance(whole, dict) and part.keys() <= whole.keys():
        return same(part, {key: whole[key] for key in part})
    children = whole.values() if isinstance(whole, dict) else whole if isinstance(whole, list) else ()
    return same(part, whole) or any(same(part, child) for child in children)


def _is_withdrawn(rival: Candidate[T], answer: Candidate[T], scan: Scan) -> bool:
    """A bad try, some words, then a good one is a correction. With no words between, they are two records."""
    if rival.error and rival.error.kind == "ambiguous":
        return False
    return _WORDS.search(scan.text, rival.span.end, answer.span.start) is not None


def _is_restated(answer: Candidate[T], scan: Scan, contract: Contract[T]) -> bool:
    """Whether the prose after a scalar gives another that would do, as in `42`, then `Wait, it is 43`."""
    if answer.span.is_container:
        return False
    stated = set(re.compile(_STATED_SCALAR).findall(scan.text, answer.span.end))
    others = (Candidate.judge(Span(text, 0, "", ""), contract) for text in stated)
    return any(other.error is None and not same(other.data, answer.data) for other in others)


def _fault(candidate: Candidate[T], scan: Scan, lenient: bool) -> OutputError:
    """Why a candidate is not the answer, with a syntax error placed by line and column in the whole reply."""
    error, span = candidate.error, candidate.span
    needs_fixes = candidate.data is not UNSURE and bool(candidate.fixes) and not lenient
    if error and not needs_fixes and (error.kind != "syntax" or span.is_piece):
        return error
    line_start = scan.text.rfind("\n", 0, span.start) + 1
    margin = "\n" * scan.text.count("\n", 0, line_start) + " " * (span.start - line_start)
    try:
        decode(margin + (candidate.json if lenient else span.text))
    except OutputError as placed:
        error = placed
    assert error is not None
    if not needs_fixes:
        return error
    return OutputError("syntax", f"{error.problems[0]} ({lenient_hint(candidate.fixes)})")


def lenient_hint(fixes: tuple[str, ...]) -> str:
    return f"lenient=True would read it, by fixing {', '.join(fixes)}"
