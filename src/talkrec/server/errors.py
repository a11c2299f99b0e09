"""Every refusal in one shape, which is also the one that OpenAI's clients read."""

import json
import logging
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from starlette.exceptions import HTTPException

from talkrec.errors import NotFoundError, TalkrecError, TooLargeError

MAX_FAULTS_SHOWN = 5

log = logging.getLogger(__name__)


class Fault(BaseModel):
    message: str
    type: str


class Refusal(BaseModel):
    error: Fault


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    body = {"error": {"message": message, "type": HTTPStatus(status).name.lower()}}
    return Response(json.dumps(body), status, headers, "application/json")


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    async def http(_: Request, error: HTTPException) -> Response:
        return refusal(error.status_code, error.detail, error.headers)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        if isinstance(error.body, bytes):
            return refusal(415, "Send the body as JSON, with Content-Type: application/json.")
        faults = error.errors()[:MAX_FAULTS_SHOWN]
        if faults[0]["type"] == "json_invalid":
            return refusal(422, f"The body is not valid JSON, at character {faults[0]['loc'][-1]}.")
        return refusal(
            422, " ".join(f"{'.'.join(map(str, f['loc']))}: {f['msg']}." for f in faults)
        )

    @app.exception_handler(TalkrecError)
    async def mendable(_: Request, error: TalkrecError) -> Response:
        return refusal({NotFoundError: 404, TooLargeError: 413}.get(type(error), 422), str(error))

    @app.exception_handler(DBAPIError)
    @app.exception_handler(PoolTimeoutError)
    async def database(_: Request, error: Exception) -> Response:
        log.error("The database failed: %s", getattr(error, "orig", error))
        return refusal(503, "The database is not answering. Try again.", {"Retry-After": "1"})
