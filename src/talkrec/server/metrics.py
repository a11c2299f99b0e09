"""Prometheus metrics. Labels hold route patterns, and nothing that a caller wrote."""

from time import perf_counter

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

METHODS = ("GET", "POST", "PUT", "DELETE")


class Metrics:
    def __init__(self) -> None:
        self.registry = own = CollectorRegistry()
        ProcessCollector(registry=own)
        labels = ["route", "method", "status"]
        self.requests = Counter("talkrec_requests", "Requests answered.", labels, registry=own)
        self.seconds = Histogram(
            "talkrec_request_seconds", "Time to answer.", ["route"], registry=own
        )
        self.turns = Counter("talkrec_turns", "Replies, by their move.", ["move"], registry=own)
        self.feedback = Counter("talkrec_feedback", "Buttons pressed.", ["feedback"], registry=own)


class Measured:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self.app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        start, status = perf_counter(), 500

        async def send_and_note(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            return await self.app(scope, receive, send_and_note)
        finally:
            route = getattr(scope.get("route"), "path", "other")
            method = scope["method"] if scope["method"] in METHODS else "other"
            self._metrics.requests.labels(route, method, status).inc()
            self._metrics.seconds.labels(route).observe(perf_counter() - start)
