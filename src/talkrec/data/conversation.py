"""Conversations as a log holds them, before anything is linked."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from talkrec.data.graph import Triple

Role = Literal["user", "assistant"]


class ItemLabel(NamedTuple):
    """An item that the log says a message names. The span is empty where it gives none."""

    item: int
    start: int = 0
    end: int = 0
    liked: bool | None = None
    seen: bool | None = None


class Message(NamedTuple):
    role: Role
    content: str
    labels: tuple[ItemLabel, ...] | None = None
    """None leaves the items to the linker; an empty tuple says that there are none."""
    facts: tuple[Triple, ...] = ()
    used_facts: tuple[Triple, ...] = ()


@dataclass(frozen=True, slots=True)
class Conversation:
    id: str
    messages: tuple[Message, ...]
    user: str | None = None
    time: float | None = None
    tags: tuple[str, ...] = ()
    facts: tuple[Triple, ...] = ()
    candidates: tuple[str, ...] = ()

    @property
    def all_facts(self) -> tuple[Triple, ...]:
        """Its own, and those of its messages."""
        return (*self.facts, *(fact for message in self.messages for fact in message.facts))
