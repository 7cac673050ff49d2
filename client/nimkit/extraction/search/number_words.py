"""Numbers in words, in languages that put spaces between words. The words are CLDR's."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from operator import itemgetter
from typing import NamedTuple

from nimkit.extraction.search.conventions import Conventions
from nimkit.extraction.search.folding import fold
from nimkit.extraction.search.words import Words, word_set

_LANGUAGES = ("en", "de", "fr", "es", "it", "pt", "nl", "ru")
_AND = {"en": "and", "de": "und", "fr": "et", "es": "y", "it": "e", "pt": "e", "nl": "en"}
_POINT = frozenset(["point", "komma", "virgule", "coma", "punto", "virgola", "vírgula"])
# Words in use that CLDR does not spell out.
_MORE_WORDS = {
    "en": {"hundred": 100, "dozen": 12, "lakh": 10**5, "lakhs": 10**5, "crore": 10**7, "crores": 10**7},
    "de": {"zwo": 2, "hundert": 100, "tausend": 1000, "einem": 1, "dutzend": 12},
    "fr": {"vingts": 20, "cents": 100, "septante": 70, "huitante": 80, "octante": 80, "nonante": 90},
    "es": {"ciento": 100},
    "it": {"mila": 1000, "cent": 100, "tré": 3},
    "pt": {"cento": 100, "catorze": 14, "quatorze": 14, "dezasseis": 16, "dezassete": 17, "dezanove": 19},
    "nl": {"één": 1},
}
# Alone, these are numbers only in a text of their own language: "due" is Italian for 2.
_FALSE_FRIENDS = word_set(
    "due once cent cents otto sept seize elf mil mille sei dos um un une tres null nul tien sette sete nove cem "
    "prime primes prima primo quarto quarta quinta sexta segunda tre dix premier première premiers neuf venti mila "
    "cento seconde tiende doze none nona nono secondo octavo"
)
_NEVER_ALONE = frozenset(["cents", "vingts", "mila", "achte", "achten"])
# German, Dutch and Italian write a whole number as one word.
_COMPOUND = re.compile(r"hundert|tausend|honderd|duizend|cent[ou]|mila|mille")
_COMPOUND_PARTS = re.compile(
    r"(hundert|tausend|honderd|duizend|cento(?!tt)|cent(?=ott)|mila|mille)(?:und(?!ici)|en(?=een|twee|drie))?"
)
_BETWEEN_WORDS = re.compile(r"-|[ \t]{0,2}\r?\n?[ \t]{0,2}")
_UNIT_OF_TIME = re.compile(r"seconde?s?|second[oi]|segundos?")
_HALF = re.compile(r" and a half\b")
_LONGEST = 40  # words in one number


class Spelled(NamedTuple):
    value: Decimal
    start: int
    end: int


@dataclass(frozen=True)
class _Vocabulary:
    values: dict[str, dict[str, int]]
    """For each word, its value in each language that has it."""
    words: frozenset[str]
    ordinals: frozenset[str]


@cache
def _vocabulary() -> _Vocabulary:
    from unicode_rbnf import FormatPurpose, RbnfEngine

    values: dict[str, dict[str, int]] = {}
    cardinals = set()
    for language in _LANGUAGES:
        engine = RbnfEngine.for_language(language)
        small = range(100) if language in ("de", "it", "nl") else [*range(30), *range(30, 100, 10)]
        large = [factor * 10**power for power in (3, 6, 9, 12) for factor in (1, 2, 5)]
        for purpose, numbers in (
            (FormatPurpose.CARDINAL, [*small, *range(100, 1000, 100), *large]),
            (FormatPurpose.ORDINAL, [*range(1, 32), 100]),
        ):
            for number in numbers:
                for spelling in engine.format_number(number, purpose).text_by_ruleset.values():
                    *head, word = fold(spelling).split()
                    value = number
                    if head and number >= 1000:
                        value = 10 ** (len(str(number)) - 1)  # the last word of "two million"
                    elif head:
                        continue
                    if word.isalpha():
                        values.setdefault(word, {}).setdefault(language, value)
                        if purpose is FormatPurpose.CARDINAL:
                            cardinals.add(word)
        for word, value in _MORE_WORDS.get(language, {}).items():
            values.setdefault(word, {})[language] = value
            cardinals.add(word)
    return _Vocabulary(values, frozenset(values), frozenset(values.keys() - cardinals))


def scale_of(word: str, conventions: Conventions) -> int | None:
    """The factor of a word that multiplies the digits before it, as in "1.5 million"."""
    values = _vocabulary().values.get(word)
    if not values or word in _vocabulary().ordinals or word.startswith("cent"):
        return None
    # A "billion" is 10⁹ in English, and 10¹² in German and French.
    likely = [value for language, value in values.items() if language in conventions.languages]
    value = (likely or list(values.values()))[0]
    return value if _is_scale(value) else None


def _is_scale(value: int) -> bool:
    return value in (100, 1000, 10**5, 10**6, 10**7, 10**9, 10**12)


class _Sum:
    """A number that grows word by word, for as long as each word can follow the last."""

    def __init__(self, language: str) -> None:
        self._language = language
        self._groups: list[int] = []  # the millions and thousands, largest first
        self._rest = 0
        self._room = 10**15  # what is added next must be smaller

    @property
    def value(self) -> int:
        return sum(self._groups) + self._rest

    def add(self, value: int) -> bool:
        if value == 0 and self.value:
            return False
        if value >= 1000 and _is_scale(value):
            return self._multiply(value)
        if value == 100 and 0 < self._rest < 100:
            self._rest *= 100
            self._room = 100
            return True
        if self._language == "fr" and value == 20 and self._rest % 100 == 4:  # quatre-vingt
            self._rest += 76
            self._room = 20
            return True
        if value >= self._room:
            return False
        self._rest += value
        self._room = self._room_after(value)
        return True

    def _multiply(self, scale: int) -> bool:
        smaller = [group for group in self._groups if group < scale]
        larger = [group for group in self._groups if group >= scale]
        group = (sum(smaller) + self._rest or 1) * scale
        if larger and group >= 10 ** (len(str(larger[-1])) - len(str(larger[-1]).rstrip("0"))):
            return False
        self._groups = [*larger, group]
        self._rest = 0
        self._room = scale
        return True

    def _room_after(self, value: int) -> int:
        if value >= 100 and value % 100 == 0:
            return 100
        if self._language == "fr" and value in (10, 60):  # dix-sept, soixante-douze
            return 20 if value == 60 else 10
        if value >= 20 and value % 10 == 0:
            return 10
        return 0


class NumberWords:
    def __init__(self, text: str, words: Words, conventions: Conventions) -> None:
        self._text = text
        self._words = words
        self._conventions = conventions
        self._joined: dict[int, str] = {}
        self._ordinals = _vocabulary().ordinals
        known = _vocabulary().values
        self._values = {word: known[word] for word in words.distinct & _vocabulary().words}
        # A search of the whole text is quicker than one of each word, and most texts have none.
        if any(part in text for part in ("hundert", "tausend", "honderd", "duizend", "cento", "mila", "mille")):
            for word in filter(_COMPOUND.search, (word for word in words.distinct if len(word) > 6)):
                if word not in known and (values := _compound_values(word)):
                    self._values[word] = values

    def __iter__(self) -> Iterator[Spelled]:
        resume = 0
        for index in self._words.indexes_of(self._values.keys()):
            if index < resume:
                continue
            value, resume, language = self._best_reading(index)
            if resume - index == 1 and not self._stands_alone(index, language):
                continue
            end = self._words.end(resume - 1)
            if half := _HALF.match(self._text, end):
                value += Decimal("0.5")
                end = half.end()
                resume += 3
                if scale := self._scale_at(resume, language):
                    value *= scale
                    end = self._words.end(resume)
                    resume += 1
            yield Spelled(value, self._words.starts[index], end)

    def _best_reading(self, index: int) -> tuple[Decimal, int, str]:
        """The reading of most words, and of those one in the text's language."""
        values = self._values[self._words.all[index]]
        languages = list(values)
        if len(languages) > 1:
            languages.sort(key=self._conventions.languages.__contains__, reverse=True)
        following = self._words.all[index + 1 : index + 3]
        if self._values.keys().isdisjoint(following) or not self._word_at(index + 1):
            return Decimal(values[languages[0]]), index + 1, languages[0]
        # Only a language that has one of the next words can make the number longer.
        known = {language for word in following for language in self._values.get(word, ())}
        languages = [language for language in languages if language in known] or languages
        return max(((*self._read(index, language), language) for language in languages), key=itemgetter(1))

    def _read(self, index: int, language: str) -> tuple[Decimal, int]:
        """The number that starts at a word, and the index after its last word."""
        whole, index = self._read_whole(index, language)
        if self._word_at(index) not in _POINT:
            return Decimal(whole), index
        digits = ""
        after = index + 1
        while len(digits) < _LONGEST and self._value_at(after, language) in range(100):
            part, after = self._read_whole(after, language, below=100)
            digits += str(part)
        if not digits:
            return Decimal(whole), index
        value = Decimal(f"{whole}.{digits}")
        if scale := self._scale_at(after, language):
            return value * scale, after + 1
        return value, after

    def _read_whole(self, first: int, language: str, below: int = 10**15) -> tuple[int, int]:
        word = self._words.all[first]
        total = _Sum(language)
        total.add(self._values[word][language])
        index = first + 1
        while word not in self._ordinals and index - first < _LONGEST:
            following = index
            if self._word_at(index) == _AND.get(language):
                following += 1
            value = self._value_at(following, language)
            if value is None or value >= below:
                break
            if language == "it" and value < 100 and following == index:  # it would be part of the word before
                break
            word = self._words.all[following]
            if word in ("dozen", "dutzend") and following == index:
                return total.value * 12, index + 1
            if following > index and not self._joins_with_and(total.value, value, following, language):
                break
            if not total.add(value):
                break
            index = following + 1
        return total.value, index

    def _joins_with_and(self, total: int, value: int, index: int, language: str) -> bool:
        """One number is "two hundred and five", but not "twenty and five" or "two hundred and five hundred"."""
        if language in ("en", "de", "nl") and (total % 100 or self._value_at(index + 1, language) == 100):
            return False
        if language == "fr":
            return value in (1, 11)
        return value < total

    def _stands_alone(self, index: int, language: str) -> bool:
        word = self._words.all[index]
        before = self._words.all[index - 1] if index else ""
        if word in _NEVER_ALONE or (before, word) == ("no", "one"):
            return False
        if word in _FALSE_FRIENDS and language not in self._conventions.languages:
            return False
        if _is_scale(self._values[word][language]):
            # The scale of the digits before it, or "per cent".
            return not (before.isdigit() and self._word_at(index)) and before not in ("per", "pour", "por")
        if _UNIT_OF_TIME.fullmatch(word):
            return not (before.isdigit() or before in self._values or before in ("per", "par", "por"))
        return True

    def _word_at(self, index: int) -> str:
        """The word, if only a space or a hyphen parts it from the one before."""
        if index not in self._joined:
            words = self._words
            is_word = index < len(words.all)
            is_joined = is_word and _BETWEEN_WORDS.fullmatch(self._text, words.end(index - 1), words.starts[index])
            self._joined[index] = words.all[index] if is_joined else ""
        return self._joined[index]

    def _value_at(self, index: int, language: str) -> int | None:
        values = self._values.get(self._word_at(index))
        return values.get(language) if values else None

    def _scale_at(self, index: int, language: str) -> int | None:
        value = self._value_at(index, language)
        return value if value and _is_scale(value) else None


def _compound_values(word: str) -> dict[str, int]:
    if len(word) > 100:
        return {}
    parts = [_vocabulary().values.get(part, {}) for part in _COMPOUND_PARTS.split(word) if part]
    values = {}
    for language in ("de", "nl", "it"):
        total = _Sum(language)
        if all(language in part and total.add(part[language]) for part in parts):
            values[language] = total.value
    return values
