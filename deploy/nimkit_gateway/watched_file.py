"""A file that may be edited while the gateway runs."""

from __future__ import annotations

from pathlib import Path
from time import time

from nimkit import UsageError

_SETTLE_SECONDS = 2.0  # a file system's clock is coarse, so two edits may get the same time


class WatchedFile:
    def __init__(self, path: Path, what: str) -> None:
        self.path = path
        self._what = what
        self._stamp: tuple[float, ...] | None = None
        self._text = ""

    def read(self) -> str:
        """The text as it stands now. Bytes that are not UTF-8 spoil only their own place."""
        try:
            stat = self.path.stat()
            stamp = (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
            if stamp != self._stamp:
                has_settled = time() - stat.st_ctime > _SETTLE_SECONDS
                self._text = self.path.read_text(encoding="utf-8-sig", errors="replace")
                self._stamp = stamp if has_settled else None
        except OSError as error:
            raise UsageError(f"the {self._what} {self.path} cannot be read: {error.strerror}.") from None
        return self._text
