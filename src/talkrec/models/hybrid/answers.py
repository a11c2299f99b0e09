"""Which items followed which words and items more often than chance would have it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import count

import numpy as np

from talkrec.data.context import Context, LinkedConversation, Turn, examples_of
from talkrec.models.hybrid.rows import Rows, count_matrix
from talkrec.models.stages import State, nest, part
from talkrec.nn.lists import Floats, Indices

TURNS = 2
ITEM_MARK = "#"
ITEMS_A_TERM = 150

TermsOf = Callable[[Turn], Iterable[str]]


class AnswerLog:
    """Each turn that names items, with the terms that came just before it."""

    def __init__(
        self,
        chats: Sequence[LinkedConversation],
        terms: Sequence[str],
        terms_of: TermsOf,
        items: int,
    ) -> None:
        examples = examples_of(chats, ("assistant", "user"))
        numbers: dict[str, int] = defaultdict(count().__next__)
        kept = set(terms)
        lists = [
            [
                numbers[t]
                for t in _latest_terms(e.context, terms_of)
                if t in kept or t[0] == ITEM_MARK
            ]
            for e in examples
        ]
        self.terms = list(numbers)
        self.chats = np.array([example.conversation for example in examples])
        self.said = count_matrix(lists, len(numbers))
        self.named = count_matrix((example.targets for example in examples), items)

    def count(self, chats: int) -> State:
        """Each pair's log lift in the first so many chats, shrunk so that flukes count little."""
        rows = int(self.chats.searchsorted(chats))
        said, named = self.said[:rows], self.named[:rows]
        pairs = (said.T @ named).tocoo()
        expected = said.sum(0)[pairs.row] * named.sum(0)[pairs.col] / max(rows, 1)
        pairs.data = np.log((pairs.data + 1) / (expected + np.sqrt(expected) + 1.5)).clip(min=0)
        pairs.eliminate_zeros()
        return {"terms": self.terms, **nest("lifts", Rows.of(pairs, ITEMS_A_TERM).state())}


class Answers:
    def __init__(self, state: State) -> None:
        self.numbers = {term: number for number, term in enumerate(state["terms"])}
        self.lifts = Rows(**part("lifts", state))

    def lifts_for(self, context: Context, terms_of: TermsOf, items: Indices) -> Floats:
        """[3, items]: after all of the latest words, the most telling one, and the latest items."""
        terms = [term for term in _latest_terms(context, terms_of) if term in self.numbers]
        rows = np.array([self.numbers[term] for term in terms], dtype=np.int64)
        lifts = self.lifts.block(rows, items)
        words = sum(not term.startswith(ITEM_MARK) for term in terms)
        squares = lifts[:words] ** 2
        return np.array([np.sqrt(squares.sum(0)), squares.max(0, initial=0), lifts[words:].sum(0)])


def _latest_terms(context: Context, terms_of: TermsOf) -> Iterable[str]:
    """The words of the latest turns, and then their items."""
    turns = context.turns[-TURNS:]
    words = [term for turn in turns for term in terms_of(turn)]
    return dict.fromkeys(words + [f"{ITEM_MARK}{item}" for turn in turns for item in turn.items])
