"""Asks a ready server what it enforces: the SDK's probe, through a port-forward on loopback."""

import select
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import httpx

import nimkit
from nimkit_doctor.cluster import Cluster
from nimkit_doctor.facts import Answer, Unknown
from nimkit_doctor.objects import Pod

_SECONDS = 60


def probe(cluster: Cluster, pod: Pod) -> Answer:
    ports = [port for container in pod.containers for port in container.ports if port.name == "http-openai"]
    if not ports:
        raise Unknown(f"{pod.name} has no port named http-openai.")
    with tunnel(lambda: cluster.connect(pod.namespace, pod.name, ports[0].container_port)) as url:
        return ask(url)


def ask(url: str) -> Answer:
    """NIM_MODEL, NIM_API_KEY and proxy variables are meant for other servers, so none of them applies."""
    try:
        with httpx.Client(trust_env=False, timeout=_SECONDS) as http:
            model = _call(http, "GET", f"{url}/v1/models")["data"][0]["id"]  # LoRA adapters follow their base
            # To the SDK's probe, a server that fails every request is merely inconclusive.
            greeting = {"model": model, "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}
            _call(http, "POST", f"{url}/v1/chat/completions", greeting)
            with nimkit.Client(url, model, api_key="none", http_client=http, deadline=_SECONDS) as client:
                found = client.capabilities()
    except (nimkit.DeadlineExceeded, nimkit.ServerBusy, httpx.TimeoutException):
        raise Unknown(f"The server did not answer the probe within {_SECONDS} s; it may be busy.") from None
    except (nimkit.NimkitError, httpx.HTTPError) as error:
        return Answer(error=str(error))
    except (ValueError, LookupError, TypeError):
        return Answer(error="It lists no model, or does not answer in JSON.")
    return Answer(found.model, found.mode, found.conclusive)


def _call(http: httpx.Client, method: str, url: str, body: object = None) -> Any:
    reply = http.request(method, url, json=body)
    if reply.status_code in (401, 403):
        raise Unknown("The server wants a key. Ask it with `nimkit probe --api-key`.")
    if reply.status_code in (429, 503):
        raise Unknown("The server is too busy to be probed.")
    if not reply.is_success:
        raise nimkit.ServerError(f"{reply.url.path} gave HTTP {reply.status_code}: {reply.text}")
    return reply.json()


@contextmanager
def tunnel(connect: Callable[[], socket.socket]) -> Iterator[str]:
    """A loopback URL whose connections lead to `connect()`. If that fails, the server is not to blame."""
    ready = [connect()]  # a refusal shows here, before any client retries
    failures: list[Unknown] = []

    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            try:
                remote = ready.pop() if ready else connect()
                _relay(self.request, remote)
            except Unknown as failure:
                failures.append(failure)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
            for unused in ready:
                unused.close()
    if failures:
        raise failures[0]


def _relay(local: socket.socket, remote: socket.socket) -> None:
    other_end = {local: remote, remote: local}
    with closing(remote), suppress(OSError):
        while True:
            readable, _, _ = select.select([local, remote], [], [])
            for source in readable:
                data = source.recv(65536)
                if not data:
                    return
                other_end[source].sendall(data)
