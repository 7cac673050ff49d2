"""A text file or a pipe, in any encoding that editors and spreadsheets save."""

from __future__ import annotations

import codecs
import logging
import re
import shutil
import weakref
from collections.abc import Iterator
from functools import cached_property
from os import PathLike
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import BinaryIO, TypeAlias

from nimkit.errors import UsageError

FilePath: TypeAlias = str | PathLike[str]

_BLOCK_BYTES = 2**16
_WESTERN = "windows-1252"
_USUAL_NAMES = {_WESTERN: "Windows-1252", "utf-16le": "UTF-16", "utf-16be": "UTF-16"}
_NOT_ASCII = re.compile(rb"[\x80-\xff]+")
_LONGEST_WESTERN_RUN = 4  # of bytes outside ASCII; whole words of them mean another script
_ADVICE = "Save it as UTF-8, or name its encoding with --encoding where the command has that flag."


class TextFile:
    """Its lines can be read any number of times, and are never all in memory."""

    def __init__(self, path: FilePath, encoding: str | None = None) -> None:
        self.name = str(path)
        self.suffix = Path(path).suffix.lower()
        self.is_pipe = not Path(path).is_file()
        self.saved_path = self._copy_of_pipe() if self.is_pipe else Path(path)
        self.given_encoding = encoding

    @cached_property
    def encoding(self) -> str:
        with _open(self.saved_path) as file:
            return encoding_of(file, self.name, self.given_encoding)

    @property
    def encoding_note(self) -> str | None:
        return encoding_note(self.name, self.encoding)

    def lines(self) -> Iterator[str]:
        """Each line, ending in a line feed whatever it ended in."""
        try:
            with self.saved_path.open(encoding=self.encoding) as file:
                for number, line in enumerate(file, 1):
                    if "\0" in line:  # a workbook, or UTF-16 with no byte order mark
                        raise UsageError(f"{self.name}, line {number}, holds a NUL character. {_ADVICE}")
                    yield line.removeprefix("\ufeff")  # on any line, since files get joined
        except UnicodeError as error:
            raise _not_text(self.name, self.encoding, error) from None

    def filled_lines(self) -> Iterator[tuple[int, str]]:
        """Each line that is not blank, trimmed, with its number."""
        for number, line in enumerate(self.lines(), 1):
            if text := line.strip():
                yield number, text

    def first_line(self) -> str:
        """The first that is not blank, if there is one."""
        _, text = next(self.filled_lines(), (0, ""))
        return text

    def read(self) -> str:
        return "".join(self.lines())

    def _copy_of_pipe(self) -> Path:
        copy = NamedTemporaryFile()  # noqa: SIM115  # it lasts as long as this object
        weakref.finalize(self, copy.close)
        with _open(Path(self.name)) as pipe:
            shutil.copyfileobj(pipe, copy)
        copy.flush()
        return Path(copy.name)


def encoding_of(file: BinaryIO, name: str, given: str | None) -> str:
    """The encoding that was given, else UTF-8, UTF-16 by its byte order mark, or Windows-1252."""
    if given:
        return _known(given)
    sample = _sample(file)
    if _is_utf8(sample):
        return "utf-8"
    from bs4.dammit import UnicodeDammit  # slow to import, and most files do not need it

    logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it would warn of a decoding that is not used
    encoding = UnicodeDammit(sample, user_encodings=[_WESTERN]).original_encoding or "utf-8"
    if encoding.startswith(("utf-16", "utf-32")):
        return encoding
    if encoding != _WESTERN or not _is_western(sample):
        raise UsageError(f"{name} is not all UTF-8, UTF-16 or Windows-1252 text. {_ADVICE}")
    return _WESTERN


def encoding_name(encoding: str) -> str | None:
    """The usual name of any encoding but UTF-8."""
    if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
        return None
    return _USUAL_NAMES.get(encoding, encoding)


def encoding_note(name: str, encoding: str) -> str | None:
    """What to tell the user of any encoding but UTF-8."""
    if usual_name := encoding_name(encoding):
        return f"{name} was read as {usual_name}."
    return None


def decoded(data: bytes, name: str, encoding: str) -> str:
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        raise _not_text(name, encoding, error) from None


def _open(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}. Check the path.") from None


def _known(encoding: str) -> str:
    try:
        "".encode(encoding)
    except (LookupError, UnicodeError):
        raise UsageError(f"there is no encoding {encoding!r}. Name one such as utf-8, cp1250 or shift_jis.") from None
    return encoding


def _sample(file: BinaryIO) -> bytes:
    """The first block that is not ASCII, up to a place that is between two characters in every encoding."""
    block = bytearray()
    while block.isascii():
        block = bytearray(file.read(_BLOCK_BYTES))
        if not block:
            return b""
    while not block[-2:].isascii() and (pair := file.read(2)):
        block += pair
    return bytes(block)


def _is_western(sample: bytes) -> bool:
    """Nearly any bytes decode as Windows-1252, also those of other scripts and of UTF-8 with one bad byte."""
    if any(not line.isascii() and _is_utf8(line) for line in sample.splitlines()):
        return False
    runs = [len(run) for run in _NOT_ASCII.findall(sample)]
    in_long_runs = sum(length for length in runs if length > _LONGEST_WESTERN_RUN)
    return in_long_runs < sum(runs) / 3


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _not_text(name: str, encoding: str, error: UnicodeError) -> UsageError:
    place = ""
    if isinstance(error, UnicodeDecodeError):
        place = f" (near {error.object[max(error.start - 20, 0) : error.end + 20]!r})"
    return UsageError(f"{name} is not {encoding} text{place}. {_ADVICE}")
