"""Extracts 40 rows on a local Ray. Each worker leaves its process id, and waits until there are two."""

import os
import sys
import time
from datetime import date
from decimal import Decimal
from pathlib import Path

import ray
from pydantic import BaseModel, Field

from nimkit_jobs import ExtractColumns

FOLDER = Path(sys.argv[1])


class Bill(BaseModel):
    id: int | None = None
    total: Decimal = Field(max_digits=10, decimal_places=2)
    days: list[date] = []
    buyer: str | None = None


def meet_the_other_worker(bill):
    (FOLDER / "workers" / str(os.getpid())).touch()
    while len(list((FOLDER / "workers").iterdir())) < 2:
        time.sleep(0.05)


if __name__ == "__main__":
    (FOLDER / "workers").mkdir()
    ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=2**28, _node_ip_address="127.0.0.1")
    rows = [{"id": number, "text": "Bill 41 of 2026-03-01: 12.50"} for number in range(40)]
    extract = ExtractColumns(Bill, mode="prompt", checks=[meet_the_other_worker])
    bills = ray.data.from_items(rows, override_num_blocks=2).map_batches(extract, batch_format="pyarrow", batch_size=10)
    bills.write_parquet(FOLDER / "out")
    ray.shutdown()
