"""Runs in a pod: streams from the URL given until standard input closes, then prints what happened."""

import json
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx

import nimkit

CALLERS = 6
NUMBERS = {"type": "array", "items": {"type": "integer"}, "minItems": 24, "maxItems": 24}
SCHEMA = {"type": "object", "properties": {"numbers": NUMBERS}, "required": ["numbers"]}


def stream_until(stop, client):
    outcomes = []
    while not stop.is_set():
        start, error = time.monotonic(), None
        try:
            with client.stream(SCHEMA, "List 24 numbers.") as stream:
                for _partial in stream:
                    pass
                if len(stream.result().attempts) > 1:
                    error = "the answer took a second request"
        except nimkit.NimkitError as failure:
            error = repr(failure)
        outcomes.append({"seconds": time.monotonic() - start, "error": error})
    return outcomes


if __name__ == "__main__":
    stop = threading.Event()
    # A Service steers only new connections, so one that is never idle would stay with the stopping pod.
    http = httpx.Client(limits=httpx.Limits(max_keepalive_connections=0))
    with nimkit.Client(sys.argv[1], retries=0, http_client=http) as client, ThreadPoolExecutor(CALLERS) as pool:
        client.capabilities()
        callers = [pool.submit(stream_until, stop, client) for _ in range(CALLERS)]
        print("streaming", flush=True)
        sys.stdin.read()
        stop.set()
        print(json.dumps([outcome for caller in callers for outcome in caller.result()]))
