"""Who may call the gateway."""

from __future__ import annotations

import logging
import re
from hashlib import sha256
from pathlib import Path

from nimkit import UsageError
from nimkit_gateway.errors import GatewayError

log = logging.getLogger("nimkit_gateway")

_COMMENT = re.compile(r"(^|\s)#.*")
_NOT_IN_A_KEY = re.compile(r"""[^!-~]|["';]""")


class Keys:
    """The keys that are `listed`, and those in a `file` as it stands at each request."""

    def __init__(self, listed: str = "", file: Path | None = None) -> None:
        self._listed = _digests(listed, "NIMKIT_GATEWAY_KEYS")
        self._file = file
        self._text: str | None = None
        self._in_file: frozenset[str] = frozenset()
        self._reload()
        if not (self._listed or self._in_file):
            cause = f"{file} holds no key" if file else "the gateway has no keys"
            advice = "Set NIMKIT_GATEWAY_KEYS, or give --keys-file with one key a line; --open lets everyone in."
            raise UsageError(f"{cause}. {advice}")

    def caller(self, key: str) -> str:
        """A name for the bearer that is fit for a log. Digests are compared, so timing tells nothing of a key."""
        try:
            self._reload()
        except UsageError as error:
            if self._in_file:
                log.error("no key from the file is accepted: %s", error)
            self._text = None
            self._in_file = frozenset()
        digest = _digest(key.strip())
        if not (digest in self._listed or digest in self._in_file):
            raise GatewayError(401, "invalid_api_key", "Send a valid key, in the header `Authorization: Bearer KEY`.")
        return digest[:12]

    def _reload(self) -> None:
        if not self._file:
            return
        try:
            text = self._file.read_text(encoding="utf-8-sig")
        except OSError as error:
            raise UsageError(f"the keys file {self._file} cannot be read: {error.strerror}.") from None
        except UnicodeError:
            raise UsageError(f"the keys file {self._file} is not UTF-8 text. Save it as that.") from None
        if text != self._text:
            self._in_file = _digests(text, str(self._file))
            self._text = text


def _digests(text: str, source: str) -> frozenset[str]:
    digests = set()
    for number, line in enumerate(text.splitlines(), 1):
        for entry in _COMMENT.sub("", line).split(","):
            key = entry.strip()
            if not key:
                continue
            if _NOT_IN_A_KEY.search(key):
                raise UsageError(
                    f"{source}, line {number}: a key is ASCII with no space, quote or semicolon. "
                    "Separate keys with commas or line breaks, and start a comment with #."
                )
            digests.add(_digest(key))
    return frozenset(digests)


def _digest(key: str) -> str:
    return sha256(key.encode(errors="backslashreplace")).hexdigest()
