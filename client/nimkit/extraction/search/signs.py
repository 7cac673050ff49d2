"""What stands beside a number: its sign, its currency and its unit."""

import re

from nimkit.extraction.search.folding import Folded
from nimkit.extraction.search.words import LETTER, UNSPACED, word_set

CURRENCY_CODES = word_set(
    "usd eur gbp chf jpy cny rmb krw inr rub brl mxn cad aud nzd sek nok dkk pln czk huf hkd sgd twd zar aed sar "
    "ars clp myr idr thb ngn kes pkr"
)
# Those of three or more small letters need no entry: they are taken for words, as in "2nights".
UNITS = word_set(
    "mg g kg t lb lbs oz ml cl dl l cc nm μm mm cm m km in ft yd mi ha ms s sec min h hr hrs d w wk mo y yr yrs kb "
    "mb gb tb hz khz mhz ghz v kv kw mw kwh mah pa hp ps px pt pc pcs pk ea x c f p ct kr zł st stk nd rd th e er "
    "re ère ème o a te de г кг л мл м км см шт р руб ч й я го"
)
_CODE = "|".join(sorted(CURRENCY_CODES))
CURRENCY = rf"(?:(?:us|r|a|c|hk|nz)?\$|[€£¥₹₽₩₺₪฿円元원]|(?<![a-z])(?:{_CODE}|rs\.?|euros?|руб)(?![a-z]))"

_MINUS_BEFORE = re.compile(
    rf"(?:(?P<hyphen>-)|[▲△]|\b(?:minus|negative|moins|menos|meno|минус) "
    rf"|マイナス|[负負]|마이너스 ?)(?:{CURRENCY} ?)?\.?\Z"
)
_MAY_HAVE_MINUS = re.compile(r"[-▲△ス负負스]|minus |negative |moins |menos? |минус ")
# After these a hyphen joins or parts: A-12, 10-20, 5%-7%, 10€-20€, 3日-5日, +/-5, a row of dashes.
_JOINS = re.compile(rf"(?<={LETTER})|(?<=[0-9%°)\]/+-])|(?<=[0-9][€$£{UNSPACED}])|(?<=[0-9] €)|(?<=[0-9]\.)|(?<=\.\.)")
_CURRENCY_BEFORE = re.compile(rf"{CURRENCY} ?\Z")
_CURRENCY_AFTER = re.compile(rf" ?{CURRENCY}")
_CODE_BEFORE_MINUS = re.compile(rf"(?<![a-z0-9])(?:{_CODE})\Z")
_NOT_A_MINUS = re.compile(r"(?:au|du|al|lo|pelo|ao|or|ou|o) (?:moins|menos|meno|minus) \Z")
_SPACED_MINUS = re.compile(rf"(?<![0-9])(?<![0-9] )(?P<hyphen>-) (?:{CURRENCY} ?)?\Z")
_OPENING = re.compile(rf"\( ?(?:{CURRENCY} ?)?\Z")
_CLOSING = re.compile(rf"(?: ?{CURRENCY})? ?\)")
_TRAILING_MINUS = re.compile(r"(?<=[.,][0-9]{2})-(?![\w$€£-])")
_CENTS = re.compile(r"(?<=[.,][0-9]{2})")
_WORD_BEFORE = re.compile(rf"(?<={LETTER} )")
_PROSE_AFTER = re.compile(rf" {LETTER}|[.,;]")
_REACH = 16

Sign = tuple[int, int, int, bool]
"""1 or -1, the start and end of the number with its sign, and whether it is ambiguous."""


def has_minus(text: str, start: int) -> bool:
    """Whether a hyphen makes the digits at `start` negative."""
    minus = _minus_before(text, start)
    return minus is not None and minus["hyphen"] is not None


def has_currency(text: str, start: int, end: int) -> bool:
    return bool(_CURRENCY_AFTER.match(text, end) or _CURRENCY_BEFORE.search(text, max(0, start - 6), start))


def read_signs(folded: Folded, start: int, end: int) -> list[Sign]:
    text = folded.text
    if minus := _minus_before(text, start):
        return [(-1, minus.start(), end, False)]
    if _TRAILING_MINUS.match(text, end):
        return [(-1, start, end + 1, False)]
    window = max(0, start - 8)
    before = text[window:start]
    if "- " in before and (minus := _SPACED_MINUS.search(text, window, start)):
        if folded.as_written(*minus.span("hyphen")) == "−":
            return [(-1, minus.start(), end, False)]
        # After a label or in a column this is a minus more often than a dash.
        if text.endswith((": ", "  ", "\t", "€ ", "$ "), 0, minus.start()) and _CENTS.match(text, end):
            return [(-1, minus.start(), end, True), (1, start, end, True)]
    if "(" in before and (opening := _OPENING.search(text, window, start)) and (closing := _CLOSING.match(text, end)):
        return _in_brackets(text, start, end, opening.start(), closing.end())
    return [(1, start, end, False)]


def _minus_before(text: str, start: int) -> re.Match[str] | None:
    window = max(0, start - _REACH)
    hint = _MAY_HAVE_MINUS.search(text, window, start)
    minus = hint and _MINUS_BEFORE.search(text, hint.start(), start)
    if not minus:
        return None
    if not minus["hyphen"]:
        return None if _NOT_A_MINUS.search(text, window, start) else minus
    if _JOINS.match(text, minus.start()) and not _CODE_BEFORE_MINUS.search(text, window, minus.start()):
        return None
    return minus


def _in_brackets(text: str, start: int, end: int, opening: int, closing: int) -> list[Sign]:
    """Accounts put a negative amount in brackets, and prose puts an aside there."""
    digits = text[start:end]
    with_currency = has_currency(text, start, end)
    is_amount = with_currency or _CENTS.match(text, end) or digits[-4:-3] in (".", ",")
    if not is_amount:
        return [(1, start, end, False)]
    if _WORD_BEFORE.match(text, opening):
        in_prose = _PROSE_AFTER.match(text, closing) and not _CURRENCY_AFTER.match(text, closing)
        if with_currency or in_prose:
            return [(1, start, end, True), (-1, opening, closing, True)]
    return [(-1, opening, closing, False)]
