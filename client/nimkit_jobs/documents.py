"""The text of a document: a text file, a web page, an e-mail, or the text layer of a PDF."""

from __future__ import annotations

import logging
import re
from collections import Counter
from collections.abc import Iterator
from email.message import EmailMessage, MIMEPart
from io import BytesIO
from pathlib import Path, PurePath
from typing import Any

from nimkit.errors import UsageError
from nimkit_jobs.extras import pypdf
from nimkit_jobs.text_file import decoded, encoding_name, encoding_of

DOCUMENT_SUFFIXES = (".eml", ".pdf")
"""Of the files that are one row also when they are given alone."""

_LARGEST_BYTES = 2**28
_PDF_MARK = re.compile(rb"\s*%PDF-")
_NOT_PROSE = (b"{\\rtf", b"%!PS")  # all ASCII, yet mostly commands
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_NO_LETTER = re.compile(r"[\x00-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]|/[A-Za-z]{0,5}\d+(?=/)")  # or a glyph's own name
_HEADERS = ("From", "To", "Cc", "Date", "Subject")
_BLOCKS = ("p", "div", "br", "tr", "li", "table", "blockquote", "h1", "h2", "h3", "h4", "h5", "h6")
# Mail programs name a narrower encoding than they use.
_MEANT_CHARSETS: dict[str | None, str | None] = {"us-ascii": None, "iso-8859-1": "cp1252", "gb2312": "gb18030"}
_MOST_WORDS_OF_A_STAMP = 4  # that a scanner puts on each page, such as "Scanned with" and its name
_NOT_TEXT = "is not a text file, an e-mail or a PDF. Convert it to text, by OCR if it is an image."


class Unreadable(Exception):
    """A document has no text to give. The message goes on from its name."""


class DocumentReader:
    def __init__(self, encoding: str | None = None) -> None:
        self._encoding = encoding
        self._other_encodings: Counter[str] = Counter()
        self._left_out = 0
        self._first_left_out = ""

    def read(self, path: Path) -> str:
        try:
            if path.stat().st_size > _LARGEST_BYTES:
                raise Unreadable(f"is larger than {_LARGEST_BYTES // 2**20} MB. Split it.")
            data = path.read_bytes()
        except OSError as error:
            raise Unreadable(f"cannot be read: {error.strerror}.") from None
        text = self._mail(data, path.name) if path.suffix.lower() == ".eml" else self._text(data, path.name)
        return text.replace("\r\n", "\n").replace("\r", "\n")

    def notes(self) -> Iterator[str]:
        for name, count in self._other_encodings.items():
            yield f"Files that were read as {name}: {count:,}."
        if self._left_out:
            yield f"Attachments that hold no text and were left out: {self._left_out:,}, {self._first_left_out}."

    def _text(self, data: bytes, name: str, charset: str | None = None) -> str:
        suffix = PurePath(name).suffix.lower()
        if suffix == ".pdf" or _PDF_MARK.match(data):
            return _pdf_text(data)
        text = self._decoded(data, charset or self._encoding)
        return _visible_text(text) if suffix in (".html", ".htm") else text

    def _decoded(self, data: bytes, given: str | None) -> str:
        try:
            encoding = encoding_of(BytesIO(data), "it", given)
            text = decoded(data, "it", encoding)
        except UsageError:
            if b"\0" in data:
                raise Unreadable(_NOT_TEXT) from None
            raise Unreadable("is not text, or has an unusual encoding. Save it as UTF-8, or give --encoding.") from None
        if _CONTROL.search(text) or data.startswith(_NOT_PROSE):
            raise Unreadable(_NOT_TEXT)
        if not given and (name := encoding_name(encoding)):
            self._other_encodings[name] += 1
        return text

    def _mail(self, data: bytes, name: str) -> str:
        import email.policy  # slow to import

        try:
            message = email.message_from_bytes(data.removeprefix(b"\xef\xbb\xbf"), policy=email.policy.default)
            if not any(header in message for header in (*_HEADERS, "Content-Type")):
                raise Unreadable("is not an e-mail: it has no header such as From or Subject.")
            return self._message(message, name)
        except (ValueError, LookupError, AttributeError, RecursionError) as error:  # as `email` does on odd headers
            raise Unreadable(f"cannot be read as an e-mail ({type(error).__name__}). Save it again.") from None

    def _message(self, message: EmailMessage, name: str) -> str:
        """The headers that a reader sees, then the body and the attachments."""
        headers = "\n".join(f"{header}: {message[header]}" for header in _HEADERS if header in message)
        left_out = self._left_out
        parts = [text for text in self._parts(message, name) if text.strip()]
        if not parts and self._left_out > left_out:
            raise Unreadable("has only attachments that hold no text. Convert them, by OCR if they are scans.")
        return "\n\n".join(filter(None, [headers, *parts]))

    def _parts(self, part: MIMEPart, name: str) -> Iterator[str]:
        if part.get_content_type() == "message/rfc822":
            yield self._message(part.get_content(), name)
        elif part.get_content_type() == "multipart/alternative":
            yield from self._one_form(part, name)
        elif part.is_multipart():
            for child in part.iter_parts():
                yield from self._parts(child, name)
        else:
            yield self._leaf(part, name)

    def _one_form(self, part: MIMEPart, name: str) -> list[str]:
        """Of the forms of one body, the fullest: the plain one may only say "see the HTML", or lack an attachment."""
        forms = [list(self._parts(child, name)) for child in part.iter_parts()]
        return max(forms, key=lambda texts: sum(len(text.split()) for text in texts), default=[])

    def _leaf(self, part: MIMEPart, name: str) -> str:
        data: Any = part.get_payload(decode=True)
        filename = part.get_filename()
        is_body = part.get_content_maintype() == "text" and not filename
        declared = part.get_content_charset()
        charset = _MEANT_CHARSETS.get(declared, declared)
        try:
            if part.get_content_maintype() in ("image", "audio", "video") or part.get_content_subtype().endswith(
                "signature"
            ):
                raise Unreadable(_NOT_TEXT)
            text = self._text(data, "body.html" if part.get_content_subtype() == "html" else filename or "", charset)
        except Unreadable as fault:
            if is_body:
                raise
            if _PDF_MARK.match(data):  # not a logo or a signature, but very likely the document itself
                raise Unreadable(f"has an attachment, {filename}, that {fault}") from None
            self._left_out += 1
            self._first_left_out = self._first_left_out or f"the first in {name}"
            return ""
        return f"Attachment: {filename}\n{text}" if filename else text


def _pdf_text(data: bytes) -> str:
    library = pypdf()
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it remarks on each flaw that it mends
    try:
        pages = [_page_text(page, number) for number, page in enumerate(library.PdfReader(BytesIO(data)).pages, 1)]
    except Unreadable:
        raise
    except library.errors.FileNotDecryptedError:
        raise Unreadable("needs a password. Save it without one.") from None
    except Exception as error:  # a damaged file can make it raise anything
        raise Unreadable(f"cannot be read as a PDF: {str(error).rstrip('.')}.") from None
    text = "\n\n".join(filter(None, pages))
    if not text:
        raise Unreadable("has no text layer. If it is a scan, run OCR on it first.")
    if sum(map(len, _NO_LETTER.findall(text))) > len(text) / 10:
        raise Unreadable("has a text layer whose fonts do not say which letters they show. Run OCR on it first.")
    return _CONTROL.sub("\ufffd", text)


def _page_text(page: Any, number: int) -> str:
    text: str = page.extract_text().strip()
    if len(text.split()) <= _MOST_WORDS_OF_A_STAMP and len(page.images):
        raise Unreadable(f"has an image and next to no text on page {number}. If it is a scan, run OCR on it first.")
    return text


def _visible_text(html: str) -> str:
    from bs4 import BeautifulSoup  # slow to import

    page = BeautifulSoup(f"<div>{html}</div>", "html.parser")
    for tag in page.find_all([*_BLOCKS, "td", "th"]):
        gap = "\n" if tag.name in _BLOCKS else " "
        tag.insert(0, gap)
        tag.append(gap)
    lines = (" ".join(line.split()) for line in page.get_text().splitlines())
    return "\n".join(filter(None, lines))
