"""A loopback server that plays a script, and refuses what its vendor would refuse."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit

PATIENCE = 60


@dataclass
class Says:
    """A model's turn. The vendor renders it whole or as a stream, as it was asked."""

    text: str = ""
    calls: list = field(default_factory=list)  # (id, name, arguments as JSON text)
    thinking: str = ""
    finish: str | None = None
    piece: int = 3  # characters in one streamed piece

    def pieces(self, text):
        return [text[i : i + self.piece] for i in range(0, len(text), self.piece)]


@dataclass
class Http:
    """A response as it is. Among `chunks`, a function is called and None hangs up."""

    status: int = 200
    body: object = b""
    headers: dict = field(default_factory=dict)
    chunks: object = None


class Refused(Exception):
    """A service's own refusal, from which a provider is meant to recover."""

    def __init__(self, message, status=400, **fields):
        error = {"message": message, "type": "invalid_request_error", **fields}
        self.response = Http(status, {"error": error})


def stream(*events):
    chunks = [event_bytes(e) if isinstance(e, dict | str) else e for e in events]
    return Http(headers={"content-type": "text/event-stream"}, chunks=chunks)


def event_bytes(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()


class Received(NamedTuple):
    path: str
    headers: dict
    body: dict
    port: int


class Server(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, vendor, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.vendor = vendor
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}/v1"
        self.script = []
        self.received = []
        self.violations = []
        self.refusals = 0
        self.hung_up = threading.Event()
        self.stopping = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.stopping.set()
        self.shutdown()
        self.server_close()
        assert not self.violations

    def play(self, *turns):
        """Each turn is a Says, an Http, or a function that gives one."""
        self.script += turns

    def provider(self, model="some-model", **options):
        return self.vendor.provider(model, **self.options(**options))

    def options(self, **options):
        return {"base_url": self.url, **self.vendor.options, **options}

    def hang(self):
        self.stopping.wait(PATIENCE)

    def respond(self, request):
        self.received.append(request)
        try:
            vendor = self.vendor.at(urlsplit(request.path).path)
            assert request.headers["content-type"] == "application/json"
            vendor.check(request.body, request.headers)
            turn = self.script.pop(0)
        except Refused as refused:
            self.refusals += 1
            return refused.response
        except (AssertionError, LookupError, TypeError, ValueError) as error:
            self.violations.append(error)
            return Http(400, {"error": {"message": repr(error)}})
        turn = turn() if callable(turn) else turn
        if not isinstance(turn, Says):
            return turn
        if request.body.get("stream"):
            return stream(*vendor.events(turn, request.body))
        return Http(body=vendor.whole(turn))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):
            super().handle()
        self.server.hung_up.set()

    def do_POST(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = json.loads(self.rfile.read(int(headers["content-length"])))
        request = Received(self.path, headers, body, self.client_address[1])
        response = self.server.respond(request)
        if response is None or not self.send(response):
            self.close_connection = True

    def do_GET(self):
        self.send(self.server.vendor.pages.get(self.path, Http(404)))

    def send(self, response):
        self.send_response(response.status)
        headers = {"content-type": "application/json", "transfer-encoding": "chunked"}
        if self.close_connection:
            headers["connection"] = "close"
        for name, value in (headers | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        body = response.body
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        for chunk in response.chunks or [body]:
            if chunk is None:
                return False
            if callable(chunk):
                chunk()
            elif chunk:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")
        return True

    def log_message(self, *arguments):
        pass
