"""How a text writes its numbers and dates: what the locale says, or else what the text shows."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal, TypeAlias

from nimkit.errors import UsageError
from nimkit.extraction.search.words import Words

DateOrder: TypeAlias = Literal["dmy", "mdy", "ymd"]

# Frequent words that are rare in the other languages of this table.
_TELLING_WORDS = {
    "en": "the and of for with is are you your we please to from this that amount invoice payment",
    "de": "der das und ist für mit wir sie ich nicht bitte von zum ein eine uhr rechnung betrag sind im auf",
    "fr": "les et est pour avec nous vous je une du au merci facture montant sont dans chambres personnes jours "
    "janvier février mars avril juin juillet août octobre décembre",
    "es": "el los las y hay usted gracias factura importe quiero años días habitaciones personas noches son",
    "it": "il gli di che è sono della grazie fattura importo vorrei anni giorni camere persone notti ore alle",
    "pt": "os não é são você com uma em obrigado fatura quero dias quarto quartos pessoas noites às ao",
    "nl": "het een van voor wij ik niet zijn bedankt factuur bedrag uur dagen kamers naar",
}
_TELLING_SETS = {language: frozenset(words.split()) for language, words in _TELLING_WORDS.items()}

# Numbers that have one reading, and so show which mark is the decimal one.
_DECIMAL_EVIDENCE = r"""
    {mark} (?<=[0-9].) (?: [0-9]{{1,2}} | [0-9]{{4,}} | (?:(?<=[^0-9.,]0.)|(?<=[0-9]{{4}}.))[0-9]{{3}} )
    (?! [0-9] | [.,][0-9] | \ ?(?:uhr|uur|h|[ap]\.?m)\b )
"""
_SHOWS_DECIMAL = {mark: re.compile(_DECIMAL_EVIDENCE.format(mark=re.escape(mark)), re.VERBOSE) for mark in ".,"}
_SHOWS_GROUPING = {
    mark: re.compile(rf"\{mark}(?<=[0-9].)(?<![.,]..)(?<![.,]...)(?<![.,]....)[0-9]{{3}}\{mark}[0-9]{{3}}(?![0-9])")
    for mark in ".,"
}
# Versions, sections, times and dates without a year have a point in every language.
_LABEL_BEFORE = re.compile(
    r"(?:§|\b(?:v|versi[oó]ne?|section|abschnitt|punkt|kapitel|artikel|article|art|nr|no|pos|um|alle|ore|om|am|vom|bis))"
    r"\.? ?\Z"
)
_HEADING = re.compile(r"(?<![^\n])[0-9]\.[0-9]\.? ")
_OTHER_MARK = {".": ",", ",": "."}
_EAST_ASIAN = re.compile("[ぁ-ヿ一-鿿가-힣]")
_KANA = re.compile("[ぁ-ヿ]")


@dataclass(frozen=True)
class Locale:
    language: str
    decimal_mark: str
    date_order: DateOrder


@lru_cache(maxsize=64)
def load_locale(name: str) -> Locale:
    import babel
    from babel.numbers import get_decimal_symbol

    try:
        locale = babel.Locale.parse(name.replace("-", "_"))
    except (babel.UnknownLocaleError, ValueError):
        raise UsageError(f"{name!r} is not a known locale. Give one such as 'en_US', 'de' or 'fr-CH'.") from None
    pattern = locale.date_formats["short"].pattern
    order: DateOrder = "dmy"
    if pattern.find("y") < pattern.find("d"):
        order = "ymd"
    elif pattern.find("M") < pattern.find("d"):
        order = "mdy"
    return Locale(locale.language, get_decimal_symbol(locale), order)


class Conventions:
    def __init__(self, text: str, words: Words, locale: Locale | None) -> None:
        self._text = text
        self._words = words
        self.locale = locale

    @cached_property
    def languages(self) -> set[str]:
        """The locale's language, and those of the Latin script that the text seems to be in."""
        scores = {language: len(self._words.distinct & telling) for language, telling in _TELLING_SETS.items()}
        best = max(scores.values())
        languages = {language for language, score in scores.items() if 2 * score > best}
        if self.locale:
            languages.add(self.locale.language)
        return languages

    @cached_property
    def is_east_asian(self) -> bool:
        return not self._text.isascii() and _EAST_ASIAN.search(self._text) is not None

    @cached_property
    def is_japanese(self) -> bool:
        if self.locale:
            return self.locale.language == "ja"
        return _KANA.search(self._text) is not None

    @cached_property
    def decimal_mark(self) -> str | None:
        """None if the text shows neither mark, or both."""
        if self.locale:
            return self.locale.decimal_mark
        marks = [mark for mark in ".," if self._shows_decimal(mark)]
        return marks[0] if len(marks) == 1 else None

    def _shows_decimal(self, mark: str) -> bool:
        text = self._text
        for decimals in _SHOWS_DECIMAL[mark].finditer(text):
            before = text[max(0, decimals.start() - 24) : decimals.start()]
            whole = before[len(before.rstrip("0123456789.,:")) :].lstrip(".,:")
            # A date, a time or a list has the mark twice, or a colon.
            if mark not in whole and ":" not in whole and not self._is_label(decimals.start() - len(whole)):
                return True
        return _SHOWS_GROUPING[_OTHER_MARK[mark]].search(text) is not None

    def _is_label(self, start: int) -> bool:
        return bool(_LABEL_BEFORE.search(self._text, max(0, start - 12), start) or _HEADING.match(self._text, start))
