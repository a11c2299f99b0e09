"""Puts the service together and runs it."""

import gc
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from threading import Event, Thread

import uvicorn
from anyio import to_thread
from fastapi import FastAPI, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from talkrec.assistant.store import Store, default_database
from talkrec.errors import TalkrecError
from talkrec.server import completions, conversations, stateless
from talkrec.server.errors import Refusal, handle_errors
from talkrec.server.guard import Guard
from talkrec.server.live_model import LiveModel, settle_memory
from talkrec.server.metrics import Measured
from talkrec.server.service import Service, Who
from talkrec.server.settings import Settings

PAGE = Path(__file__).parent / "page"
THREADS = 2
"""A turn is mostly Python, so more threads only take turns at the interpreter lock."""

log = logging.getLogger(__name__)


def create_app(
    folder: Path, db: str | None = None, settings: Settings | None = None, **files: Path | None
) -> FastAPI:
    """`files` are the `facts` and `replies` that the model is loaded with."""
    settings = settings or Settings()
    service = Service(LiveModel(folder, **files), Store(db or default_database(folder)), settings)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        to_thread.current_default_thread_limiter().total_tokens = THREADS
        stop = Event()
        Thread(target=service.model.watch, args=(stop,), daemon=True).start()
        yield
        stop.set()
        service.store.engine.dispose()

    app = FastAPIOffline(
        title="talkrec",
        version=version("talkrec"),
        summary="A recommender that people talk to.",
        lifespan=lifespan,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        responses={"4XX": {"model": Refusal, "description": "A refusal that names its cause."}},
    )
    app.state.service = service
    handle_errors(app)
    for module in (stateless, conversations, completions):
        app.include_router(module.router)
    app.mount("/page", StaticFiles(directory=PAGE))

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(PAGE / "index.html")

    @app.get("/healthz", tags=["operations"])
    def health() -> dict[str, str | int]:
        """503 if the database does not answer."""
        service.store.check()
        recommender = service.model.served.recommender
        items = int(recommender.catalog.on_offer.sum())
        return {"status": "ok", "items": items, "language": recommender.language}

    @app.get("/metrics", tags=["operations"], response_class=Response)
    def metrics(caller: Who) -> Response:
        caller.require_back_end()
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    app.add_middleware(Guard, settings=settings)
    if settings.origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=[origin.lower() for origin in settings.origins],
            allow_methods=["GET", "POST", "PUT", "DELETE"],
            allow_headers=["*"],
            expose_headers=["Retry-After"],
        )
    app.add_middleware(Measured, metrics=service.metrics)
    return app


def serve(
    folder: Path, db: str | None, port: int, settings: Settings, **files: Path | None
) -> None:
    is_six = ":" in settings.address
    try:
        family = socket.AF_INET6 if is_six else socket.AF_INET
        listener = socket.create_server((settings.address, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise TalkrecError(f"Cannot listen on {settings.address} port {port}: {error}") from error
    app = create_app(folder, db, settings, **files)
    settle_memory()
    gc.set_threshold(20_000, 20, 20)
    place = f"[{settings.address}]" if is_six else settings.address
    log.info("Conversations are kept in %s.", app.state.service.store.engine.url.set(query={}))
    log.info("Serving on http://%s:%d (API: /docs).", place, listener.getsockname()[1])
    config = uvicorn.Config(app, log_level="warning", server_header=False, ws="none")
    uvicorn.Server(config).run([listener])
