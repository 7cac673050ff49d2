"""A fresh process: prints its CPU time up to a first client, and up to a first value."""

import sys
from time import process_time

from ..contenders import load

if __name__ == "__main__":
    name, url = sys.argv[1:]
    contender = load(name)(url)
    contender.client  # noqa: B018  # it is made on first use
    connected = process_time()

    from .workloads import Order, Workload

    workload = Workload("order")
    if contender.call(Order)(workload.prompt).model_dump() != workload.answer:
        sys.exit("it did not return the right value")
    print(connected, process_time())
