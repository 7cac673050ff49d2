import sys
from datetime import date
from decimal import Decimal
from email.message import EmailMessage

import pytest

from nimkit import UsageError
from nimkit_jobs.batch.rows import Source
from tests.jobs.support import pdf, write_parquet

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"


@pytest.fixture
def read(tmp_path):
    def read(name, data):
        (tmp_path / name).write_bytes(data)
        (row,) = Source(tmp_path)
        assert not (row.prompt and row.fault)
        return row.prompt or row.fault

    return read


def mail(body="Total: 12 €", subtype="plain", **attachments):
    message = EmailMessage()
    message["Subject"] = "Rechnung für Zoë"
    message["Received"] = "from a relay"
    message.set_content(body, subtype=subtype, charset="iso-8859-15", cte="quoted-printable")
    for name, data in attachments.items():
        message.add_attachment(data, "application", "octet-stream", filename=name.replace("_", "."))
    return message


def test_each_file_below_a_folder_is_a_row_and_a_pattern_chooses_among_them(tmp_path):
    for name in ("b.txt", "2026/a.md", "2026/.hidden.txt", ".git/config", "out.jsonl"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes("Café\r\nline 2\r\n".encode("cp1252"))
    source = Source(tmp_path, own_files=[tmp_path / "out.jsonl"])
    assert [(row.id, row.prompt) for row in source] == [("2026/a.md", "Café\nline 2"), ("b.txt", "Café\nline 2")]
    assert source.notes == ["Files that were read as Windows-1252: 2."]
    assert [row.id for row in Source(tmp_path / "**/*.md")] == ["2026/a.md"]
    assert [row.prompt for row in Source(tmp_path / "b*", template="{id}: {text}")] == ["b.txt: Café\nline 2"]
    with pytest.raises(UsageError, match="no files"):
        list(Source(tmp_path / "*.pdf"))


def test_an_e_mail_alone_is_one_row(tmp_path):
    (tmp_path / "a.eml").write_bytes(mail().as_bytes())
    assert [(row.id, row.prompt) for row in Source(tmp_path / "a.eml")] == [
        ("a.eml", "Subject: Rechnung für Zoë\n\nTotal: 12 €")
    ]


def test_an_e_mail_gives_its_visible_text_and_its_attachments(read):
    html = "<style>p{}</style><p>Dear <b>A</b>da,</p><table><tr><td>12</td><td>34</td></tr></table>"
    message = mail(html, "html", bill_pdf=pdf("Total 99"), logo_png=PNG)
    message.add_attachment(mail("Forwarded"))
    assert read("a.eml", message.as_bytes()).split("\n\n") == [
        "Subject: Rechnung für Zoë",
        "Dear Ada,\n12 34",
        "Attachment: bill.pdf\nTotal 99",
        "Subject: Rechnung für Zoë",
        "Forwarded",
    ]


def test_of_two_forms_of_a_body_the_fuller_is_read(read):
    message = mail("See HTML.")
    message.add_alternative("<p>The total is 12.</p>", subtype="html")
    assert read("a.eml", message.as_bytes()).endswith("Zoë\n\nThe total is 12.")


def test_a_wider_encoding_than_an_e_mail_names_is_read(read):
    assert read("a.eml", b"Content-Type: text/plain; charset=ISO-8859-1\n\nCaf\xe9 12 \x80") == "Café 12 €"


def test_a_pdf_is_known_by_its_content(read):
    assert read("no suffix", pdf("Invoice 7\nTotal 12", "", "Page 3")) == "Invoice 7\nTotal 12\n\nPage 3"


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.pdf", lambda: pdf(None), "no text on page 1"),
        ("a.pdf", lambda: pdf("Cover", None), "no text on page 2"),
        ("a.pdf", lambda: pdf("Scanned with an app", on_image=True), "no text on page 1"),
        ("a.pdf", lambda: pdf(""), "no text layer"),
        ("a.pdf", lambda: pdf("\\001\\002\\003\\004"), "which letters"),
        ("a.pdf", lambda: pdf("Total", password="secret"), "password"),
        ("a.pdf", lambda: pdf("Total")[:200], "cannot be read as a PDF"),
        ("a.eml", lambda: mail(bill_pdf=pdf(None)).as_bytes(), "bill.pdf, that has an image"),
        ("a.eml", lambda: mail("", photo_png=PNG).as_bytes(), "only attachments"),
        ("a.eml", lambda: PNG, "not an e-mail"),
        ("a.txt", lambda: PNG, "not a text file"),
        ("a.docx", lambda: b"PK\x03\x04word/document.xml", "not a text file"),
        ("a.rtf", lambda: rb"{\rtf1\ansi Total}", "not a text file"),
        ("a.txt", lambda: "Привет, мир".encode("cp1251"), "--encoding"),
    ],
)
def test_a_file_with_no_text_is_a_fault_of_its_row(read, name, make, cause):
    fault = read(name, make())
    assert fault.startswith(f"{name} ") and cause in fault


def test_a_missing_extra_is_named(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdf", None)
    with pytest.raises(UsageError, match=r"\[pdf\]"):
        read("a.pdf", b"%PDF-1.7")


def test_parquet_is_one_table_also_in_parts(tmp_path):
    for part in (0, 1):
        row = {"ID": Decimal(part + 7), "day": date(2026, 3, 1), "sum": Decimal("1.10"), "scan": PNG}
        write_parquet(tmp_path / f"part-{part}.parquet", [row])
    (tmp_path / "_SUCCESS").touch()
    rows = Source(tmp_path, template="{day}: {sum}")
    assert [(row.id, row.prompt) for row in rows] == [(7, "2026-03-01: 1.10"), (8, "2026-03-01: 1.10")]
    assert all("binary" in row.fault for row in Source(tmp_path, prompt_column="scan"))
    with pytest.raises(UsageError, match="no column 'prompt', only 'ID', 'day'"):
        list(Source(tmp_path))


@pytest.mark.parametrize("column", ["text", "prompt"])
def test_a_text_to_extract_from_is_found_in_every_format(tmp_path, column):
    (tmp_path / "a.csv").write_text(f'id,{column}\nA," Hi"\n')
    (tmp_path / "a.jsonl").write_text(f'{{"id": "A", "{column}": " Hi"}}')
    write_parquet(tmp_path / "a.parquet", [{"id": "A", column: " Hi"}])
    for path in tmp_path.iterdir():
        assert [(row.id, row.prompt) for row in Source(path, is_extraction=True)] == [("A", " Hi")]
