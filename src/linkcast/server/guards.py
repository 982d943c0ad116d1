"""What a request must satisfy before any of it is parsed."""

import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from linkcast.server.schemas import MOST_BODY

MOST_IN_FLIGHT = 256

_OPEN_PATHS = ("/", "/page.js", "/page.css", "/health")  # They show nothing of the model.
_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def refusal(status: int, error: str) -> JSONResponse:
    headers = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "1"}}.get(status)
    return JSONResponse({"error": error.encode(errors="replace").decode()}, status, headers)


class Guards:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.token, self.in_flight = app, token, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        self.in_flight += 1
        try:
            app = self._refusal(scope, Headers(scope=scope)) or self.app
            return await app(scope, receive, send_with_headers)
        finally:
            self.in_flight -= 1

    def _refusal(self, scope: Scope, headers: Headers) -> JSONResponse | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        # A page can point its own domain at 127.0.0.1, and would then count as the same origin.
        if not self.token and not is_loopback(_host_name(host)):
            return refusal(403, "Without a token, the service answers only to the names 127.0.0.1 and localhost.")
        is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site") and scope["path"] != "/"
        if is_foreign or origin not in (None, f"http://{host}", f"https://{host}"):
            return refusal(403, "Pages from other origins may not use this service.")
        if self.token and scope["path"] not in _OPEN_PATHS:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not secrets.compare_digest(given.encode("latin-1"), self.token.encode()):
                return refusal(401, "Send the service's token in the header Authorization: Bearer TOKEN.")
        if self.in_flight > MOST_IN_FLIGHT:
            return refusal(429, f"More than {MOST_IN_FLIGHT} requests are waiting. Try again shortly.")
        if scope["method"] == "POST":
            if "transfer-encoding" in headers:
                return refusal(411, "Send the body with a Content-Length.")
            if int(headers.get("content-length", 0)) > MOST_BODY:
                return refusal(413, f"The body is above the limit of {MOST_BODY >> 20} MB. Send it in parts.")
            if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
                return refusal(415, "Send JSON, with the header Content-Type: application/json.")
        return None


def _host_name(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None
