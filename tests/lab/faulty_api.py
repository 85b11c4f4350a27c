"""A proxy in front of the API server, which spoils the requests that a test picks."""

import contextlib
import dataclasses
import http.client
import http.server
import json
import socket
import ssl
import threading
import time

from .kube import ADMIN_TOKEN, kubeconfig
from .paths import CA, CONTROL_PLANE, STATE

DROP = "drop"  # The connection closes, and the server never sees the request.
LOSE = "lose"  # The server carries it out, and the connection closes with no answer.
CUT = "cut"  # A watch breaks off in the middle of its first event.
SILENT = "silent"  # A watch stays open, and no event comes through.
EXPIRED = "expired"  # A watch is told that its resourceVersion is too old.
_PORT = 6445


@dataclasses.dataclass
class Request:
    method: str
    path: str
    token: str
    by_helm: bool
    time: float
    fault: object = None

    @property
    def is_watch(self):
        return "watch=1" in self.path

    @property
    def is_write(self):
        return self.method != "GET" and "selfsubjectaccessreviews" not in self.path


class FaultyApi(http.server.ThreadingHTTPServer):
    """`rule` gets each request, and returns None, one of the faults above, or the status to answer with.

    Every request that passes is the admin's, so a rule alone decides which tokens are good.
    """

    request_queue_size = 128

    def __init__(self, rule=lambda _request: None, answered=lambda _request: None):
        super().__init__((CONTROL_PLANE, _PORT), _Handler)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(CA, CA.with_suffix(".key"))
        self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.rule, self.answered, self.requests = rule, answered, []
        self.lock, self.open, self.trust = threading.Lock(), set(), ssl.create_default_context(cafile=CA)
        self.kubeconfig = STATE / "faulty-kubeconfig"
        self.kubeconfig.write_text(kubeconfig(server=f"https://{CONTROL_PLANE}:{_PORT}"))

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        self.hang_up()

    @property
    def spoilt(self):
        return [request for request in self.requests if request.fault]

    def hang_up(self):
        """Break every open connection."""
        for connection in list(self.open):
            with contextlib.suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def handle(self):
        self.upstream = http.client.HTTPSConnection(CONTROL_PLANE, 6443, context=self.server.trust)
        self.server.open.add(self.connection)
        with contextlib.closing(self.upstream), contextlib.suppress(OSError, http.client.HTTPException):
            super().handle()
        self.server.open.discard(self.connection)

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        by_helm = self.headers.get("User-Agent") != "gpuops.bringup"
        request = Request(self.command, self.path, token, by_helm, time.monotonic())
        with self.server.lock:
            self.server.requests.append(request)
            fault = request.fault = self.server.rule(request)
        self.close_connection = fault in (DROP, LOSE, CUT)
        if fault == DROP:
            return
        if fault == EXPIRED:
            self._answer(200, [json.dumps({"type": "ERROR", "object": _status(410)}).encode() + b"\n"])
        elif isinstance(fault, int):
            self._answer(fault, [json.dumps(_status(fault)).encode()], {"Retry-After": "1"} if fault == 429 else {})
        else:
            self._forward(request, body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def _forward(self, request, body):
        headers = {**self.headers, "Authorization": f"Bearer {ADMIN_TOKEN}"}
        self.upstream.request(self.command, self.path, body, headers)
        answer = self.upstream.getresponse()
        self.server.answered(request)
        if request.fault == LOSE:
            return
        kept = {name: answer.headers[name] for name in ("Content-Type", "Content-Encoding") if name in answer.headers}
        self._answer(answer.status, iter(lambda: answer.read1(65536), b""), kept, request.fault)
        answer.close()

    def _answer(self, status, chunks, headers=(), fault=None):
        self.send_response_only(status)
        for name, value in {
            "Content-Type": "application/json",
            **dict(headers),
            "Transfer-Encoding": "chunked",
        }.items():
            self.send_header(name, value)
        self.end_headers()
        if fault == SILENT:
            self.rfile.read(1)  # Until the client gives up.
            raise ConnectionError
        for chunk in chunks:
            data = b"%x\r\n%b\r\n" % (len(chunk), chunk)
            self.wfile.write(data[: len(data) // 2] if fault == CUT else data)
            if fault == CUT:
                return
        self.wfile.write(b"0\r\n\r\n")


def _status(code):
    message = f"the lab answers {code}"
    return {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure", "code": code, "message": message}
