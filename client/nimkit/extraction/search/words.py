"""A folded text as words: runs of letters or of digits, with gaps of spaces, punctuation and symbols between them."""

import re
from array import array
from collections.abc import Iterator, Set
from itertools import accumulate, compress, count

# The insides of character classes. Gaps are listed because `\w` leaves out the vowel signs of Indic scripts and Thai.
GAP = (
    r"\x00-/:-@\[-`{-\xbf×÷\u060c\u061b\u061f\u066a\u06d4\u0964\u0965\u0e3f\u1680\u2000-\u2bff\u2e00-\u2e7f"
    r"\u3000-\u3004\u3008-\u3020\u30fb\ufe10-\ufe6f\ufffc\ufffd\U0001f000-\U0001faff"
)
# Scripts in which a word can end anywhere. Korean has spaces, but joins its particles to the word before.
UNSPACED = (
    r"\u0e00-\u0e3e\u0e40-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff"
    r"\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003ffff"
)
LETTER = rf"[^{GAP}0-9{UNSPACED}]"
"""A letter of a script that puts spaces between its words."""

WORD = re.compile(rf"([^{GAP}](?:(?<=[0-9])[0-9]*|[^{GAP}0-9]*))")
_WORD_END = re.compile(rf"[{GAP}]|\Z")
_BLOCK = 1 << 16  # characters that are split at a time, which bounds the memory for a long text


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


class Words:
    def __init__(self, text: str) -> None:
        self.all: list[str] = []
        self.starts = array("q")
        distinct: dict[str, str] = {}
        start = 0
        while start < len(text):
            word_end = _WORD_END.search(text, start + _BLOCK)
            end = word_end.start() if word_end else len(text)
            gaps_and_words = WORD.split(text[start:end])
            words = gaps_and_words[1::2]
            # A long text keeps one copy of each word.
            self.all.extend(map(distinct.setdefault, words, words) if start else words)
            self.starts.fromlist(list(accumulate(map(len, gaps_and_words), initial=start))[1:-1:2])
            start = end
        self.distinct = set(self.all)

    def indexes_of(self, vocabulary: Set[str]) -> Iterator[int]:
        present = self.distinct.intersection(vocabulary)
        if not present:
            return iter(())
        return compress(count(), map(present.__contains__, self.all))

    def end(self, index: int) -> int:
        return self.starts[index] + len(self.all[index])
