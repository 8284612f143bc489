"""The loopback HTTP server: it routes calls, logs them and carries out the faults that concern the wire."""

import contextlib
import re
import socket
import threading
import traceback
from dataclasses import dataclass
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode

from ad_assets.sandbox import clock
from ad_assets.sandbox.behaviour import Behaviour
from ad_assets.sandbox.faults import Fault, Faults
from ad_assets.sandbox.messages import Refusal, Request, Response, Route, to_json

_ERROR_PAGE = b"<html><head><title>Error</title></head><body><h1>Please try again later</h1></body></html>"
_NO_FAULT = Fault("")


@dataclass(frozen=True)
class Call:
    """One line of the log of calls."""

    route: str
    account: str | None
    body: Any
    status: int | None  # It is None when the connection was closed in place of an answer.
    time: datetime


class Server(ThreadingHTTPServer):
    """The HTTP server on which all the vendors answer."""

    request_queue_size = 256

    def __init__(self, behaviour: Behaviour, faults: Faults) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.behaviour, self.faults = behaviour, faults
        self.routes: list[Route] = []
        self.calls: list[Call] = []
        self.stopping = threading.Event()
        self.connections: set[socket.socket] = set()
        # Handlers run one at a time, so the vendors need no locks of their own. Waits happen outside it.
        self._lock = threading.Lock()

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, args=(0.02,), name="sandbox", daemon=True).start()

    def stop(self) -> None:
        self.stopping.set()
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def answer(self, method: str, path: str, request: Request) -> tuple[Response | None, Fault]:
        route = self._route(method, path, request)
        with self._lock:
            fault = self.faults.for_call(route.name, request.account, request.raw) or _NO_FAULT
            response = _respond(route, request, fault)
            status = response.status if response else None
            self.calls.append(Call(route.name, request.account, request.body, status, clock.now()))
        return response, fault

    def _route(self, method: str, path: str, request: Request) -> Route:
        for route in self.routes:
            if route.method in (method, "*") and (match := re.fullmatch(route.pattern, path)):
                request.route, request.path = route.name, match.groupdict()
                return route
        return Route("unknown", method, path, lambda _: Response(_ERROR_PAGE, 404, "text/html"))


def _respond(route: Route, request: Request, fault: Fault) -> Response | None:
    if fault.effect == "drop":
        return None
    if fault.effect == "html":
        return Response(_ERROR_PAGE, fault.status or 200, "text/html")
    if fault.effect == "echo":
        return Response(_echo(request), fault.status or 400)
    if fault.status:
        body = {"message": "A simulated fault"} if fault.body is None else fault.body
        return Response(body, fault.status, headers=fault.headers)
    request.effect = fault.effect
    try:
        response = route.handler(request)
    except Refusal as refusal:
        response = refusal.response
    except Exception:
        # A bug here or in a test's edit must not pass for a vendor's bad day.
        traceback.print_exc()
        response = Response({"message": "The sandbox itself failed; see its standard error"}, 418)
    return None if fault.effect == "lose" else response


def _echo(request: Request) -> dict[str, Any]:
    """Quotes the request under each name that some API gives to the text of an error."""
    sent = [request.bearer_token, request.raw.decode(errors="replace"), *request.form.values()]
    text = f"Cannot serve /?{urlencode(request.query)} with {' '.join(sent)}"
    if request.route.startswith("adx.") and request.route != "adx.token":
        return {"error": {"message": text}}
    return {"error": "invalid_request"} | dict.fromkeys(("detail", "message", "error_description"), text)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        with contextlib.suppress(OSError):  # Clients get killed on purpose.
            super().handle()
        self.server.connections.discard(self.connection)

    def log_message(self, format: str, *args: Any) -> None:
        """Say nothing: paths hold signatures, and `Server.calls` is the log."""

    def date_time_string(self, timestamp: float | None = None) -> str:
        return super().date_time_string(clock.now().timestamp())

    def _serve(self) -> None:
        path, _, query = self.path.partition("?")
        length = int(self.headers.get("Content-Length", 0))
        request = Request(self.headers, dict(parse_qsl(query)), self.rfile.read(length))
        self.server.stopping.wait(self.server.behaviour.latency_seconds)
        response, fault = self.server.answer(self.command, unquote(path), request)
        if response:
            self._send(response, fault)
        if not response or fault.effect == "stall":
            self.close_connection = True

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = _serve

    def _send(self, response: Response, fault: Fault) -> None:
        body = response.body if isinstance(response.body, bytes) else to_json(response.body)
        half = len(body) // 2
        if fault.effect == "cut":
            body = body[:half]
        elif fault.effect == "corrupt":
            body = body[:half] + b"\xff" * 8 + body[half + 8 :]
        self.send_response(response.status)
        headers = {"Content-Type": response.content_type, "Content-Length": str(len(body))}
        for name, value in (headers | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        if fault.effect == "stall":
            self.wfile.write(body[:half])
            self.server.stopping.wait(fault.seconds)
        else:
            self.wfile.write(body)
