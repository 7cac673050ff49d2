"""A forward proxy and a private CA, as company networks have them, on real loopback sockets."""

import json
import os
import select
import socket
import ssl
import traceback
from base64 import b64encode
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import urlsplit

import pytest
import trustme

import nimkit
from tests.clients import ADA, PROMPT, Order, completion, honour_json_schema

KEY = "nvapi-not-a-real-key"
PASSWORD = "open-sesame"
LOGIN = f"Basic {b64encode(f'ada:{PASSWORD}'.encode()).decode()}"


class Handler(BaseHTTPRequestHandler):
    """Closes the connection after each answer, and notes who asked in `server.seen`."""

    def log_message(self, *arguments):
        pass

    def answer(self, status, body=b""):
        self.send_response(status)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Model(Handler):
    def do_POST(self):
        self.server.seen.append(self.headers)
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.answer(200, (honour_json_schema(body) if "x-nimkit-probe" in self.headers else completion()).content)


class Proxy(Handler):
    """Leads to loopback alone, and only for a caller with the password."""

    rbufsize = 0  # what follows the head is relayed from the socket

    def do_CONNECT(self):
        if self.admits():
            with socket.create_connection(("127.0.0.1", urlsplit(f"//{self.path}").port)) as onward:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                relay(self.connection, onward)

    def do_POST(self):
        body = b""
        while missing := int(self.headers["content-length"]) - len(body):
            body += self.rfile.read(missing)
        if self.admits():
            target = urlsplit(self.path)
            lines = [f"{name}: {value}" for name, value in self.headers.items() if "proxy" not in name.lower()]
            with socket.create_connection(("127.0.0.1", target.port)) as onward:
                onward.sendall("\r\n".join([f"POST {target.path} HTTP/1.0", *lines, "", ""]).encode() + body)
                relay(self.connection, onward)

    def admits(self):
        self.server.seen.append(self.headers)
        admitted = self.headers["proxy-authorization"] == LOGIN
        if not admitted:
            self.answer(407)
        return admitted


def relay(one, other):
    with suppress(ConnectionError):
        while data := (source := select.select([one, other], [], [])[0][0]).recv(65536):
            (other if source is one else one).sendall(data)


@pytest.fixture(autouse=True)
def no_ambient_network(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture
def trusted(authority, monkeypatch, tmp_path):
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))


@pytest.fixture
def serve(authority):
    with ExitStack() as stack:

        def start(handler, scheme="http", certified="127.0.0.1"):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), handler))
            server.url, server.seen = f"{scheme}://127.0.0.1:{server.server_port}", []
            if scheme == "https":
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                authority.issue_cert(certified).configure_cert(context)
                server.socket = stack.enter_context(context.wrap_socket(server.socket, server_side=True))
            Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(server.shutdown)
            return server

        yield start


@pytest.fixture
def ask(connect):
    return lambda server: connect(server.url, "m", KEY, retries=0, deadline=30).generate(Order, PROMPT).value


@pytest.fixture
def behind_proxy(serve, monkeypatch):
    def start(variable, password=PASSWORD):
        proxy = serve(Proxy)
        monkeypatch.setenv(variable, proxy.url.replace("//", f"//ada:{password}@"))
        return proxy

    return start


def test_a_private_ca_is_trusted_through_ssl_cert_file(serve, ask, trusted):
    assert ask(serve(Model, "https")) == ADA


def test_an_unknown_ca_gets_no_request_and_the_error_names_the_cure(serve, ask):
    server = serve(Model, "https")
    with pytest.raises(nimkit.ServerError, match="SSL_CERT_FILE"):
        ask(server)
    assert not server.seen


def test_a_certificate_for_another_host_gets_no_request(serve, ask, trusted):
    server = serve(Model, "https", certified="other.test")
    with pytest.raises(nimkit.ServerError, match="mismatch"):
        ask(server)
    assert not server.seen


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "http_proxy", "ALL_PROXY"])
def test_every_plain_request_goes_through_the_proxy(serve, ask, behind_proxy, variable):
    server, proxy = serve(Model), behind_proxy(variable)
    assert ask(server) == ADA
    assert len(proxy.seen) == len(server.seen)


def test_a_tunnel_keeps_the_key_from_the_proxy_and_its_password_from_the_server(serve, ask, behind_proxy, trusted):
    server, proxy = serve(Model, "https"), behind_proxy("HTTPS_PROXY")
    assert ask(server) == ADA
    assert {headers["authorization"] for headers in proxy.seen} == {None}
    assert {(h["authorization"], h["proxy-authorization"]) for h in server.seen} == {(f"Bearer {KEY}", None)}


def test_a_tunnel_does_not_excuse_an_unknown_ca(serve, ask, behind_proxy):
    server, proxy = serve(Model, "https"), behind_proxy("HTTPS_PROXY")
    with pytest.raises(nimkit.ServerError, match="SSL_CERT_FILE"):
        ask(server)
    assert proxy.seen and not server.seen


def test_no_proxy_goes_around_the_proxy(serve, ask, behind_proxy, monkeypatch):
    proxy = behind_proxy("HTTP_PROXY")
    monkeypatch.setenv("NO_PROXY", "other.test, 127.0.0.1")
    assert ask(serve(Model)) == ADA
    assert not proxy.seen


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_refusing_proxy_is_reported_without_a_secret(serve, ask, behind_proxy, trusted, scheme):
    server, password = serve(Model, scheme), PASSWORD[::-1]
    behind_proxy(f"{scheme}_proxy", password)
    with pytest.raises(nimkit.ServerError, match="407") as raised:
        ask(server)
    shown = "".join(traceback.format_exception(raised.value))
    assert password not in shown and KEY not in shown
    assert not server.seen
