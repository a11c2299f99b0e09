"""Refuses, before any route runs, what comes from the wrong place or is too large."""

from fastapi import HTTPException, Response
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from talkrec.server.errors import refusal
from talkrec.server.settings import LOOPBACK, Settings, host_name

MAX_BODY = 1_000_000
TOO_LARGE = f"A request body can have at most {MAX_BODY:,} bytes."
PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app, self._settings = app, settings
        self._hosts = {*LOOPBACK, *map(host_name, settings.hosts)}
        self._origins = {origin.lower() for origin in settings.origins}
        framing = " ".join(["frame-ancestors 'self'", *settings.origins])
        self._policy = f"default-src 'self'; base-uri 'none'; form-action 'self'; {framing}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MAX_BODY:
                raise HTTPException(413, TOO_LARGE)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["X-Content-Type-Options"] = "nosniff"
                headers["Referrer-Policy"] = "no-referrer"
                headers.setdefault("Cache-Control", "no-store")
                if scope["path"] != "/docs":  # the OpenAPI page has a script of its own inline
                    headers["Content-Security-Policy"] = self._policy
            await send(message)

        answer = self._refusal(Headers(scope=scope)) or self.app
        return await answer(scope, receive_within_limit, send_with_headers)

    def _refusal(self, headers: Headers) -> Response | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin", "").lower()
        if not host or host_name(host) not in self._hosts:
            return refusal(400, "This Host is not allowed. Name it with --allow-host.")
        if origin and origin.partition("://")[2] != host and origin not in self._origins:
            return refusal(403, "This Origin is not allowed. Name it with --allow-origin.")
        # Behind a proxy every caller looks local, and would be trusted as the back end.
        if not self._settings.api_key and any(name in headers for name in PROXY_HEADERS):
            return refusal(
                403, "Behind a proxy, the service needs --allow-host and TALKREC_API_KEY."
            )
        length = headers.get("content-length", "")
        is_too_long = length.isdigit() and (len(length) > 12 or int(length) > MAX_BODY)
        return refusal(413, TOO_LARGE) if is_too_long else None
