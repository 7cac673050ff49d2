"""A proxy that keeps a server's replies, so that a request costs the model's time only once."""

import fcntl
import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import httpx

_PROBE = "X-Nimkit-Probe"


class Replies:
    """A file of JSON Lines that only grows. Several runs may share it, and each sees what the others add."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._path = folder / "replies.jsonl"
        self._path.touch()
        self._known: dict[str, Any] = {}
        self._read_to = 0
        self._lock = threading.Lock()

    def get(self, server: str, request: dict[str, Any]) -> Any:
        with self._lock, self._path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            file.seek(self._read_to)
            for line in file:
                with suppress(ValueError):  # half a line, from a run that was killed
                    entry = json.loads(line)
                    self._known.setdefault(_key(entry["server"], entry["request"]), entry["reply"])
            self._read_to = file.tell()
            return self._known.get(_key(server, request))

    def add(self, server: str, request: dict[str, Any], reply: Any) -> None:
        line = json.dumps({"server": server, "request": request, "reply": reply}) + "\n"
        with self._path.open("a+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            size = file.seek(0, os.SEEK_END)
            if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
                line = "\n" + line
            file.write(line.encode())


def _key(server: str, request: dict[str, Any]) -> str:
    """Requests are equal if they differ only in the order of their own fields, or by spelling out `stream: false`."""
    fields: dict[str, Any] = {"stream": False} | request
    constraint = fields.get("response_format") or {}
    # The schema itself is never sorted: the order of its properties changes the reply.
    if "json_schema" in constraint:
        fields["response_format"] = constraint | {"json_schema": sorted(constraint["json_schema"].items())}
    return sha256(json.dumps([server, sorted(fields.items())]).encode()).hexdigest()


@dataclass
class Meter:
    """Probes are not counted."""

    prompt_tokens: int = 0
    output_tokens: int = 0
    asked: int = 0
    replayed: int = 0
    unanswered: int = 0
    """Requests of any kind that did not reach the server, or that it was too busy for."""


class Recorder:
    def __init__(self, server: str, replies: Replies, http: httpx.Client) -> None:
        self.meter = Meter()
        self._server = server
        self._replies = replies
        self._http = http
        self._lock = threading.Lock()

    def answer(self, method: str, path: str, body: bytes, *, is_probe: bool) -> httpx.Response:
        # A probe holds a random word, so its reply is of no use a second time.
        if is_probe or not path.endswith("/chat/completions"):
            return self._forward(method, path, body, is_probe=is_probe)
        request = json.loads(body)
        reply = self._replies.get(self._server, request)
        is_new = reply is None
        if is_new:
            response = self._forward(method, path, body, is_probe=False)
            if response.status_code != 200:
                return response
            self._replies.add(self._server, request, response.json())
            reply = self._replies.get(self._server, request)  # if another run was quicker, its reply holds for all
        self._count(reply["usage"], is_new=is_new)
        return httpx.Response(200, json=reply)

    def _forward(self, method: str, path: str, body: bytes, *, is_probe: bool) -> httpx.Response:
        headers = {"Content-Type": "application/json"}
        if is_probe:
            headers[_PROBE] = "1"
        try:
            response = self._http.request(method, httpx.URL(self._server).join(path), content=body, headers=headers)
        except httpx.TransportError as error:
            response = httpx.Response(502, json={"error": {"message": f"{self._server} did not answer: {error}"}})
        if response.status_code in (429, 502, 503, 504):
            with self._lock:
                self.meter.unanswered += 1
        return response

    def _count(self, usage: dict[str, int], *, is_new: bool) -> None:
        with self._lock:
            self.meter.prompt_tokens += usage["prompt_tokens"]
            self.meter.output_tokens += usage["completion_tokens"]
            if is_new:
                self.meter.asked += 1
            else:
                self.meter.replayed += 1


@contextmanager
def recording(server: str, replies: Replies) -> Iterator[tuple[str, Meter]]:
    """The URL to call in place of `server`, and the meter of what passes through it."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            response = recorder.answer(self.command, self.path, body, is_probe=_PROBE in self.headers)
            with suppress(ConnectionError):  # the caller gave up; its reply is kept all the same
                self.send_response(response.status_code)
                self.send_header("Content-Type", response.headers.get("Content-Type", "text/plain"))
                self.send_header("Content-Length", str(len(response.content)))
                self.end_headers()
                self.wfile.write(response.content)

        do_GET = do_POST

        def log_message(self, *_: Any, **__: Any) -> None:
            pass

    class Proxy(ThreadingHTTPServer):
        request_queue_size = 128

    # No connection is reused: llama.cpp closes idle ones, and a request that meets that would count as unanswered.
    limits = httpx.Limits(max_keepalive_connections=0)
    with httpx.Client(timeout=None, limits=limits) as http, Proxy(("127.0.0.1", 0), Handler) as proxy:
        recorder = Recorder(server, replies, http)
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}{httpx.URL(server).path}", recorder.meter
        finally:
            proxy.shutdown()
