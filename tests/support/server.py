"""Serves a simulator over real loopback sockets, with real resets, hangs and cuts."""

import contextlib
import selectors
import socket
import ssl
import struct
import threading
import time
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from ciwatch.simulator.messages import STORAGE_ORIGIN, HttpRequest


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        server = self.server
        due = time.monotonic() + server.latency
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        # gh sends plain HTTP down its unix socket, whatever the URL's scheme and host.
        is_unix = self.connection.family == socket.AF_UNIX
        url = f"{'https' if is_unix else server.scheme}://{self.headers['host']}{self.path}"
        storage = STORAGE_ORIGIN if is_unix else server.storage_url
        response = server.simulator.handle(
            HttpRequest.to(url, self.command, self.headers.items(), body, storage)
        )
        # The simulator's own work is part of the round trip, not added to it.
        server.stopping.wait(max(0, due - time.monotonic()))
        self.close_connection |= response.delivery != "whole"
        if response.delivery == "hang":
            self.rfile.read()
        elif response.delivery in ("reset", "offline"):
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        else:
            self._send(response)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def _send(self, response):
        chunked = response.size is None
        headers = dict(response.headers)
        if chunked:
            headers["transfer-encoding"] = "chunked"
        elif response.status != 304:
            headers["content-length"] = response.size
        lines = [f"HTTP/1.1 {response.status} {HTTPStatus(response.status).phrase}"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        self.wfile.write("\r\n".join([*lines, "", ""]).encode())
        for chunk in response.chunks():
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk) if chunked else chunk)
            if self.server.bytes_per_second:
                self.server.stopping.wait(len(chunk) / self.server.bytes_per_second)
        if chunked and response.delivery == "whole":
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, format, *args):
        """The simulator keeps the record."""


class Server:
    def __init__(self, simulator, latency, unix_socket, tls):
        self.simulator = simulator
        self.latency = latency
        self.unix_socket = unix_socket
        self.scheme = "https" if tls else "http"
        self.stopping = threading.Event()
        self.connections_accepted = 0
        # Of each connection.
        self.bytes_per_second = None
        self._tls = tls
        self._listeners = [socket.create_server(("127.0.0.1", 0), backlog=128) for _ in range(2)]
        self.url, self.storage_url = (
            f"{self.scheme}://127.0.0.1:{listener.getsockname()[1]}" for listener in self._listeners
        )
        if unix_socket:
            self._listeners.append(socket.create_server(str(unix_socket), family=socket.AF_UNIX))
        self._connections = {}
        self._alarm, self._alarm_trigger = socket.socketpair()
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def _accept(self):
        with selectors.DefaultSelector() as selector:
            for source in (*self._listeners, self._alarm):
                selector.register(source, selectors.EVENT_READ)
            while not self.stopping.is_set():
                for key, _ in selector.select():
                    if key.fileobj is not self._alarm:
                        with contextlib.suppress(OSError):
                            self._start(key.fileobj.accept()[0])

    def _start(self, connection):
        self.connections_accepted += 1
        if connection.family != socket.AF_UNIX:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls:
                connection = self._tls.wrap_socket(
                    connection, server_side=True, do_handshake_on_connect=False
                )
        thread = self._connections[connection] = threading.Thread(
            target=self._converse, args=(connection,), daemon=True
        )
        thread.start()

    def _converse(self, connection):
        # Clients may go away at any point, or refuse the certificate.
        with connection, contextlib.suppress(OSError):
            if isinstance(connection, ssl.SSLSocket):
                connection.do_handshake()
            _Handler(connection, ("", 0), self)
        del self._connections[connection]

    def close(self):
        self.stopping.set()
        self._alarm_trigger.close()
        self._acceptor.join()
        for source in (*self._listeners, self._alarm):
            source.close()
        for connection, thread in self._connections.copy().items():
            with contextlib.suppress(OSError):
                # The plain socket's, since TLS's own shutdown is not safe from another thread.
                socket.socket.shutdown(connection, socket.SHUT_RDWR)
            thread.join()
        if self.unix_socket:
            Path(self.unix_socket).unlink()


@contextlib.contextmanager
def serve(simulator, latency=0.0, unix_socket=None, tls=None):
    """`unix_socket` is a path for gh's `http_unix_socket`, and `tls` a server's SSLContext."""
    server = Server(simulator, latency, unix_socket, tls)
    try:
        yield server
    finally:
        server.close()
