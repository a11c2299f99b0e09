"""The chat shape of logs and requests, and how a record in it becomes a `Conversation`."""

import unicodedata
from typing import Annotated, Any, NotRequired, TypedDict

from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, with_config
from pydantic_core import PydanticCustomError

from talkrec.data.catalog import Catalog
from talkrec.data.conversation import Conversation, ItemLabel, Message, Role
from talkrec.data.fact_files import MAX_CANDIDATES, MAX_FACTS
from talkrec.data.graph import Triple
from talkrec.data.settings import ChatSettings
from talkrec.errors import TalkrecError

MAX_LOGGED_LENGTH = 100_000
MAX_MESSAGES = 10_000

USER_ROLES = ("user", "customer", "human", "seeker", "client", "visitor", "用户", "顾客", "客户")
ASSISTANT_ROLES = (
    *("assistant", "agent", "bot", "chatbot", "ai", "gpt", "model", "recommender", "support"),
    *("助手", "客服"),
)
IGNORED_ROLES = ("system", "developer", "tool", "function")


def _three_parts(fact: object) -> object:
    if not isinstance(fact, list | tuple) or len(fact) != 3:
        raise PydanticCustomError("fact", "A fact is a list of three: [head, relation, tail]")
    return tuple(fact)


Facts = Annotated[
    list[Annotated[Triple, BeforeValidator(_three_parts)]], Field(max_length=MAX_FACTS)
]
Candidates = Annotated[list[str], Field(max_length=MAX_CANDIDATES)]
NUMBERS_AS_TEXT = ConfigDict(coerce_numbers_to_str=True)


@with_config(NUMBERS_AS_TEXT)
class MentionRecord(TypedDict):
    id: str
    start: NotRequired[int | None]
    end: NotRequired[int | None]
    liked: NotRequired[bool | None]
    seen: NotRequired[bool | None]


@with_config(NUMBERS_AS_TEXT)
class MessageRecord(TypedDict):
    role: str
    content: NotRequired[Any]
    mentions: NotRequired[list[MentionRecord] | None]
    facts: NotRequired[Facts | None]
    used_facts: NotRequired[list[Triple] | None]
    tool_calls: NotRequired[Any]
    function_call: NotRequired[Any]


@with_config(NUMBERS_AS_TEXT)
class ChatRecord(TypedDict):
    messages: Annotated[list[MessageRecord], Field(max_length=MAX_MESSAGES)]
    id: NotRequired[str | None]
    user: NotRequired[str | None]
    time: NotRequired[str | None]
    tags: NotRequired[list[str] | str | None]
    facts: NotRequired[Facts | None]
    candidates: NotRequired[Candidates | None]


CHAT_RECORD = TypeAdapter(ChatRecord)


class RecordReader:
    """Turns checked records into conversations about one catalogue."""

    def __init__(self, catalog: Catalog, settings: ChatSettings) -> None:
        self.catalog = catalog
        self.settings = settings
        self.roles_seen: dict[str, Role | None] = {}
        self._roles: dict[str, Role | None] = {}
        meanings: list[tuple[Role | None, tuple[str, ...] | list[str]]] = [
            ("user", USER_ROLES),
            ("assistant", ASSISTANT_ROLES),
            (None, IGNORED_ROLES),
            ("user", settings.user_roles),
            ("assistant", settings.assistant_roles),
            (None, settings.ignored_roles),
        ]
        for role, names in meanings:
            self._roles |= dict.fromkeys(map(_role_key, names), role)

    def conversation(self, record: ChatRecord, default_id: str, time: float | None) -> Conversation:
        tags = record.get("tags") or ()
        return Conversation(
            id=record.get("id") or default_id,
            messages=tuple(filter(None, map(self.message, record["messages"]))),
            user=record.get("user") or None,
            time=time,
            tags=(tags,) if isinstance(tags, str) else tuple(dict.fromkeys(tags)),
            facts=tuple(record.get("facts") or ()),
            candidates=tuple(record.get("candidates") or ()),
        )

    def message(self, record: MessageRecord) -> Message | None:
        """None for what neither side said to the other: system prompts and tool traffic."""
        role = self._role(record["role"])
        if role is None:
            return None
        if "content" not in record and not record.keys() & {"tool_calls", "function_call"}:
            raise TalkrecError('a message has no "content". Put its text under that key.')
        content = _text_of(record.get("content"))
        if content is None:
            return None
        if len(content) > MAX_LOGGED_LENGTH:
            raise TalkrecError(f"a message is over the limit of {MAX_LOGGED_LENGTH:,} characters.")
        mentions = record.get("mentions")
        labels = None if mentions is None else tuple([self._label(m, content) for m in mentions])
        facts, used_facts = record.get("facts") or (), record.get("used_facts") or ()
        return Message(role, content, labels, tuple(facts), tuple(used_facts))

    def inferred_settings(self) -> ChatSettings:
        """The settings, with the role names that were met."""
        meanings = {"user_roles": "user", "assistant_roles": "assistant", "ignored_roles": None}
        return self.settings.model_copy(
            update={
                key: sorted(
                    {_role_key(name) for name, role in self.roles_seen.items() if role == meaning}
                    | set(getattr(self.settings, key))
                )
                for key, meaning in meanings.items()
            }
        )

    def _role(self, name: str) -> Role | None:
        if name not in self.roles_seen:
            if _role_key(name) not in self._roles:
                raise TalkrecError(
                    f'unknown role "{name}". Write user or assistant, or list it in dataset.toml '
                    "under [chats] in user_roles, assistant_roles or ignored_roles."
                )
            self.roles_seen[name] = self._roles[_role_key(name)]
        return self.roles_seen[name]

    def _label(self, mention: MentionRecord, content: str) -> ItemLabel:
        item = self.catalog.find(mention["id"])
        if item is None:
            raise TalkrecError(
                f'mention id "{mention["id"]}" is not in the catalogue. Correct it, or add the '
                "item (with available = no, if it is gone)."
            )
        start, end = mention.get("start") or 0, mention.get("end") or 0
        if not 0 <= start <= end <= len(content):
            raise TalkrecError(
                f"a mention spans {start} to {end}, in a message of {len(content)} characters. "
                "Correct start and end, or leave them out."
            )
        return ItemLabel(item, start, end, mention.get("liked"), mention.get("seen"))


def _role_key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip(" .:")


def _text_of(content: object) -> str | None:
    """The text of a string or of a list of parts; None where there is no text part."""
    if content is None or isinstance(content, str):
        return content
    if isinstance(content, int | float):
        return str(content)
    if isinstance(content, list):
        texts = [part.get("text") if isinstance(part, dict) else part for part in content]
        return "\n".join(text for text in texts if isinstance(text, str)) or None
    raise TalkrecError('"content" must be text, or a list of parts that have a "text".')
