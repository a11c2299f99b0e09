"""A trained model, ready to recommend from plain text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from talkrec.assistant.paths import PathFinder
from talkrec.assistant.reasons import word_cause, word_path
from talkrec.data.chat_logs import read_chats
from talkrec.data.chat_records import CHAT_RECORD, RecordReader
from talkrec.data.context import Context
from talkrec.data.conversation import Conversation
from talkrec.data.graph import Triple
from talkrec.errors import TalkrecError, describe_invalid
from talkrec.models.base import Allowed, Ranking
from talkrec.text.linker import Linker
from talkrec.training.model_folder import TrainedModel, read_model

Chat = str | Sequence[Mapping[str, Any]] | Mapping[str, Any] | Conversation
"""One user message, a list of messages, or a conversation in the shape of `chats.jsonl`."""

MAX_TOP = 1000
BATCH_SIZE = 64


@dataclass(frozen=True)
class Recommendation:
    id: str
    title: str
    score: float
    reason: str
    path: tuple[Triple, ...]
    """The triples behind the reason, from what was said to the item; empty if there are none."""


class Recommender:
    def __init__(self, trained: TrainedModel, linker: Linker | None = None) -> None:
        self.trained = trained
        self.model = trained.model
        self.graph = trained.model.graph
        self.catalog = self.graph.catalog
        self.linker = linker or Linker(self.graph, trained.recipe.language, trained.usage)
        self._reader = RecordReader(self.catalog, trained.recipe.dataset.chats)

    def recommend(
        self, chat: Chat, top: int = 10, *, history: Iterable[Chat] = ()
    ) -> list[Recommendation]:
        """The best items for the next turn. `history` is the user's earlier conversations."""
        return self._recommend([self.context(chat, history)], top)[0]

    def recommend_many(
        self, chats: Iterable[Chat], top: int = 10
    ) -> Iterator[list[Recommendation]]:
        """As `recommend` for each conversation in turn, but faster."""
        contexts = map(self.context, chats)
        while batch := list(islice(contexts, BATCH_SIZE)):
            yield from self._recommend(batch, top)

    def read_chats(self, path: str | Path) -> list[Conversation]:
        """Reads a JSON-lines or CSV log, with the role names that the model was trained with."""
        return read_chats(Path(path), self._reader)

    def context(self, chat: Chat, history: Iterable[Chat] = ()) -> Context:
        conversation = self._conversation(chat)
        earlier = (self.linker.link_turns(self._conversation(c).messages) for c in history)
        turns = self.linker.link_turns(conversation.messages)
        return Context(turns, tuple(earlier), conversation.facts)

    def allowed(self, context: Context) -> Allowed:
        """The items on offer, less those already named and their other editions."""
        allowed = self.catalog.on_offer.copy()
        for item in context.items:
            allowed[self.catalog.editions(item)] = False
        return allowed

    def _conversation(self, chat: Chat) -> Conversation:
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

    def _recommend(self, contexts: Sequence[Context], top: int) -> list[list[Recommendation]]:
        if not 1 <= top <= MAX_TOP:
            raise TalkrecError(f"top must be from 1 to {MAX_TOP}.")
        # Of a work's editions only the best is kept, so ask for enough to fill the list.
        wanted = min(top * self.catalog.most_editions, top + MAX_TOP)
        rankings = self.model.rank(contexts, wanted, [self.allowed(c) for c in contexts])
        return [
            list(islice(self._explained(context, ranking), top))
            for context, ranking in zip(contexts, rankings, strict=True)
        ]

    def _explained(self, context: Context, ranking: Ranking) -> Iterator[Recommendation]:
        graph, language = self.graph, self.trained.recipe.language
        said = Context(tuple(turn for turn in context.turns if turn.role == "user")).nodes
        finder = PathFinder(graph, said)
        causes = ranking.causes or ["chats"] * len(ranking.items)
        offered: set[int] = set()
        for item, score, cause in zip(ranking.items, ranking.scores, causes, strict=True):
            if item in offered:
                continue
            offered.update(self.catalog.editions(item))
            path = finder.path_to(item)
            yield Recommendation(
                id=self.catalog.ids[item],
                title=self.catalog.titles[item],
                score=score,
                reason=word_path(graph, path, item, language)
                if path
                else word_cause(cause, language),
                path=tuple(map(graph.triple, path.edges)) if path else (),
            )


def load(folder: str | Path) -> Recommender:
    """Opens a model folder. No code in it is run, and no network is needed."""
    return Recommender(read_model(Path(folder)))
