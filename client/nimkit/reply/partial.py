"""The partial values of a streamed reply."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from nimkit.errors import OutputError
from nimkit.reply.candidate import Candidate
from nimkit.reply.choice import MAX_CANDIDATES, choose
from nimkit.reply.decoding import MAX_REPLY_SIZE, same
from nimkit.reply.growing import GrowingValue
from nimkit.reply.scan import Scan
from nimkit.reply.span import CONTEXT, Span
from nimkit.reply.thought import CLOSING_TAG

if TYPE_CHECKING:
    from nimkit.schema import Contract

# Every delta is read until a value is this long, and then deltas are merged until they make up a fraction
# of it. A snapshot costs more as the value grows, so only this keeps the total linear.
_LIVE_SIZE = 1024
_FRACTION = 32
_LONGEST_WAIT_IN_PROSE = 64
_MOST_VALUES_FOLLOWED = 8  # a reply with more is left to `flush`

_CLOSING_TAG = re.compile(CLOSING_TAG)


class PartialReader:
    """Turns the deltas of one reply into snapshots of its value, without I/O.

    `partial` never changes once it is handed out, and each one extends the one before until `restarts` rises.
    """

    def __init__(self, contract: Contract[Any]) -> None:
        self.partial: Any = None
        self.restarts = 0
        self._contract = contract
        self._deltas: list[str] = []
        self._size = 0
        self._due = 1  # the size at which reading goes on
        self._read: list[str] = []
        self._prose = ""  # the end of the text outside values, where a tag or a value may be starting
        self._growing: GrowingValue | None = None
        self._value_start = 0
        self._values_followed = 0
        self._whole: str | None = None  # the text of the value that `partial` holds in full
        self._settled = False  # that value conforms, so only a closing tag can void it

    def feed(self, delta: str) -> bool:
        """Take the next piece of text, and say whether there is a new partial to hand out."""
        self._deltas.append(delta)
        self._size += len(delta)
        if self._size < self._due:
            return False
        return self._advance(hurried=self._size - self._value_start > _LIVE_SIZE)

    def flush(self) -> bool:
        """Take the end of the text, and say whether there is a last partial to hand out."""
        if self._size > MAX_REPLY_SIZE:
            return False
        shown, restarts = self.partial, self.restarts
        self._advance(hurried=False)
        # Reading on the way had to guess. The whole text has the last word, whatever its chunks were.
        value_text = self._final_text("".join(self._read))
        if value_text == self._whole:
            return self.partial is not shown
        growing = GrowingValue()
        growing.feed(value_text)
        final = growing.snapshot()
        self.partial, self.restarts = shown, restarts
        if same(shown, final):
            return False
        if shown is not None and not _extends(final, shown):
            self.restarts += 1
        self.partial = final
        return final is not None

    def _advance(self, *, hurried: bool) -> bool:
        text = "".join(self._deltas)
        self._deltas.clear()
        if self._size > MAX_REPLY_SIZE:
            return False
        self._read.append(text)
        shown = self.partial
        while self._values_followed <= _MOST_VALUES_FOLLOWED:
            text = self._grow(self._growing, text, hurried=hurried) if self._growing else self._seek(text)
            if not text:
                break
        self._due = self._size + self._wait()
        return self.partial is not shown and self.partial is not None

    def _wait(self) -> int:
        """How many more characters must arrive before reading goes on."""
        grown = self._size - self._value_start
        if grown <= _LIVE_SIZE:
            return 1
        if self._growing:
            return grown // _FRACTION
        return min(grown // _FRACTION, _LONGEST_WAIT_IN_PROSE)

    def _grow(self, growing: GrowingValue, text: str, *, hurried: bool) -> str:
        """Read the value on, and return the text that follows it."""
        if growing.feed(text, hurried=hurried) and (snapshot := growing.snapshot()):
            self.partial = snapshot
        if growing.done:
            self._growing = None
            if self._contract.is_echo(self.partial):
                self._start_over()
            elif self.partial:
                self._whole = "".join(self._read)[self._value_start : self._size - len(growing.rest)]
            return growing.rest
        if tag := _CLOSING_TAG.search(growing.refused):
            self._growing = None
            return tag.string[tag.start() :]
        return ""

    def _seek(self, text: str) -> str:
        """Look for the start of a value, and return the text from there on."""
        text = self._prose + text
        scan = Scan(text)
        if scan.began_in_thought:
            self._start_over()
        span = next(filter(self._is_worth_showing, scan.spans), None)
        if span and self._whole and not self._settled:
            self._settled = Candidate.judge(Span(self._whole, 0, "", ""), self._contract).error is None
        if span and not self._settled:
            self._start_over()
            self._growing, self._prose = GrowingValue(), ""
            self._value_start = self._size - len(text) + span.start
            self._values_followed += 1
            return text[span.start :]
        if scan.open_tag:
            self._prose = scan.open_tag + "…" + text[-CONTEXT:]
        else:
            passed = max([scan.thought_end, *(span.end for span in scan.spans if not span.cut)])
            self._prose = text[passed:] if len(text) - passed <= CONTEXT else "…" + text[-CONTEXT:]
        return ""

    def _is_worth_showing(self, span: Span) -> bool:
        if not span.is_container:
            return span.text[0] == '"' and self._contract.schema.get("type") == "string"
        # Until then `[1` may be a citation, and `{name` a placeholder.
        evident = '"' in span.text or "," in span.text or len(span.text) > CONTEXT // 2
        return evident and not span.is_aside

    def _start_over(self) -> None:
        if self.partial is not None:
            self.restarts += 1
        self.partial = None
        self._whole = None
        self._settled = False

    def _final_text(self, text: str) -> str:
        """The text that `parse` takes for the answer or, if it fails, that of the first real try at one."""
        if self._whole and self._whole[0] != '"' and (len(self._whole) > CONTEXT or self._whole[0] == "{"):
            # Unlike a short list, this is no citation. A stand-in shows if it is alone, with no second parse.
            spans = Scan(text.replace(self._whole, "{}", 1)).spans
            if [(span.start, span.text) for span in spans] == [(self._value_start, "{}")]:
                return self._whole
        scan = Scan(text)
        try:
            return choose(scan, self._contract, lenient=True).span.text
        except OutputError:
            tries = filter(self._is_worth_showing, scan.spans[:MAX_CANDIDATES])
            return next((span.text for span in tries if not Candidate.judge(span, self._contract).is_echo), "")


def _extends(later: Any, earlier: Any) -> bool:
    """Whether `later` holds all that `earlier` does. Only the last item at each level may have grown."""
    while type(later) is type(earlier) and isinstance(earlier, dict | list) and earlier:
        if isinstance(earlier, dict):
            if not earlier.keys() <= later.keys():
                return False
            later, earlier = [later[key] for key in earlier], list(earlier.values())
        last = len(earlier) - 1
        if len(later) <= last or not same(later[:last], earlier[:last]):
            return False
        later, earlier = later[last], earlier[last]
    if isinstance(earlier, str):
        return isinstance(later, str) and later.startswith(earlier)
    if isinstance(earlier, dict | list):
        return type(later) is type(earlier)
    return same(later, earlier)
