"""Decides what the assistant does next, and has it worded."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from talkrec.assistant.answers import answer
from talkrec.assistant.asking import Choice, best_question
from talkrec.assistant.contexts import turns_of
from talkrec.assistant.picker import Pick, Picker, Recommendation, Situation
from talkrec.assistant.reasons import with_maker
from talkrec.assistant.state import State
from talkrec.assistant.wording import Text, Wording
from talkrec.data.catalog import ITEM_PREFIX
from talkrec.data.context import Context, Turns
from talkrec.data.conversation import ItemLabel
from talkrec.data.graph import Triple
from talkrec.models.base import Writer
from talkrec.text.templates import SLOT, has_slot_and_number
from talkrec.text.words import words_of
from talkrec.understanding.meaning import AGAINST, Act, Meaning, Stance
from talkrec.understanding.vocabulary import LANGUAGES

Move = Literal["offer", "question", "answer", "relax", "small_talk"]
Source = Literal["catalog", "model", "fallback"]

ITEMS_OFFERED = 3
CANDIDATES = 100
MAX_OPENING_QUESTIONS, MAX_QUESTIONS = 2, 4
MIN_CANDIDATES_TO_ASK = 8
MAX_TOPICS_CHECKED = 8
LEADS = (Stance.LIKED, Stance.ACCEPTED, Stance.SEEN, Stance.NAMED, Stance.ASKED)
SHOWN_STANCES = (Stance.LIKED, Stance.DISLIKED, Stance.SEEN, Stance.ACCEPTED)
PLACEHOLDER = re.compile(r"\[[A-Z_]+\]|<[a-z_/|]+>")


@dataclass(frozen=True)
class Understood:
    key: str
    """What `withdraw` takes."""
    kind: str
    """wanted, refused, preferred, liked, disliked, seen or accepted."""
    label: str


@dataclass(frozen=True)
class Candidate:
    reply: str
    score: float


@dataclass(frozen=True)
class Reply:
    text: str
    template: str
    """The text with `[ITEM]` in place of each title."""
    source: Source
    move: Move
    items: list[Recommendation]
    options: list[str]
    """Answers to its question that the user can give as they stand."""
    labels: tuple[ItemLabel, ...]
    facts: list[Triple] = field(default_factory=list)
    """Those that a model which replies from facts used."""
    candidates: list[Candidate] = field(default_factory=list)
    """Best first, from a model that ranks replies."""

    def __str__(self) -> str:
        return self.text


class Draft(NamedTuple):
    move: Move
    text: Text
    items: Sequence[Recommendation] = ()
    options: Sequence[str] = ()
    is_chatter: bool = False
    """It states no fact, so a model may put it in its own words."""


class Dialogue:
    def __init__(self, picker: Picker, language: str, *, asks: bool = True) -> None:
        self.picker, self.tracker, self.language = picker, picker.tracker, language
        self.graph, self.catalog = picker.graph, picker.catalog
        self._columns = self.tracker.reader.columns
        self._asks = asks

    def turns(self, state: State) -> Turns:
        """What the model is shown."""
        return turns_of(state, self.picker.model.graph)

    def reply(self, situations: Sequence[Situation]) -> list[Reply]:
        wordings = [self.wording(state) for state, _ in situations]
        drafts = [self._without_ranking(*own) for own in zip(situations, wordings, strict=True)]
        templates = self._templates(situations, drafts, wordings)
        ranked = [n for n, draft in enumerate(drafts) if not draft or SLOT in (templates[n] or "")]
        lists = self.picker.pick([situations[n] for n in ranked], CANDIDATES, ITEMS_OFFERED)
        picks = dict(zip(ranked, lists, strict=True))
        replies = []
        for n, (situation, wording) in enumerate(zip(situations, wordings, strict=True)):
            source: Source = "catalog"
            draft = None
            if (template := templates[n]) is not None:
                draft = self._filled(template, situation, picks.get(n, []), wording)
                source = "model" if draft else "fallback"
            draft = draft or drafts[n] or self._with_ranking(situation, picks[n], wording)
            text, template, labels = wording.rendered(draft.text)
            items, options = list(draft.items), list(draft.options)
            replies.append(Reply(text, template, source, draft.move, items, options, labels))
        return replies

    def understood(self, state: State) -> list[Understood]:
        wording, limits = self.wording(state), state.limits
        kinds = [(limit, "wanted" if limit.is_wanted else "refused") for limit in limits.firm]
        kinds += [(limit, "preferred") for limit in limits.leanings]
        return [Understood(limit.key, kind, wording.limit(limit)) for limit, kind in kinds] + [
            Understood(ITEM_PREFIX + self.catalog.ids[item], stance, self.catalog.titles[item])
            for item, stance in state.stances.items()
            if stance in SHOWN_STANCES
        ]

    def wording(self, state: State) -> Wording:
        """In the language that the user last wrote in, and drawn the same way for the same chat."""
        said = [message for message, _, _ in state.said if message.role == "user"]
        languages = (meaning.language for _, meaning, _ in reversed(state.said))
        language = next(filter(None, languages), self.language)
        seed = f"{len(said)} {said[-1].content[:200] if said else ''}"
        return Wording(self.catalog, self._columns, language, seed)

    def _without_ranking(self, situation: Situation, wording: Wording) -> Draft | None:
        state, said = situation.state, situation.state.latest
        if said.question and not (said.wishes or Act.REQUEST in said.acts):
            return Draft("answer", answer(self.picker, situation, said.question, wording))
        if Act.MEMORY in said.acts and not said.wishes:
            return Draft("small_talk", wording.say("memory"))
        wants_more = bool(said.wishes or said.acts & {Act.REQUEST, Act.OPEN, Act.RESET})
        if not wants_more and (talk := self._small_talk(state, wording)):
            chosen = _accepted(state)
            is_chatter = chosen is None or self.catalog.available[chosen]
            return Draft("small_talk", talk, is_chatter=is_chatter)
        if self.tracker.allowed(state).any():
            return None
        return self._nothing_fits(state, wording)

    def _nothing_fits(self, state: State, wording: Wording) -> Draft:
        obstacle, space = self.tracker.obstacle(state), wording.plain("space")
        if obstacle is None:
            return Draft("relax", wording.say("exhausted"))
        text = _lacking_columns(state.latest, wording)
        passing = self.tracker.sieve.passing(state.limits.firm)
        open_to = [i for i in state.shown if state.stances[i] not in (*AGAINST, Stance.SEEN)]
        if state.has_changed and (fitting := [item for item in open_to if passing[item]]):
            text += [*wording.say("still_fits", item=wording.title(fitting[0])), space]
        text += wording.say(
            "relax" if obstacle[1] else "relax_several",
            limits=wording.limits(state.limits.firm),
            limit=wording.limit(obstacle[0]),
            count=f"{obstacle[1]:,}",
        )
        return Draft(
            "relax", [*text, space, *wording.say("relax_ending")], (), [wording.plain("yes")]
        )

    def _small_talk(self, state: State, wording: Wording) -> Text | None:
        said = state.latest
        if (chosen := _accepted(state)) is not None:
            name = "accepted" if self.catalog.available[chosen] else "not_in_stock"
            return wording.say(name, item=wording.title(chosen))
        if Act.GOODBYE in said.acts:
            return wording.say("goodbye")
        has_text = (
            bool(state.said) and state.said[-1][0].role == "user" and state.said[-1][0].content
        )
        if state.judged or state.has_changed or said.unknown_columns or not has_text:
            return None
        if state.answered and state.answered.offers_to_relax and Act.NO in said.acts:
            return wording.say("kept")
        if Act.THANKS in said.acts:
            return wording.say("thanks")
        if self._has_topic(said) or (Act.GREETING in said.acts and not state.shown):
            return None
        if Act.GREETING in said.acts:
            opening = "greeting"
        elif Act.QUERY in said.acts:
            opening = "off_topic"
        elif said.topics:
            opening = "not_found"
        elif not state.shown or (state.answered and state.answered.columns):
            return None  # no preference was given, so go on
        else:
            opening = "go_on"
        return [*wording.say(opening), wording.plain("space"), *wording.say("invite")]

    def _with_ranking(self, situation: Situation, picks: list[Pick], wording: Wording) -> Draft:
        state, said = situation.state, situation.state.latest
        space = wording.plain("space")
        text: Text = []
        if Act.GREETING in said.acts:
            text += [*wording.say("welcome_back" if state.remembered else "greeting"), space]
        if said.question:
            text += [*answer(self.picker, situation, said.question, wording), "\n"]
        text += _lacking_columns(said, wording)
        was_rejected = not AGAINST.isdisjoint(state.judged.get(item) for item in state.shown)
        has_wish = any(limit.is_wanted for limit in state.limits.firm + state.limits.leanings)
        has_many = len(picks) == CANDIDATES
        lacks_lead = (has_many or not has_wish) and not self._has_lead(state)
        is_vague = lacks_lead and not has_wish and state.questions < MAX_OPENING_QUESTIONS
        is_broad = lacks_lead and has_many
        choice = self._question(state, picks) if is_vague or is_broad or was_rejected else None
        asking, options = self._asking(choice, wording) if choice else ([], [])
        if choice and is_vague and not was_rejected:
            opening = text or [*wording.say("ask_opening"), space]
            return Draft("question", opening + asking, options=options)
        items = self.picker.explain(situation, picks[:ITEMS_OFFERED], wording.language)
        text += self._introduction(state, len(items), was_rejected, wording)
        for number, (pick, item) in enumerate(zip(picks, items, strict=False), start=1):
            title = wording.title(pick.item)
            reason = item.reason
            if len(item.path) == 1:
                reason = with_maker(self.graph, reason, pick.item, wording.language)
            text += ["\n", *wording.say("line", number=str(number), title=title, reason=reason)]
        return Draft("offer", text + ["\n", *asking] * bool(choice), items, options)

    def _introduction(self, state: State, count: int, was_rejected: bool, wording: Wording) -> Text:
        liked = [item for item, stance in state.judged.items() if stance == Stance.LIKED]
        if state.limits.firm and (state.latest.wishes or state.has_changed):
            limits = wording.limits(state.limits.firm)
            return wording.say("offer_limited", limits=limits)
        if liked:
            # In plain text, so that only what is offered counts as named by this turn.
            return wording.say("offer_like", item=self.catalog.titles[liked[-1]])
        return wording.say(
            "offer_one" if count == 1 else "offer_again" if was_rejected else "offer"
        )

    def _question(self, state: State, picks: Sequence[Pick]) -> Choice | None:
        if not self._asks or state.is_open or state.questions >= MAX_QUESTIONS:
            return None
        if len(picks) < MIN_CANDIDATES_TO_ASK:
            return None
        wanted = [own.column for own in state.limits.firm + state.limits.leanings if own.is_wanted]
        items = [pick.item for pick in picks]
        return best_question(self.graph, self._columns, items, {*state.asked, *wanted})

    def _asking(self, choice: Choice, wording: Wording) -> tuple[Text, list[str]]:
        kind = self._columns.kinds.get(choice.column)
        column = wording.plain(kind) if kind in ("year", "price") else wording.column(choice.column)
        options = [wording.condition(own, with_column=False) for own in choice.options]
        return wording.say("ask", column=column, options=wording.listed(options, "or")), options

    def _has_lead(self, state: State) -> bool:
        """Whether the model has an item or a subject to go by, beyond the limits."""
        if state.items_with(*LEADS) or state.liked_before:
            return True
        own = [said for message, said, _ in state.said[state.start :] if message.role == "user"]
        return any(
            (m.mentions and not (m.wishes or m.opinions)) or self._has_topic(m) for m in own[-3:]
        )

    def _has_topic(self, said: Meaning) -> bool:
        """Whether it asks for something by words that the catalogue's texts have."""
        if Act.REQUEST not in said.acts and said.acts & {Act.CHATTER, Act.GREETING}:
            return False
        has_word = self.tracker.sieve.has_word
        return any(len(w) > 1 and has_word(w) for w in said.topics[:MAX_TOPICS_CHECKED])

    def _templates(
        self,
        situations: Sequence[Situation],
        drafts: Sequence[Draft | None],
        wordings: Sequence[Wording],
    ) -> list[str | None]:
        """The one place where a model that writes replies takes over. Facts are never its own."""
        model = self.picker.model
        if not (isinstance(model, Writer) and "reply" in model.tasks):
            return [None] * len(situations)
        offers: dict[int, Context] = {}
        others: dict[int, Context] = {}
        for n, ((state, context), draft) in enumerate(zip(situations, drafts, strict=True)):
            said = state.latest
            needs_facts = said.question or said.unknown_columns or said.extreme
            is_free = draft.is_chatter if draft else not needs_facts
            is_foreign = self.language in LANGUAGES and wordings[n].language != self.language
            if is_free and not is_foreign:
                is_request = said.wishes or said.acts & {Act.REQUEST, Act.OPEN}
                (offers if is_request and not draft else others)[n] = context
        templates: dict[int, str] = {}
        for write, own in ((model.write_offers, offers), (model.write, others)):
            templates.update(zip(own, write(list(own.values())) if own else (), strict=True))
        return list(map(templates.get, range(len(situations))))

    def _filled(
        self, template: str, situation: Situation, picks: Sequence[Pick], wording: Wording
    ) -> Draft | None:
        """None if the template is empty or broken, or has more slots than there are items."""
        first, *rest = template.strip().split(SLOT)
        is_broken = PLACEHOLDER.search(" ".join([first, *rest])) or not (rest or words_of(first))
        if is_broken or len(rest) > len(picks) or self._may_mislead(template, picks[: len(rest)]):
            return None
        text: Text = [first]
        for pick, piece in zip(picks, rest, strict=False):
            text += [*wording.say("title", title=[pick.item]), piece]
        items = self.picker.explain(situation, picks[: len(rest)], wording.language)
        return Draft("offer" if items else "small_talk", text, items)

    def _may_mislead(self, template: str, picks: Sequence[Pick]) -> bool:
        """By a title that no limit was applied to, or a number or value that its items lack."""
        named = {mention.node for mention in self.tracker.linker.link(template.replace(SLOT, "|"))}
        if has_slot_and_number(template) or any(node < len(self.catalog) for node in named):
            return True
        true_of_some = {node for pick in picks for node in self.graph.edges_at(pick.item)[0]}
        return bool(picks) and not named <= true_of_some


def _accepted(state: State) -> int | None:
    chosen = [item for item, stance in state.judged.items() if stance == Stance.ACCEPTED]
    return chosen[-1] if chosen else None


def _lacking_columns(said: Meaning, wording: Wording) -> Text:
    names = map(wording.column, dict.fromkeys(said.unknown_columns))
    return [wording.plain("no_column", column=name) + wording.plain("space") for name in names]
