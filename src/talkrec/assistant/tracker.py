"""Follows a conversation: its state is a function of the transcript and the user's memory alone.

So a server keeps nothing between turns, and a transcript survives any change to the catalogue.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from talkrec.assistant.limits import Limits
from talkrec.assistant.own_turns import OwnTurns
from talkrec.assistant.sieve import Sieve
from talkrec.assistant.state import (
    TASTES,
    VALUE_PREFIX,
    Entry,
    Remembered,
    State,
    Withdrawal,
)
from talkrec.data.catalog import ITEM_PREFIX
from talkrec.data.conversation import Message
from talkrec.models.base import Allowed
from talkrec.text.linker import Linker
from talkrec.text.terms import Analyser
from talkrec.understanding.columns import PEOPLE
from talkrec.understanding.meaning import (
    AGAINST,
    Act,
    Amount,
    Column,
    Limit,
    Meaning,
    Opinion,
    Reference,
    Span,
    Stance,
    Value,
    Wish,
)
from talkrec.understanding.reader import MESSAGES_KEPT, MessageReader


class Tracker:
    def __init__(self, linker: Linker, analyser: Analyser) -> None:
        self.linker, self.graph, self.catalog = linker, linker.graph, linker.graph.catalog
        self.reader = MessageReader(linker)
        self.sieve = Sieve(self.graph, self.reader.columns, analyser)
        self._own_turns = OwnTurns(self.reader)
        self.value_named = lru_cache(MESSAGES_KEPT)(self.reader.value_named)

    def track(self, entries: Iterable[Entry], memory: Sequence[Remembered] = ()) -> State:
        state = State(Limits(self.sieve, self.reader.columns))
        self._recall(state, memory)
        for entry in entries:
            if isinstance(entry, Message) and entry.role == "assistant":
                self._hear_assistant(state, entry)
                state.latest, state.judged, state.lessons = Meaning(), {}, {}
                state.has_changed = False
                continue
            before, state.lessons = state.limits.firm, {}
            if isinstance(entry, Withdrawal):
                self._withdraw(state, entry.key)
            else:
                self._hear_user(state, entry)
            state.has_changed |= state.limits.firm != before
        return state

    def allowed(self, state: State, limits: Iterable[Limit] | None = None) -> Allowed:
        """The items on offer that meet the limits and have not come up, in any edition."""
        allowed = self.sieve.passing(state.limits.firm if limits is None else limits)
        allowed[[row for item in state.spent_items for row in self.catalog.editions(item)]] = False
        return allowed

    def obstacle(self, state: State) -> tuple[Limit, int] | None:
        """When nothing fits: the limit to relax, and how many items that frees."""
        firm = state.limits.firm
        unspent = self.allowed(state, ())
        if not unspent.any() or self.sieve.passing(firm, unspent).any():
            return None
        passing = np.array([self.sieve.passing([limit]) for limit in firm])  # [limits, items]
        fails_one = ((~passing).sum(0) == 1) & unspent
        freed = (~passing[:, fails_one]).sum(1)
        # First one that nothing meets, then a number or a refusal, then the one that frees most.
        bends = np.array([isinstance(own.conditions[0], Span) or not own.is_wanted for own in firm])
        order = np.lexsort((freed, bends & (freed > 0), ~passing.any(1)))
        return firm[order[-1]], int(freed[order[-1]])

    def _recall(self, state: State, memory: Sequence[Remembered]) -> None:
        for key, stance, _ in memory:
            if key.startswith(VALUE_PREFIX):
                value = self.value_named(key.removeprefix(VALUE_PREFIX))
                state.limits.recall(value, is_liked=stance == Stance.LIKED)
            elif (row := self.catalog.row_of_key(key)) is not None:
                state.remembered[row] = stance
        state.recalled = (list(state.limits.firm), list(state.limits.leanings))

    def _withdraw(self, state: State, key: str) -> None:
        state.latest = Meaning()
        if key.startswith(ITEM_PREFIX):
            if (row := self.catalog.row_of_key(key)) in state.stances:
                state.stances[row] = Stance.DROPPED  # no longer a lead, and no longer a dislike
                state.seen.discard(row)
                state.judged.pop(row, None)
                state.lessons[key] = None
            return
        for limit in state.limits.withdraw(key):
            state.lessons |= dict.fromkeys(_value_keys(limit.conditions))

    def _hear_user(self, state: State, message: Message) -> None:
        meaning = state.latest = self.reader.read(message)
        acts, limits = meaning.acts, state.limits
        if Act.RESET in acts:
            limits.firm, limits.leanings = map(list, state.recalled)
            state.asked = []
            state.start, state.questions, state.lineup = len(state.said), 0, ()
            state.stances |= dict.fromkeys(
                (i for i, s in state.stances.items() if s not in AGAINST), Stance.DROPPED
            )
        state.answered = state.prompt
        wishes, opinions = self._as_answer(state, meaning)
        referred = self._apply_opinions(state, opinions)
        if (meaning.topics and Act.REQUEST in acts) or Stance.LIKED in state.judged.values():
            limits.leanings = []
        for wish in wishes:
            self._apply_wish(state, wish, is_alone=len(wishes) == 1)
        if meaning.is_of_another:
            state.lessons = {}
        state.is_open |= Act.OPEN in acts
        state.said.append((message, meaning, referred))
        if message.content:  # a press of a button leaves the question open
            state.prompt = None

    def _as_answer(self, state: State, meaning: Meaning) -> tuple[list[Wish], list[Opinion]]:
        """Reads "yes", "no", "the second" and "I like horror" as replies to what was just said."""
        wishes, opinions, prompt = list(meaning.wishes), list(meaning.opinions), state.prompt
        is_bare = not wishes and not opinions and not meaning.question
        says_yes = is_bare and Act.YES in meaning.acts and Act.NO not in meaning.acts
        says_no = (
            is_bare and Act.NO in meaning.acts and not meaning.acts & {Act.THANKS, Act.GOODBYE}
        )
        if prompt and prompt.offers_to_relax:
            if says_yes and (obstacle := self.obstacle(state)):
                state.limits.withdraw(obstacle[0].key)
        elif prompt and prompt.asks_if_seen:
            opinions += [Opinion(Reference(), Stance.SEEN)] * says_yes
        elif prompt and len(prompt.options) == 1 and (says_yes or says_no):
            wishes = [Wish(prompt.options, Stance.LIKED if says_yes else Stance.REFUSED)]
        elif state.has_fresh_offer and not meaning.topics and Act.REQUEST not in meaning.acts:
            if says_no:
                opinions = [Opinion(Reference(is_plural=True), Stance.REFUSED)]
            elif says_yes and not prompt and Act.THANKS not in meaning.acts:
                opinions = [Opinion(Reference(), Stance.ACCEPTED)]
        if not prompt:
            return wishes, opinions
        is_pointing = not meaning.question or meaning.question.columns is None
        if len(opinions) == 1 and is_pointing and not state.shown:
            chosen = opinions[0].item
            if isinstance(chosen, Reference) and chosen.place is not None:
                options = prompt.options[chosen.place :][:1]
                state.latest = replace(meaning, question=None)
                return wishes + [Wish(options, Stance.WANTED)] * bool(options), []
        answers = []
        for wish in wishes:
            if wish.subjects == (Column(),) and prompt.columns:
                continue  # "I don't care" is about the question, not about an earlier limit
            if isinstance(amount := wish.subjects[0], Amount) and not amount.guess:
                spans = [own for own in prompt.options if isinstance(own, Span)]
                if spans and spans[0].is_one_sided:  # "20", to a question about the budget
                    wish = wish._replace(subjects=(Span(spans[0].column, high=amount.number),))
            is_answer = wish.column in prompt.columns
            is_firm = is_answer and wish.stance == Stance.LIKED and not state.has_fresh_offer
            is_firm &= all(map(self.reader.is_stated, wish.subjects))
            answers.append(wish._replace(stance=Stance.WANTED) if is_firm else wish)
        return answers, opinions

    def _apply_opinions(
        self, state: State, opinions: Sequence[Opinion]
    ) -> dict[int, tuple[int, int]]:
        referred = {}
        for target, stance, start, end in opinions:
            items = resolve(state, target)
            for item in items:
                state.note(item, stance)
                state.judged[item] = stance
                if state.stances[item] != Stance.REFUSED:
                    state.lessons[ITEM_PREFIX + self.catalog.ids[item]] = state.stances[item]
                if isinstance(target, Reference) and stance in (Stance.LIKED, Stance.ACCEPTED):
                    referred[item] = (start, end)
            if len(items) == 1:
                state.focus, state.anchors = items[0], (items[0],)
        return referred

    def _apply_wish(self, state: State, wish: Wish, *, is_alone: bool) -> None:
        limits = state.limits
        if wish.subjects == (Column(is_person=True),):
            people = self.reader.columns.of_kind(*PEOPLE)
            named = [own for own in limits.leanings + limits.firm if own.column in people]
            wish = wish._replace(subjects=named[-1].conditions[:1]) if named else wish
        elif isinstance(subject := wish.subjects[0], Column):
            state.asked += subject.names
            if not subject.names and limits.firm and (is_alone or len(limits.firm) == 1):
                limits.withdraw(limits.firm[-1].key)  # "never mind"
        refusals = {c for limit in limits.firm if not limit.is_wanted for c in limit.conditions}
        limits.apply(wish, state.anchors)
        refusals -= {c for limit in limits.firm if not limit.is_wanted for c in limit.conditions}
        if wish.stance != Stance.WANTED:  # one request does not undo a lasting dislike
            state.lessons |= dict.fromkeys(_value_keys(refusals))
        if wish.stance in TASTES and (wish.stance not in AGAINST or len(wish.subjects) == 1):
            values = [s for s in wish.subjects if isinstance(s, Value) and s.nodes]
            state.lessons |= dict.fromkeys(_value_keys(values), wish.stance)

    def _hear_assistant(self, state: State, message: Message) -> None:
        meaning, reasons, namesakes, state.prompt, lineup = self._own_turns.read(message)
        fresh = {item: reason for item, reason in reasons.items() if item not in state.stances}
        state.has_fresh_offer = bool(fresh)
        if fresh:
            state.lineup = lineup
            state.offered |= fresh
        if reasons:
            liked = [item for item, stance in state.judged.items() if stance == Stance.LIKED]
            state.focus, state.anchors = next(iter(reasons)), (*liked[-1:], *reasons)
        for item in (*reasons, *namesakes):
            state.note(item, Stance.OFFERED)
        if state.prompt and state.prompt.columns:
            state.asked += state.prompt.columns
            state.questions += 1
        state.said.append((message, meaning, {}))


def resolve(state: State, target: int | Reference) -> Sequence[int]:
    if not isinstance(target, Reference):
        return [target]
    if target.place is not None:
        return [item for item in state.lineup[target.place :][:1] if item is not None]
    if target.is_plural and (state.focus is None or state.focus in state.shown):
        return state.shown
    return [] if state.focus is None else [state.focus]


def _value_keys(conditions: Iterable[object]) -> list[str]:
    return [VALUE_PREFIX + c.name.casefold() for c in conditions if isinstance(c, Value)]
