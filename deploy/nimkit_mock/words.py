"""Readable text with nothing behind it."""

from collections.abc import Mapping
from random import Random

_WORDS = (
    *("amber", "anchor", "basket", "bridge", "canvas", "cedar", "copper", "delta", "ember", "garden"),
    *("harbor", "island", "lantern", "maple", "meadow", "orbit", "pebble", "quiet", "river", "saddle"),
    *("signal", "silver", "summit", "timber", "valley", "velvet", "willow", "window", "winter", "yellow"),
)

_FORMATS: Mapping[str, str] = {
    "date-time": "2026-03-{n}T09:30:00Z",
    "date": "2026-03-{n}",
    "time": "09:{n}:00Z",
    "duration": "PT{n}M",
    "email": "{word}@example.com",
    "hostname": "{word}.example.com",
    "ipv4": "192.0.2.{n}",
    "ipv6": "2001:db8::{n}",
    "uri": "https://example.com/{word}",
    "uri-reference": "https://example.com/{word}",
    "iri": "https://example.com/{word}",
    "json-pointer": "/{word}",
    "uuid": "3f2b8c{n}-7d4e-4a19-9b6c-5e0a1d7c42f8",
}


def phrase(random: Random, words: int) -> str:
    return " ".join(random.choices(_WORDS, k=words))


def sentence(random: Random, words: int) -> str:
    return phrase(random, words).capitalize() + "."


def formatted(name: str, random: Random) -> str | None:
    template = _FORMATS.get(name)
    if template is None:
        return None
    return template.format(n=random.randint(10, 28), word=phrase(random, 1))
