"""One stored conversation. Every way of talking to the assistant goes through it."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Literal

from talkrec.assistant.dialogue import Reply, Understood
from talkrec.assistant.memory import Memory
from talkrec.assistant.records import entry_of, record_of
from talkrec.assistant.state import Entry, Remembered, State, Withdrawal, outweighs
from talkrec.assistant.store import Record, Store
from talkrec.data.catalog import ITEM_PREFIX
from talkrec.data.conversation import ItemLabel, Message
from talkrec.data.fact_files import MAX_FACTS
from talkrec.errors import NotFoundError, TalkrecError, TooLargeError, unknown_name
from talkrec.understanding.meaning import Stance
lazy from talkrec.assistant.recommender import Recommender

MAX_MESSAGE_LENGTH = 4000
MAX_ENTRIES = 500

Feedback = Literal["like", "dislike", "seen"]
LABELS = {"like": (True, None), "dislike": (False, None), "seen": (None, True)}


def check_length(text: str) -> None:
    if len(text) > MAX_MESSAGE_LENGTH:
        raise TooLargeError(f"A message can have at most {MAX_MESSAGE_LENGTH:,} characters.")


class Chat:
    def __init__(self, recommender: Recommender, store: Store, id: str, user: str | None) -> None:
        self.id, self.user = id, user
        self.recommender, self._store, self._catalog = recommender, store, recommender.catalog
        self._state: State | None = None

    def say(self, text: str, facts: Sequence[Sequence[str]] = ()) -> Reply:
        """`facts` are triples, which hold from this message on."""
        if not isinstance(text, str) or not text.strip():
            raise TalkrecError("A message must be text, and not empty.")
        check_length(text)
        said = [{"role": "user", "content": text, "facts": facts}]
        reply = self._add(self.recommender.conversation(said).messages[0], answers=True)
        assert reply is not None
        return reply

    def feedback(self, item_id: str, feedback: Feedback) -> None:
        if feedback not in LABELS:
            raise TalkrecError(unknown_name("feedback", feedback, LABELS))
        label = ItemLabel(self._catalog.row(str(item_id)), 0, 0, *LABELS[feedback])
        self._add(Message("user", "", (label,)))

    def withdraw(self, key: str) -> None:
        """Takes back one thing that `understood` lists."""
        self._state = None
        if key not in [own.key for own in self.understood]:
            raise NotFoundError("This conversation has understood nothing under that key.")
        self._add(Withdrawal(key))

    @property
    def understood(self) -> list[Understood]:
        """As of this object's last turn."""
        if self._state is None:
            entries, memory = self._read()
            self._state = self.recommender.tracker.track(entries, self._from_elsewhere(memory))
        return self.recommender.dialogue.understood(self._state)

    @property
    def messages(self) -> list[Record]:
        """Feedback is a message of the user's with no text and one mention."""
        return [own for own in self._store.conversation(self.id).records if "role" in own]

    @property
    def memory(self) -> Memory:
        if self.user is None:
            raise TalkrecError("This conversation has no user, so nothing is remembered.")
        return Memory(self.recommender, self._store, self.user)

    def _add(self, entry: Entry, *, answers: bool = False) -> Reply | None:
        """If another turn is stored first, this one is worked out again after it."""
        while True:
            entries, memory = self._read()
            if len(entries) + 1 + answers > MAX_ENTRIES:
                raise TooLargeError(
                    f"A conversation can have at most {MAX_ENTRIES} messages. Start a new one."
                )
            if (
                sum(len(own.facts) for own in (*entries, entry) if isinstance(own, Message))
                > MAX_FACTS
            ):
                raise TooLargeError(f"A conversation can have at most {MAX_FACTS:,} facts.")
            situation = self.recommender.situation_after(
                [*entries, entry], self._from_elsewhere(memory)
            )
            lessons = situation.state.lessons
            records: list[tuple[Record, Record | None]] = [(record_of(entry, self._catalog), None)]
            reply = self.recommender.dialogue.reply([situation])[0] if answers else None
            if reply:
                said = record_of(Message("assistant", reply.text, reply.labels), self._catalog)
                shown = {"items": list(map(asdict, reply.items)), "options": reply.options}
                records.append((said, shown | ({"used_facts": reply.facts} if reply.facts else {})))
                lessons = {ITEM_PREFIX + item.id: Stance.OFFERED for item in reply.items} | lessons
            known = {own.key: own.stance for own in memory}
            news = {
                key: stance
                for key, stance in lessons.items()
                if stance != known.get(key)
                and (stance is None or outweighs(stance, known.get(key)))
            }
            if self._store.append(self.id, len(entries), records, self.user, news):
                self._state = situation.state
                return reply

    def _read(self) -> tuple[list[Entry], list[Remembered]]:
        records, memory = self._store.read(self.id)
        return [entry_of(record, self._catalog) for record in records], memory

    def _from_elsewhere(self, memory: list[Remembered]) -> list[Remembered]:
        """What this conversation taught is in its own entries, at the place where it was said."""
        return [own for own in memory if own.conversation != self.id]
