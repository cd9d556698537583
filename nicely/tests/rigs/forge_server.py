"""A loopback HTTP server that logs each request and misbehaves on demand."""

import json
import re
import ssl
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes
    status: int | None = None

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        return dict(parse_qsl(self.target.partition("?")[2]))

    @property
    def json(self):
        return json.loads(self.body) if self.body else {}

    def matches(self, pattern):
        """`pattern` is "METHOD REGEX"; the regex is searched for in the path and query."""
        method, _, regex = pattern.partition(" ")
        return method == self.method and bool(re.search(regex, self.target))


@dataclass
class Reply:
    status: int
    data: object = b""
    headers: dict = field(default_factory=dict)


@dataclass
class Fault:
    pattern: str
    status: int | None = None
    """Answer this instead."""
    data: object = None
    headers: dict = field(default_factory=dict)
    redirect: str | None = None
    """Answer 301 to the same target on that origin; "" is this one."""
    drop: bool = False
    """Close the connection without an answer."""
    performed: bool | None = None
    """Whether the forge gets the request all the same. By default only when dropping."""
    before: Callable[[], object] | None = None
    skip: int = 0
    times: float = 1

    def reply(self, request):
        if self.redirect is not None:
            return Reply(self.status or 301, headers={"Location": self.redirect + request.target})
        if self.status is None:
            return None
        wait = {"Retry-After": "0"} if self.status == 429 else {}
        data = {"message": "injected"} if self.data is None else self.data
        return Reply(self.status, data, self.headers or wait)


class Server:
    def __init__(self, answer, certificate=None):
        self.answer = answer
        self.log = []
        self.faults = []
        self.errors = []
        self._lock = threading.Lock()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self._http.socket = context.wrap_socket(self._http.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    def serve(self, request):
        self.log.append(request)
        try:
            fault = self._due(request) or Fault("")
            if fault.before:
                fault.before()
            instead = fault.reply(request)
            performed = not instead if fault.performed is None else fault.performed
            real = self.answer(request) if performed else None
            return None if fault.drop else instead or real
        except Exception:
            self.errors.append(f"{request.method} {request.target}\n{traceback.format_exc()}")
            return Reply(500, {"message": "the rig failed"})

    def _due(self, request):
        with self._lock:
            for fault in self.faults:
                if fault.times > 0 and request.matches(fault.pattern):
                    fault.skip -= 1
                    if fault.skip < 0:
                        fault.times -= 1
                        return fault
        return None


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, self._body(headers))
        reply = self.server.owner.serve(request)
        if reply is None:
            self.close_connection = True
            return
        request.status = reply.status
        raw = isinstance(reply.data, bytes)
        body = reply.data if raw else json.dumps(reply.data).encode()
        kind = {} if raw else {"Content-Type": "application/json"}
        self.send_response_only(reply.status)
        for name, value in {**kind, **reply.headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        try:
            self.end_headers()
            self.wfile.write(body)
        except ConnectionError:
            self.close_connection = True

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _body(self, headers):
        if headers.pop("transfer-encoding", None) != "chunked":
            return self.rfile.read(int(headers.get("content-length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body
