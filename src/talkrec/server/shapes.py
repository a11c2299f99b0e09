"""The bodies of requests and answers."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from talkrec.assistant.chat import MAX_ENTRIES, MAX_MESSAGE_LENGTH, Feedback
from talkrec.assistant.dialogue import Candidate, Move, Source, Understood
from talkrec.assistant.memory import Kept
from talkrec.assistant.picker import MAX_TOP
from talkrec.assistant.store import MAX_KEY_LENGTH, MAX_USER_LENGTH
from talkrec.data.chat_records import Candidates, Facts, MessageRecord
from talkrec.data.graph import Triple

User = Annotated[str, Field(min_length=1, max_length=MAX_USER_LENGTH, coerce_numbers_to_str=True)]
Key = Annotated[str, Field(min_length=1, max_length=MAX_KEY_LENGTH, coerce_numbers_to_str=True)]
EXAMPLE: dict[str, Any] = {
    "messages": [{"role": "user", "content": "something funny, but no cartoons"}]
}


class Transcript(BaseModel):
    model_config = ConfigDict(json_schema_extra={"examples": [EXAMPLE]}, coerce_numbers_to_str=True)

    messages: list[MessageRecord] = Field(max_length=MAX_ENTRIES)
    user: User | None = Field(None, description="Whose memory to use. Nothing is added to it.")
    facts: Facts = Field([], description="Triples, for a model that replies from facts.")
    candidates: Candidates = Field([], description="For a model that ranks replies.")


class RecommendRequest(Transcript):
    top: int = Field(10, ge=1, le=MAX_TOP)


class NewConversation(BaseModel, extra="forbid"):
    user: User | None = None


class NewMessage(BaseModel, coerce_numbers_to_str=True):
    content: str = Field(min_length=1, max_length=MAX_MESSAGE_LENGTH)
    facts: Facts = Field([], description="Triples that hold from this message on.")


class NewFeedback(BaseModel):
    item: Key
    feedback: Feedback


class Correction(BaseModel):
    stance: Literal["liked", "disliked", "seen"]


class Item(BaseModel):
    id: str
    title: str
    description: str
    facts: dict[str, list[str]]
    available: bool
    url: str | None = None
    image: str | None = None


class Offer(Item):
    score: float
    reason: str
    path: list[tuple[str, str, str]] = Field(description="Triples, from what was said to the item.")
    steps: list[str] = Field(description="The path by name: node, relation, node and so on.")


class Items(BaseModel):
    items: list[Item]


class Offers(BaseModel):
    items: list[Offer]


class Understanding(BaseModel):
    understood: list[Understood]


class Turn(Understanding):
    reply: str
    template: str
    source: Source
    move: Move
    items: list[Offer]
    options: list[str]
    facts: list[Triple] = Field(description="Those that a model which replies from facts used.")
    candidates: list[Candidate] = Field(description="Best first, from a model that ranks replies.")


class StoredMessage(BaseModel):
    role: str
    content: str
    mentions: list[dict[str, Any]] = []
    items: list[Offer] = []
    options: list[str] = []
    facts: list[Triple] = []
    used_facts: list[Triple] = []


class Heading(BaseModel):
    id: str
    user: str | None
    started: float = Field(description="In seconds since 1970.")


class Headings(BaseModel):
    conversations: list[Heading]


class Conversation(Heading, Understanding):
    messages: list[StoredMessage]


class Remembered(BaseModel):
    user: str
    memory: list[Kept]
