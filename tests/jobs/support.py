import asyncio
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
