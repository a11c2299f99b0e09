"""A trained model, ready to recommend and to talk."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from talkrec.assistant.contexts import history_of, turns_of
from talkrec.assistant.dialogue import Dialogue, Reply
from talkrec.assistant.picker import Picker, Recommendation, Situation
from talkrec.assistant.responding import Responding
from talkrec.assistant.state import Entry, Remembered
from talkrec.assistant.tracker import Tracker
from talkrec.data.chat_logs import read_chats
from talkrec.data.chat_records import CHAT_RECORD, RecordReader
from talkrec.data.context import Context, SharedFacts
from talkrec.data.conversation import Conversation
from talkrec.data.fact_files import read_facts, read_replies
from talkrec.errors import MAX_PROBLEMS_SHOWN, TalkrecError, describe_invalid
from talkrec.models.base import Responder, Selector
from talkrec.text.linker import Linker
from talkrec.text.terms import analyser_of
from talkrec.training.model_folder import TrainedModel, read_model
lazy from talkrec.assistant.chat import Chat
lazy from talkrec.assistant.store import Store, default_database

Transcript = str | Sequence[Mapping[str, Any]] | Mapping[str, Any] | Conversation
"""One user message, a list of messages, or a conversation in the shape of `chats.jsonl`."""

BATCH_SIZE = 64

log = logging.getLogger(__name__)


class Recommender:
    def __init__(
        self,
        trained: TrainedModel,
        linker: Linker | None = None,
        folder: Path | None = None,
        standing: Context | None = None,
    ) -> None:
        """Every conversation gets the shared facts and the candidates of `standing`."""
        self.trained, self.folder, self.standing = trained, folder, standing or Context()
        self.model, self.language = trained.model, trained.recipe.language
        # After an update, limits must hold for values that the model has no vector for.
        self.graph = trained.model.graph.completed()
        self.catalog = self.graph.catalog
        self.linker = linker or Linker(self.graph, self.language, trained.usage)
        self.tracker = Tracker(self.linker, analyser_of(self.language))
        self.picker = Picker(self.model, self.tracker)
        self.dialogue = (Responding if isinstance(self.model, Responder) else Dialogue)(
            self.picker, self.language
        )
        self._reader = RecordReader(self.catalog, trained.recipe.dataset.chats)

    def recommend(
        self, chat: Transcript, top: int = 10, *, history: Iterable[Transcript] = ()
    ) -> list[Recommendation]:
        """The best items for the next turn. `history` is the user's earlier conversations."""
        return self.recommend_for([self.situation(chat, history)], top)[0]

    def recommend_many(
        self, chats: Iterable[Transcript], top: int = 10
    ) -> Iterator[list[Recommendation]]:
        """As `recommend` for each conversation in turn, but faster."""
        for batch in self._batches(chats):
            yield from self.recommend_for(batch, top)

    def reply(self, chat: Transcript, *, history: Iterable[Transcript] = ()) -> Reply:
        """What the assistant says next."""
        return self.dialogue.reply([self.situation(chat, history)])[0]

    def reply_many(self, chats: Iterable[Transcript]) -> Iterator[Reply]:
        for batch in self._batches(chats):
            yield from self.dialogue.reply(batch)

    def chat(self, user: str | None = None, *, db: str | Path | Store | None = None) -> Chat:
        """Starts a conversation. With a `user` it is kept: in `db`, or else beside the model."""
        self.require_candidates()
        if db is None and user is not None and self.folder is not None:
            db = default_database(self.folder)
        store = db if isinstance(db, Store) else Store(db)
        return Chat(self, store, store.start(user), user)

    def read_chats(self, path: str | Path) -> list[Conversation]:
        """Reads a JSON-lines or CSV log, with the role names that the model was trained with."""
        return read_chats(Path(path), self._reader)

    def recommend_for(
        self, situations: Sequence[Situation], top: int
    ) -> list[list[Recommendation]]:
        lists = self.picker.pick(situations, top, top)
        return [
            self.picker.explain(situation, picks, self.language)
            for situation, picks in zip(situations, lists, strict=True)
        ]

    def situation(
        self,
        chat: Transcript,
        history: Iterable[Transcript] = (),
        memory: Sequence[Remembered] = (),
    ) -> Situation:
        conversation = self.conversation(chat)
        state, context = self.situation_after(conversation.messages, memory)
        earlier = (
            turns_of(self.tracker.track(self.conversation(c).messages), self.model.graph)
            for c in history
        )
        context = replace(
            context,
            history=(*context.history, *earlier),
            facts=conversation.facts,
            candidates=conversation.candidates or context.candidates,
        )
        return Situation(state, context)

    def situation_after(self, entries: Iterable[Entry], memory: Sequence[Remembered]) -> Situation:
        state = self.tracker.track(entries, memory)
        turns, history = self.dialogue.turns(state), history_of(memory, self.catalog)
        return Situation(state, replace(self.standing, turns=turns, history=history))

    def require_candidates(self) -> None:
        """A chat has no other way to give them."""
        if isinstance(self.model, Selector) and not self.standing.candidates:
            raise TalkrecError("This model ranks replies. Name a file of them with --replies.")

    def _batches(self, chats: Iterable[Transcript]) -> Iterator[list[Situation]]:
        return map(list, batched(map(self.situation, chats), BATCH_SIZE, strict=False))

    def conversation(self, chat: Transcript) -> Conversation:
        if isinstance(chat, Conversation):
            return chat
        if isinstance(chat, str):
            chat = [{"role": "user", "content": chat}]
        try:
            record = CHAT_RECORD.validate_python(
                chat if isinstance(chat, Mapping) else {"messages": chat}
            )
        except ValidationError as error:
            raise TalkrecError(f"Not a conversation: {describe_invalid(error)[0]}") from error
        return self._reader.conversation(record, "", None)


def load(
    folder: str | Path,
    *,
    decoding: Mapping[str, object] | None = None,
    facts: str | Path | None = None,
    replies: str | Path | None = None,
) -> Recommender:
    """Opens a model folder. No code in it is run, and no network is needed.

    `decoding` replaces the settings by which a reply's tokens are chosen. `facts` names a table
    that every conversation can draw on, and `replies` a file of replies for a model to rank.
    """
    if not isinstance(facts or "", str | Path) or not isinstance(replies or "", str | Path):
        raise TalkrecError("facts and replies name files. Give others with a conversation.")
    standing = Context(
        shared=SharedFacts(read_facts(Path(facts))) if facts else None,
        candidates=read_replies(Path(replies)) if replies else (),
    )
    trained = read_model(Path(folder), decoding)
    model, name = trained.model, trained.recipe.model
    if facts and not (isinstance(model, Responder) and model.reads_facts):
        raise TalkrecError(f"{name} reads no facts. Leave out {facts}, or train mem2seq.")
    if standing.shared and isinstance(model, Responder):
        _check_relations(model, standing.shared, facts)
    if replies and not isinstance(model, Selector):
        raise TalkrecError(f"{name} ranks no replies. Leave out {replies}, or train tri-lstm.")
    return Recommender(trained, folder=Path(folder).absolute(), standing=standing)


def _check_relations(model: Responder, table: SharedFacts, path: object) -> None:
    relations = dict.fromkeys(relation for _, relation, _ in table.triples)
    unknown = [own for own in relations if not model.knows_relation(own)]
    shown = ", ".join(unknown[:MAX_PROBLEMS_SHOWN])
    advice = "Name them as the training facts do: talkrec check lists those."
    if len(unknown) == len(relations):
        raise TalkrecError(f"The model knows none of the relations in {path}: {shown}. {advice}")
    if unknown:
        log.warning("The model does not know these relations in %s: %s. %s", path, shown, advice)
