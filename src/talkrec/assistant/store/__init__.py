"""Stored conversations, and what is remembered of each user. Many processes may share it."""

import json
import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import batched, groupby
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Connection, Executable, bindparam, delete, insert, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import IntegrityError

from talkrec.assistant.state import Remembered
from talkrec.assistant.store.database import clear_log, default_database, open_database, queue_for
from talkrec.assistant.store.schema import conversations, entries, memories
from talkrec.errors import NotFoundError, TalkrecError
from talkrec.understanding.meaning import Stance

__all__ = ["MAX_KEY_LENGTH", "MAX_USER_LENGTH", "Record", "Store", "Stored", "default_database"]

MAX_USER_LENGTH = 200
MAX_KEY_LENGTH = 500
MAX_LISTED = 200
EXPORT_BATCH = 500

Record = dict[str, Any]

OWNER = select(conversations.c.owner).where(conversations.c.id == bindparam("id"))
RECORDS = (
    select(entries.c.record)
    .where(entries.c.conversation == bindparam("id"))
    .order_by(entries.c.position)
)
MEMORY = (
    select(memories.c.key, memories.c.stance, memories.c.conversation)
    .where(memories.c.owner == bindparam("user"))
    .order_by(memories.c.time, memories.c.key)
)


class Stored(NamedTuple):
    id: str
    user: str | None
    started: float
    records: list[Record]


class Store:
    def __init__(self, address: str | Path | None = None, *, create: bool = True) -> None:
        """`address` is a SQLite file or a URL. With none, nothing is kept on disk."""
        self.engine = open_database(address, create=create)
        dialect = sqlite if self.engine.dialect.name == "sqlite" else postgresql
        self._claim = dialect.insert(entries).on_conflict_do_nothing().returning(entries.c.position)
        adding = dialect.insert(memories)
        changed = {name: adding.excluded[name] for name in ("stance", "conversation", "time")}
        self._remember = adding.on_conflict_do_update(index_elements=["owner", "key"], set_=changed)

    def check(self) -> None:
        with self.engine.begin() as connection:
            connection.execute(select(1))

    def start(self, user: str | None) -> str:
        row = {"id": secrets.token_hex(16), "owner": _checked(user), "started": time.time()}
        with self.engine.begin() as connection:
            connection.execute(insert(conversations), row)
        return str(row["id"])

    def owner_of(self, conversation: str) -> str | None:
        with self.engine.begin() as connection:
            return self._owner(connection, conversation)

    def read(self, conversation: str) -> tuple[list[Record], list[Remembered]]:
        """Its entries, and all that is remembered of its user."""
        with self.engine.begin() as connection:
            user = self._owner(connection, conversation)
            texts = connection.scalars(RECORDS, {"id": conversation}).all()
            return json.loads(f"[{','.join(texts)}]"), self._memory(connection, user)

    def append(
        self,
        conversation: str,
        position: int,
        records: Sequence[tuple[Record, Record | None]],
        user: str | None,
        lessons: Mapping[str, Stance | None],
    ) -> bool:
        """Adds all or nothing. False if the conversation no longer has `position` entries."""
        rows = [
            {
                "conversation": conversation,
                "position": number,
                "record": json.dumps(record),
                "shown": json.dumps(shown) if shown else None,
            }
            for number, (record, shown) in enumerate(records, position)
        ]
        try:
            with self.engine.begin() as connection:
                queue_for(connection, user if lessons else None)
                if connection.execute(self._claim, rows[0]).first() is None:
                    return False
                for row in rows[1:]:
                    connection.execute(insert(entries), row)
                if user is not None:
                    self._learn(connection, user, lessons, conversation)
        except IntegrityError:  # it was erased meanwhile
            return False
        return True

    def conversation(self, conversation: str) -> Stored:
        """With each reply's items and options."""
        with self.engine.begin() as connection:
            self._owner(connection, conversation)
            return next(self._whole(connection, [conversation]))

    def conversations_of(self, user: str) -> list[tuple[str, float]]:
        """The latest first, each with when it began."""
        query = select(conversations.c.id, conversations.c.started)
        query = query.where(conversations.c.owner == _checked(user))
        with self.engine.begin() as connection:
            latest = query.order_by(conversations.c.started.desc()).limit(MAX_LISTED)
            return [(row.id, row.started) for row in connection.execute(latest)]

    def all_conversations(self) -> Iterator[Stored]:
        """Oldest first. It holds no lock between batches, so a server can go on writing."""
        with self.engine.begin() as connection:
            ids = connection.scalars(
                select(conversations.c.id).order_by(conversations.c.started)
            ).all()
        for some in batched(ids, EXPORT_BATCH, strict=False):
            with self.engine.begin() as connection:
                batch = list(self._whole(connection, some))
            yield from batch

    def memory(self, user: str) -> list[Remembered]:
        """Oldest first."""
        with self.engine.begin() as connection:
            return self._memory(connection, _checked(user))

    def remember(self, user: str, key: str, stance: Stance) -> None:
        with self.engine.begin() as connection:
            queue_for(connection, _checked(user))
            self._learn(connection, user, {key: stance}, None)

    def forget(self, user: str, key: str) -> None:
        forgetting = delete(memories).filter_by(owner=_checked(user), key=key)
        if not _is_storable(key, MAX_KEY_LENGTH) or not self._erase(user, forgetting):
            raise NotFoundError(f"Nothing is remembered under {json.dumps(key[:100])}.")

    def erase_conversation(self, conversation: str) -> None:
        """Also erases what was learnt from it."""
        erasing = delete(conversations).filter_by(id=conversation)
        self._erase(self.owner_of(conversation), erasing)

    def erase_user(self, user: str) -> None:
        self._erase(
            user,
            delete(conversations).where(conversations.c.owner == _checked(user)),
            delete(memories).where(memories.c.owner == user),
        )

    def _erase(self, user: str | None, *statements: Executable) -> int:
        with self.engine.begin() as connection:
            queue_for(connection, user)
            count = sum(connection.execute(statement).rowcount for statement in statements)
        clear_log(self.engine)
        return count

    def _owner(self, connection: Connection, conversation: str) -> str | None:
        is_id = conversation.isascii() and conversation.isalnum()
        row = connection.execute(OWNER, {"id": conversation}).first() if is_id else None
        if row is None:
            raise NotFoundError("There is no such conversation.")
        return row.owner

    def _memory(self, connection: Connection, user: str | None) -> list[Remembered]:
        rows = connection.execute(MEMORY, {"user": user}).all() if user is not None else []
        return [Remembered(key, Stance(stance), conversation) for key, stance, conversation in rows]

    def _learn(
        self,
        connection: Connection,
        user: str,
        lessons: Mapping[str, Stance | None],
        conversation: str | None,
    ) -> None:
        common = {"owner": user, "conversation": conversation, "time": time.time()}
        keys = [key for key in lessons if _is_storable(key, MAX_KEY_LENGTH)]
        if kept := [common | {"key": key, "stance": lessons[key]} for key in keys if lessons[key]]:
            connection.execute(self._remember, kept)
        if gone := [key for key in keys if not lessons[key]]:
            connection.execute(
                delete(memories).where(memories.c.owner == user, memories.c.key.in_(gone))
            )

    def _whole(self, connection: Connection, ids: Sequence[str]) -> Iterator[Stored]:
        query = (
            select(conversations, entries.c.record, entries.c.shown)
            .outerjoin(entries)
            .where(conversations.c.id.in_(ids))
            .order_by(conversations.c.started, conversations.c.id, entries.c.position)
        )
        for head, rows in groupby(connection.execute(query).all(), key=lambda row: row[:3]):
            records = [json.loads(r.record) | json.loads(r.shown or "{}") for r in rows if r.record]
            yield Stored(head[0], head[1], head[2], records)


def _checked(user: str | None) -> str | None:
    if user is not None and not _is_storable(user, MAX_USER_LENGTH):
        raise TalkrecError(f"A user id must be 1 to {MAX_USER_LENGTH} printable characters.")
    return user


def _is_storable(text: str, most: int) -> bool:
    return 0 < len(text) <= most and text.isprintable()
