"""Runs whose records a test writes itself, so that their times are exact."""

from collections import Counter

from nimkit_bench.config import Config
from nimkit_bench.plan import Block, Cell, Plan
from nimkit_bench.records import Record
from nimkit_bench.report import write_report
from nimkit_bench.shards import Shard
from nimkit_bench.target import Target

ENFORCEMENT = {"json_schema": "enforced", "json_object": "enforced", "prompt": "none"}
TARGET = Target("http://nim.invalid/v1", "model", "json_schema", ENFORCEMENT, False, None, None)


def records(mode, count, failed=0, latency=100, concurrency=1, failure="shape", **fields):
    """In whole waves, each within 1% of the latency. The first are those that fail."""
    fields = {"schema": "flat", "output_tokens": 20, **fields}
    return [
        Record(
            "load",
            mode,
            "flat",
            concurrency=concurrency,
            outcome=failure if index < failed else "direct",
            start=1e9 + index // concurrency * latency / 1000,
            latency_ms=latency * (1 + (index % 3 - 1) / 100),
            **fields,
        )
        for index in range(count)
    ]


def made_up_run(folder, *records_of_shards, cpu_seconds=0.1, **limits):
    folder.mkdir(exist_ok=True)
    counts = Counter((record.mode, record.concurrency) for records in records_of_shards for record in records)
    blocks = [Block(Cell(mode, "flat", width, None), 0, range(count)) for (mode, width), count in counts.items()]
    plan = Plan(
        Config(TARGET.url, folder, shards=len(records_of_shards), limits=limits), TARGET, {}, [], blocks, [], []
    )
    for number, own in enumerate(records_of_shards):
        shard = Shard(folder, number, plan.describe(), plan.config.launch)
        vitals = {"seconds": 10, "cpu_seconds": cpu_seconds}
        shard.state["blocks"] = [{"cell": block.cell, "vitals": vitals} for block in blocks]
        for record in own:
            shard.keep(record)
        shard.end("finished")
    return write_report(folder)
