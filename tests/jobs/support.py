import asyncio
import csv
import io
import json

import pytest

from nimkit import AsyncClient
from nimkit_jobs.batch.job import Job
from nimkit_jobs.batch.rows import Source

ECHO = {"title": "Echo", "type": "object", "properties": {"said": {"type": "string"}}, "required": ["said"]}
OPTIONS = {"mode": "prompt", "repairs": 0, "retries": 0}


def echo(body):
    """A model that repeats the prompt, and cannot answer one that starts with `bad`."""
    said = next(message["content"] for message in body["messages"] if message["role"] == "user")
    return {"wrong": 1} if said.startswith("bad") else {"said": said}


def run(url, source, out, schema=ECHO, concurrency=4, advanced=lambda tally: None, system=None, **options):
    async def main():
        async with AsyncClient(url) as client:
            job = Job(client, schema, Source(source, system=system), out, concurrency, {**OPTIONS, **options})
            await job.run(advanced)
            return job.tally

    return asyncio.run(main())


def lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def answers(path):
    return [(line["id"], line["value"]["said"] if "value" in line else line["error"]["kind"]) for line in lines(path)]


def asked(mock):
    """The prompts sent since the last look."""
    prompts = sorted(body["messages"][-1]["content"] for body in mock.requests)
    mock.requests.clear()
    return prompts


def write_parquet(path, rows):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    parquet.write_table(arrow.Table.from_pylist(rows) if isinstance(rows, list) else rows, path)


def read_parquet(path):
    return pytest.importorskip("pyarrow.parquet").read_table(path)


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def answers_in(out):
    """`answers`, of an output in any format."""
    if out.suffix == ".jsonl":
        return answers(out)
    rows = read_csv(out) if out.suffix == ".csv" else read_parquet(out).to_pylist()
    return [(int(row["id"]), row["said"] or row["error_kind"]) for row in rows]


def pdf(*pages, password=None, on_image=False):
    """A PDF with a page for each text, and for each None a page that is one image, as a scanner makes it."""
    pypdf = pytest.importorskip("pypdf")
    name, dictionary = pypdf.generic.NameObject, pypdf.generic.DictionaryObject
    font = dictionary({name("/Subtype"): name("/Type1"), name("/BaseFont"): name("/Helvetica")})
    writer = pypdf.PdfWriter()
    for text in pages:
        page = writer.add_blank_page(595, 842)
        page[name("/Resources")] = dictionary({name("/Font"): dictionary({name("/F1"): font})})
        content = pypdf.generic.DecodedStreamObject()
        image = "q 595 0 0 842 0 0 cm BI /W 2 /H 2 /BPC 8 /CS /G ID abcd\nEI Q " if text is None or on_image else ""
        shown = "".join(f"({line}) Tj T* " for line in (text or "").splitlines())
        content.set_data(f"{image}BT /F1 12 Tf 16 TL 72 770 Td {shown}ET".encode())
        page.replace_contents(content)
    if password:
        writer.encrypt(password)
    writer.write(file := io.BytesIO())
    return file.getvalue()
