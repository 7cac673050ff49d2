"""The entries of a list of keys: `SECRET`, or `SECRET name=search models=chat,embed requests_per_minute=600`.

Each entry is read alone, so that a typo costs no other. No message quotes an entry, which may be a secret.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256
from secrets import token_hex

from nimkit import UsageError

SHORTEST_KEY = 16

_HASH_PREFIX = "sha256:"
_SETTINGS = ("name", "models", "requests_per_minute", "tokens_per_minute")
_COMMENT = re.compile(r"(^|\s)#.*")
_NOT_IN_A_KEY = re.compile(r"""[^!-~]|["';,]""")
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@-]{0,62}")
_DIGEST = re.compile(r"[0-9a-f]{64}")
_LIMIT = re.compile(r"[1-9][0-9]{0,11}")
# Both are loose. A mistyped setting must not be read as a key, and nor must the name of a model after it.
_KNOWN_SETTING = re.compile(r"(name|models?|per.minute)\s*[=:]", re.IGNORECASE)
_ANY_SETTING = re.compile(r"\s[\w-]+\s*[=:]\s*[^=\s]|\smodels?\s", re.IGNORECASE)
_NEAR_HASH = re.compile(r"sha-?\d*[:=]", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Key:
    """`id` is fit for a log. Keys of one name are one `team`; a key with no name is a team of its own."""

    id: str
    team: str
    models: frozenset[str] | None = None
    """None allows all."""
    requests_per_minute: int | None = None
    tokens_per_minute: int | None = None

    def may_use(self, model: str) -> bool:
        return self.models is None or model in self.models


def digest_of(secret: str) -> str:
    return sha256(secret.encode(errors="backslashreplace")).hexdigest()


def split_entries(text: str) -> Iterator[tuple[str, str]]:
    """Each entry after its place. A comma ends an entry, but one with settings runs to the end of its line."""
    for number, line in enumerate(text.splitlines(), 1):
        parts = _COMMENT.sub("", line).split(",")
        for index, part in enumerate(parts):
            entry = part.strip()
            place = f"line {number}, entry {index + 1}" if index else f"line {number}"
            if _KNOWN_SETTING.search(entry) or _ANY_SETTING.search(entry):
                yield place, ",".join(parts[index:]).strip()
                break
            if entry:
                yield place, entry


def read_entry(entry: str) -> tuple[str, Key]:
    """The digest of its secret, and the key."""
    secret, *words = re.sub(r",\s+", ",", entry).split()
    settings = _read_settings(words)
    digest = _read_secret(secret)
    key_id = digest[:12]
    key = Key(
        key_id,
        _read_name(settings.get("name", key_id)),
        _read_models(settings.get("models")),
        _read_limit(settings, "requests_per_minute"),
        _read_limit(settings, "tokens_per_minute"),
    )
    return digest, key


def new_entry(settings: Mapping[str, object]) -> tuple[str, str]:
    """A random secret, and the entry that holds its hash and the settings that are not None."""
    secret = f"nk-{token_hex(24)}"
    words = [_HASH_PREFIX + digest_of(secret)]
    for name, value in settings.items():
        if value is None:
            continue
        if re.search(r"\s", str(value)):
            raise UsageError(f"{name} cannot hold a space.")
        words.append(f"{name}={value}")
    entry = " ".join(words)
    read_entry(entry)
    return secret, entry


def _read_secret(secret: str) -> str:
    if _KNOWN_SETTING.search(secret):
        raise UsageError("a setting must follow its key, on the same line and after a space.")
    if _NEAR_HASH.match(secret):
        digest = secret.lower().removeprefix(_HASH_PREFIX)
        if not _DIGEST.fullmatch(digest):
            raise UsageError(f"a hash is {_HASH_PREFIX} and 64 hex digits.")
        return digest
    if _NOT_IN_A_KEY.search(secret):
        raise UsageError("a key is ASCII with no space, quote or semicolon.")
    if len(secret) < SHORTEST_KEY:
        raise UsageError(f"a key has at least {SHORTEST_KEY} characters. `nimkit gateway new-key` makes one.")
    return digest_of(secret)


def _read_settings(words: list[str]) -> dict[str, str]:
    settings: dict[str, str] = {}
    for word in words:
        name, _, value = word.partition("=")
        if name not in _SETTINGS or not value:
            raise UsageError(
                f"only these may follow a key, each as NAME=VALUE: {', '.join(_SETTINGS)}. "
                "Give each key a line of its own, and start a comment with #."
            )
        if name in settings:
            raise UsageError(f"{name} is given twice. Give each key a line of its own.")
        settings[name] = value
    return settings


def _read_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise UsageError("a name has up to 63 letters, digits and the marks . _ @ -, and begins with no mark.")
    return name


def _read_models(listed: str | None) -> frozenset[str] | None:
    if listed is None:
        return None
    models = listed.split(",")
    if not all(models) or re.search(r"""["'=*\[\]]""", listed):
        raise UsageError("models are whole names with commas between them, and no quotes. Leave it out to allow all.")
    return frozenset(models)


def _read_limit(settings: Mapping[str, str], name: str) -> int | None:
    if name not in settings:
        return None
    if not _LIMIT.fullmatch(settings[name]):
        raise UsageError(f"{name} is a whole number above 0, in digits alone.")
    return int(settings[name])
