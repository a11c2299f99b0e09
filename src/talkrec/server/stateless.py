"""Routes that store nothing: recommendations, replies and items."""

from typing import Annotated

from fastapi import APIRouter, Query

from talkrec.assistant.chat import check_length
from talkrec.assistant.picker import Situation
from talkrec.assistant.recommender import Recommender
from talkrec.server.access import Caller
from talkrec.server.cards import item_card, offer_card, turn_of
from talkrec.server.service import Service, Shared, Who
from talkrec.server.shapes import Item, Items, Offers, RecommendRequest, Transcript, Turn

router = APIRouter(prefix="/v1")


@router.post("/recommend", tags=["recommendations"])
def recommend(body: RecommendRequest, service: Shared, caller: Who) -> Offers:
    """The best items for the next turn, under the conversation's dislikes and limits."""
    recommender, situation = situation_in(body, service, caller)
    [items] = recommender.recommend_for([situation], body.top)
    return Offers(items=[offer_card(recommender, vars(item)) for item in items])


@router.post("/reply", tags=["recommendations"])
def reply(body: Transcript, service: Shared, caller: Who) -> Turn:
    """What the assistant would say next."""
    recommender, situation = situation_in(body, service, caller)
    [answer] = recommender.dialogue.reply([situation])
    service.metrics.turns.labels(answer.move).inc()
    return turn_of(recommender, answer, recommender.dialogue.understood(situation.state))


@router.get("/items", tags=["items"])
def search_items(
    service: Shared,
    _: Who,
    q: Annotated[str, Query(max_length=200, description="A title, or the start of one.")],
    top: Annotated[int, Query(ge=1, le=100)] = 10,
) -> Items:
    served = service.model.served
    return Items(items=[item_card(served.recommender, row) for row in served.search.find(q, top)])


@router.get("/items/{id:path}", tags=["items"])
def get_item(id: str, service: Shared, _: Who) -> Item:
    recommender = service.model.served.recommender
    return item_card(recommender, recommender.catalog.row(id))


def situation_in(
    body: Transcript, service: Service, caller: Caller
) -> tuple[Recommender, Situation]:
    # One request can hold a whole conversation's work, so it is not for anonymous callers.
    caller.require_back_end()
    recommender = service.model.served.recommender
    conversation = recommender.conversation(
        {"messages": body.messages, "facts": body.facts, "candidates": body.candidates}
    )
    for message in conversation.messages:
        if message.role == "user":
            check_length(message.content)
    memory = service.store.memory(body.user) if body.user else []
    return recommender, recommender.situation(conversation, memory=memory)
