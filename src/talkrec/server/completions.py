"""The assistant in OpenAI's chat format, for front ends that speak it."""

import json
import re
import secrets
import time
from collections.abc import Iterator
from typing import Any

from fastapi import APIRouter, HTTPException, Response
from pydantic import BaseModel, Field

from talkrec.server.cards import offer_card
from talkrec.server.service import Shared, Who
from talkrec.server.shapes import Transcript
from talkrec.server.stateless import situation_in
from talkrec.text.words import words_of

MODEL = {"id": "talkrec", "object": "model", "created": 0, "owned_by": "talkrec"}
PIECE = re.compile(r"\s*\S+|\s+")

router = APIRouter(prefix="/v1", tags=["OpenAI format"])


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class CompletionRequest(Transcript):
    """Sampling settings and tools are accepted, and have no effect."""

    model: str = Field("talkrec", max_length=200)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    n: int | None = Field(None, ge=1, le=1)


@router.get("/models")
async def list_models(_: Who) -> dict[str, Any]:
    return {"object": "list", "data": [MODEL]}


@router.get("/models/{model}")
async def get_model(model: str, _: Who) -> dict[str, Any]:
    _check(model)
    return MODEL


@router.post(
    "/chat/completions",
    responses={200: {"content": {"application/json": {}, "text/event-stream": {}}}},
)
def complete(body: CompletionRequest, service: Shared, caller: Who) -> Response:
    """Stores nothing: the client sends the whole conversation. `items` has the offer as data."""
    _check(body.model)
    recommender, situation = situation_in(body, service, caller)
    [reply] = recommender.dialogue.reply([situation])
    service.metrics.turns.labels(reply.move).inc()
    read = sum(len(words_of(message.content)) for message, _, _ in situation.state.said)
    written = len(words_of(reply.text))
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    head: dict[str, object] = {
        "id": f"chatcmpl-{secrets.token_hex(12)}",
        "created": int(time.time()),
        "model": "talkrec",
    }
    items = [offer_card(recommender, vars(item)).model_dump() for item in reply.items]
    data = {"items": items, "facts": reply.facts}
    if body.stream:
        with_usage = body.stream_options and body.stream_options.include_usage
        chunks = _chunks(reply.text, data, usage if with_usage else None)
        head |= {"object": "chat.completion.chunk"} | ({"usage": None} if with_usage else {})
        events = [json.dumps(head | own) for own in chunks]
        # The reply is whole before its first word is sent, so the events leave in one write.
        stream = "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"])
        return Response(stream, media_type="text/event-stream")
    message = {"role": "assistant", "content": reply.text, "refusal": None}
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": "stop"}
    whole = {"object": "chat.completion", "choices": [choice], "usage": usage, **data}
    return Response(json.dumps(head | whole), media_type="application/json")


def _chunks(text: str, data: dict[str, Any], usage: object) -> Iterator[dict[str, Any]]:
    deltas = [{"role": "assistant", "content": ""}, *({"content": p} for p in PIECE.findall(text))]
    for delta in deltas:
        yield {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], **data}
    if usage:
        yield {"choices": [], "usage": usage}


def _check(model: str) -> None:
    if model != MODEL["id"]:
        raise HTTPException(404, 'The only model is "talkrec".')
