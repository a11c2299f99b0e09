"""Routes for stored conversations and for what is remembered of a user."""

from typing import Annotated

from fastapi import APIRouter, Query

from talkrec.assistant.memory import Memory
from talkrec.server import shapes
from talkrec.server.access import Caller
from talkrec.server.cards import offer_card, turn_of
from talkrec.server.service import Service, Shared, Who

router = APIRouter(prefix="/v1")
Whose = Annotated[shapes.User | None, Query(description="For the back end: whose.")]


@router.post("/conversations", status_code=201, tags=["conversations"])
def start_conversation(
    service: Shared, caller: Who, body: shapes.NewConversation | None = None
) -> shapes.Conversation:
    service.access.count_turn(caller)
    user = caller.acting_for(body.user if body else None)
    return get_conversation(service.store.start(user), service, caller)


@router.get("/conversations", tags=["conversations"])
def list_conversations(service: Shared, caller: Who, user: Whose = None) -> shapes.Headings:
    """A user's latest conversations."""
    own = caller.require_user(user)
    rows = service.store.conversations_of(own)
    return shapes.Headings(
        conversations=[shapes.Heading(id=id, user=own, started=at) for id, at in rows]
    )


@router.get("/conversations/{id}", tags=["conversations"])
def get_conversation(id: str, service: Shared, caller: Who) -> shapes.Conversation:
    chat, recommender = service.chat(id, caller), service.model.served.recommender
    _, user, started, records = service.store.conversation(id)
    messages = [
        shapes.StoredMessage.model_validate(
            record | {"items": [offer_card(recommender, item) for item in record.get("items", ())]}
        )
        for record in records
        if "role" in record
    ]
    return shapes.Conversation(
        id=id, user=user, started=started, messages=messages, understood=chat.understood
    )


@router.delete("/conversations/{id}", status_code=204, tags=["conversations"])
def erase_conversation(id: str, service: Shared, caller: Who) -> None:
    """Also erases what was learnt from it."""
    service.store.erase_conversation(service.chat(id, caller).id)


@router.post("/conversations/{id}/messages", tags=["conversations"])
def say(id: str, body: shapes.NewMessage, service: Shared, caller: Who) -> shapes.Turn:
    """The message and its reply are stored before the reply is sent."""
    service.access.count_turn(caller)
    chat = service.chat(id, caller)
    reply = chat.say(body.content, body.facts)
    service.metrics.turns.labels(reply.move).inc()
    return turn_of(chat.recommender, reply, chat.understood)


@router.post("/conversations/{id}/feedback", tags=["conversations"])
def give_feedback(
    id: str, body: shapes.NewFeedback, service: Shared, caller: Who
) -> shapes.Understanding:
    chat = service.chat(id, caller)
    chat.feedback(body.item, body.feedback)
    service.metrics.feedback.labels(body.feedback).inc()
    return shapes.Understanding(understood=chat.understood)


@router.delete("/conversations/{id}/understood/{key:path}", tags=["conversations"])
def withdraw(id: str, key: str, service: Shared, caller: Who) -> shapes.Understanding:
    """Takes back a limit, a like or a dislike."""
    chat = service.chat(id, caller)
    chat.withdraw(key)
    return shapes.Understanding(understood=chat.understood)


@router.get("/memory", tags=["memory"])
def get_memory(service: Shared, caller: Who, user: Whose = None) -> shapes.Remembered:
    memory = _memory(service, caller, user)
    return shapes.Remembered(user=memory.user, memory=memory.list())


@router.delete("/memory", status_code=204, tags=["memory"])
def erase_user(service: Shared, caller: Who, user: Whose = None) -> None:
    """Erases the user's memory and all their conversations."""
    _memory(service, caller, user).erase()


@router.put("/memory/{key:path}", status_code=204, tags=["memory"])
def correct_memory(
    key: str, body: shapes.Correction, service: Shared, caller: Who, user: Whose = None
) -> None:
    """A key is `item:` and an id, or `value:` and a name."""
    _memory(service, caller, user).set(key, body.stance)


@router.delete("/memory/{key:path}", status_code=204, tags=["memory"])
def forget(key: str, service: Shared, caller: Who, user: Whose = None) -> None:
    _memory(service, caller, user).forget(key)


def _memory(service: Service, caller: Caller, user: str | None) -> Memory:
    return Memory(service.model.served.recommender, service.store, caller.require_user(user))
