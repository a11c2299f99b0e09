"""Reads one message: what it likes, dislikes, limits and asks."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from talkrec.data.catalog import without_brackets
from talkrec.data.context import Mention
from talkrec.data.conversation import ItemLabel, Message
from talkrec.text.linker import Linker
from talkrec.text.words import UNSPACED_RUN
from talkrec.understanding.asides import Surroundings, is_anothers_taste, is_request
from talkrec.understanding.clauses import (
    LIMITING,
    NAMES,
    PRONOUNS,
    TARGETS,
    Clause,
    clauses_of,
    mark_topics,
)
from talkrec.understanding.columns import MAKERS, PEOPLE
from talkrec.understanding.groups import Group
from talkrec.understanding.meaning import (
    AGAINST,
    Act,
    Column,
    Meaning,
    Opinion,
    Reference,
    Stance,
    Subject,
    Value,
    Wish,
)
from talkrec.understanding.questions import item_of, question_in
from talkrec.understanding.ranges import RangeReader
from talkrec.understanding.remarks import groups_and_remarks
from talkrec.understanding.stances import stance_of
from talkrec.understanding.tagger import Tagger
from talkrec.understanding.tokens import Tag, Token
from talkrec.understanding.values import Cover
from talkrec.understanding.wishes import column_wishes, reconciled, role_refusals, wishes_of

MESSAGES_KEPT = 4000
ACTS = {
    Tag.GREETING: Act.GREETING,
    Tag.THANKS: Act.THANKS,
    Tag.GOODBYE: Act.GOODBYE,
    Tag.YES: Act.YES,
    Tag.NO: Act.NO,
    Tag.OPEN: Act.OPEN,
    Tag.RESET: Act.RESET,
    Tag.WHAT: Act.QUERY,
    Tag.WHY: Act.QUERY,
    Tag.EXTREME: Act.REQUEST,
    Tag.MORE: Act.REQUEST,
    Tag.SIMILAR: Act.REQUEST,
}
OF_ITEMS = {
    None: Stance.NAMED,
    Stance.WANTED: Stance.ASKED,
    Stance.ALLOWED: Stance.NAMED,
    Stance.DROPPED: Stance.REFUSED,
}
OTHERS = {
    **dict.fromkeys(("someone", "somebody", "anyone", "anybody"), PEOPLE),
    **dict.fromkeys(("somewhere", "anywhere", "where"), ("country",)),
}
PLAIN_NO = {Tag.NOT, Tag.REMOVE, Tag.FINE, Tag.YES, Tag.FILLER}
FULL_NAME = re.compile(r" ([A-Z][a-z]+(?: [A-Z][a-z]+){1,2})\b(?!')")


class MessageReader:
    def __init__(self, linker: Linker) -> None:
        self.linker, self.graph = linker, linker.graph
        self.tagger = Tagger(linker.graph, linker.lexicon)
        self.columns = self.tagger.columns
        self._ranges = RangeReader(self.columns)
        # Every turn reads the whole conversation again.
        self.read = lru_cache(MESSAGES_KEPT)(self._read)

    def value_named(self, name: str) -> Value:
        """The value that a name covers or, failing that, the word in the items' descriptions."""
        entities = [m for m in self.linker.link(name) if m.node >= self.graph.num_items]
        values = [t for t in self.tagger.tokens(name, entities) if t.tag == Tag.VALUE]
        is_whole = values and values[0].end - values[0].start >= len(without_brackets(name)) - 1
        return values[0].meaning.values[0] if is_whole else Value(name)

    def is_stated(self, subject: Subject) -> bool:
        return not isinstance(subject, Value) or self.tagger.values.is_stated(subject)

    def clauses(self, text: str, mentions: Sequence[Mention]) -> Iterator[Clause]:
        for clause in clauses_of(self.tagger.tokens(text, mentions)):
            clause.tokens = self._ranges.join(clause.tokens)
            self._mark_unknown_makers(clause, text)
            mark_topics(clause)
            yield clause

    def _read(self, message: Message) -> Meaning:
        meaning = Meaning(self.linker.link(message.content, message.labels))
        clauses = list(self.clauses(message.content, meaning.mentions))
        meaning.language = _language_of(clauses)
        statements = self._without_questions(clauses, meaning)
        groups, remarks = groups_and_remarks(statements)
        _settle_conditions(groups, statements)
        self._settle_others(groups, statements)
        for clause in statements:
            _add_clause(clause, meaning)
        self._add_groups(groups, statements, meaning)
        _firm_up_likes(statements, meaning)
        for clause, stance in remarks:
            _add_remark(clause, stance, meaning, is_alone=not groups)
        meaning.wishes = list(map(self._eased, meaning.wishes))
        meaning.opinions += _given_opinions(message.labels or ())
        return meaning

    def _eased(self, wish: Wish) -> Wish:
        is_patchy = not any(map(self.is_stated, wish.subjects))
        return (
            wish._replace(stance=Stance.LIKED)
            if is_patchy and wish.stance == Stance.WANTED
            else wish
        )

    def _mark_unknown_makers(self, clause: Clause, text: str) -> None:
        """ "By Jane Doe" is a limit even if the catalogue has nothing by her."""
        makers = tuple(self.columns.of_kind(*MAKERS))
        for place, token in enumerate(clause.tokens):
            if token.tag == Tag.BY and makers and (name := FULL_NAME.match(text, token.end)):
                own = [t for t in clause.tokens[place + 1 :] if t.start < name.end()]
                if own and all(t.tag in (Tag.WORD, Tag.SMALL_WORD) for t in own):
                    for word in own[1:]:
                        word.tag = Tag.SMALL_WORD
                    own[0].tag, own[0].meaning = Tag.VALUE, Cover((Value(name[1], makers),))

    def _without_questions(self, clauses: list[Clause], meaning: Meaning) -> list[Clause]:
        statements = []
        item: int | Reference = Reference()
        for clause in clauses:
            if Tag.MEMORY in clause.tags and not clause.tags & TARGETS:
                meaning.acts.add(Act.MEMORY)
            elif question := question_in(clause, item, is_all=len(clauses) == 1):
                meaning.question = question
                meaning.misleading += _spans(clause.having(Tag.VALUE))
                meaning.opinions.append(Opinion(question.item, Stance.ASKED))
            else:
                statements.append(clause)
            if names := clause.having(*NAMES):
                item = item_of(names[-1])
        return statements

    def _settle_others(self, groups: list[Group], clauses: list[Clause]) -> None:
        """ "Somebody else" and "anywhere else" refuse the person or place just named in passing."""
        for clause in clauses:
            for word, following in pairwise(clause.tokens):
                if following.text == "else" and word.text in OTHERS:
                    columns = self.columns.of_kind(*OTHERS[word.text])
                    earlier = [g for g in groups if g.targets[-1].end < clause.tokens[0].start]
                    for group in earlier[-2:]:
                        first = group.targets[0]
                        if (
                            not group.stance
                            and first.tag == Tag.VALUE
                            and first.meaning.values[0].column in columns
                        ):
                            group.stance = Stance.REFUSED

    def _add_groups(self, groups: list[Group], clauses: list[Clause], meaning: Meaning) -> None:
        surroundings = Surroundings(clauses, self.graph)
        wishes: list[Wish] = []
        for group in groups:
            if group.is_of_items:
                meaning.opinions += _opinions_of(group)
                continue
            stance = surroundings.stance_to(group)
            if stance in AGAINST or stance == Stance.DROPPED or Tag.TOLERATE in group.cues:
                meaning.misleading += _spans(group.targets)
            if stance not in (Stance.NAMED, Stance.SEEN):
                wishes += wishes_of(group, stance, self.columns)
        meaning.wishes += [*reconciled(wishes), *role_refusals(clauses)]


def _add_clause(clause: Clause, meaning: Meaning) -> None:
    """What a clause says whatever its neighbours do."""
    meaning.acts.update(ACTS[tag] for tag in clause.tags & ACTS.keys())
    if [token.text for token in clause.tokens] == ["whatever"]:
        meaning.acts.add(Act.OPEN)
    if is_request(clause):
        meaning.acts.add(Act.REQUEST)
    if clause.tags & {Tag.SUBJECT, Tag.OWN, Tag.WHAT, Tag.WHY, Tag.BE}:
        meaning.acts.add(Act.CHATTER)
    # "I loved X" is no request for love stories.
    meaning.misleading += _spans(clause.having(Tag.LIKE, Tag.DISLIKE, Tag.SCORN, Tag.UNKNOWN_RANGE))
    meaning.unknown_columns += [token.meaning for token in clause.having(Tag.UNKNOWN_RANGE)]
    meaning.topics += [token.text for token in clause.having(Tag.WORD)]
    meaning.wishes += column_wishes(clause, stance_of(clause.tokens))
    meaning.extreme = next((own.meaning for own in clause.having(Tag.EXTREME)), meaning.extreme)
    meaning.is_of_another |= is_anothers_taste(clause)


def _spans(tokens: Sequence[Token]) -> list[tuple[int, int]]:
    return [(token.start, token.end) for token in tokens]


def _language_of(clauses: list[Clause]) -> str | None:
    """Titles and values are in the catalogue's language, so they tell nothing of the user's."""
    texts = (t.text for c in clauses for t in c.tokens if t.tag not in (Tag.ITEM, Tag.VALUE))
    words = [word for text in texts for word in text.split()]
    if any(UNSPACED_RUN.search(word) for word in words):
        return "zh"
    return "en" if sum(word[0].isalpha() for word in words) > 1 else None


def _firm_up_likes(clauses: list[Clause], meaning: Meaning) -> None:
    """ "I love westerns, got any?" asks for westerns, unless something else is asked for."""
    tags = {tag for clause in clauses for tag in clause.tags}
    values = [wish for wish in meaning.wishes if isinstance(wish.subjects[0], Value)]
    is_free = Tag.OPEN in tags or any(t.text == "whatever" for c in clauses for t in c.tokens)
    refuses = any(wish.stance == Stance.REFUSED for wish in values)
    asks = (
        Act.REQUEST in meaning.acts or refuses or bool(tags & {Tag.ONLY, Tag.RANGE})
    ) and not is_free
    if asks and Tag.ITEM not in tags and all(wish.stance != Stance.WANTED for wish in values):
        likes = [wish for wish in values if wish.stance == Stance.LIKED]
        if len({wish.column for wish in likes}) == len(likes):
            meaning.wishes += [wish._replace(stance=Stance.WANTED) for wish in likes]


def _settle_conditions(groups: list[Group], clauses: list[Clause]) -> None:
    """ "If it's not X" and "unless X" want X where the rest of the sentence refuses."""
    negated = {c.sentence for c in clauses if c.tags & {Tag.NOT, Tag.REFUSE, Tag.DROP, Tag.NO}}
    for group in groups:
        if Tag.UNLESS in group.cues:
            refuses = group.clause.sentence in negated
            is_unless = any(token.text in ("unless", "除非") for token in group.lead)
            group.stance = Stance.WANTED if refuses or is_unless else Stance.REFUSED


def _opinions_of(group: Group) -> Iterator[Opinion]:
    stance = OF_ITEMS.get(group.stance, group.stance or Stance.NAMED)
    for target in group.targets:
        is_chosen = target.tag != Tag.ITEM and group.stance == Stance.WANTED
        if Tag.SEEN in group.cues and Tag.NOT not in group.cues:
            yield Opinion(item_of(target), Stance.SEEN)
        yield Opinion(
            item_of(target), Stance.ACCEPTED if is_chosen else stance, target.start, target.end
        )


def _add_remark(clause: Clause, stance: Stance, meaning: Meaning, *, is_alone: bool) -> None:
    """A stance without a target is about what was last offered, or last limited."""
    tags = clause.tags
    if tags & {Tag.COLUMN, Tag.NO, Tag.OPEN, *LIMITING} or stance in (Stance.WANTED, Stance.NAMED):
        return
    is_of_person = any(token.text in ("him", "her", "他", "她") for token in clause.tokens)
    if is_of_person and stance in (*AGAINST, Stance.DROPPED):
        meaning.wishes.insert(0, Wish((Column(is_person=True),), stance))
    elif (
        is_alone and stance in AGAINST and tags <= PLAIN_NO and not clause.tokens[0].text.isascii()
    ):
        meaning.acts.add(Act.NO)  # 不用了, 不行
    elif stance == Stance.DROPPED or Tag.REMOVE in tags:
        is_of_items = Tag.THEM in tags and Tag.EVERY not in tags
        if not is_of_items and not tags & {Tag.WORD, Tag.ANY, Tag.WHAT}:
            meaning.wishes.insert(0, Wish((Column(),), Stance.DROPPED))
    elif stance == Stance.ALLOWED:
        meaning.acts.add(Act.YES if Tag.FINE in tags else Act.OPEN)
    elif tags & PRONOUNS or is_alone or stance in (Stance.SEEN, Stance.ACCEPTED):
        is_plural = bool(tags & {Tag.THEM, Tag.EVERY}) or (stance in AGAINST and Tag.IT not in tags)
        reference = Reference(None, is_plural)
        if Tag.SEEN in tags and Tag.NOT not in tags:
            meaning.opinions.append(Opinion(reference, Stance.SEEN))
        meaning.opinions.append(
            Opinion(reference, stance, clause.tokens[0].start, clause.tokens[-1].end)
        )


def _given_opinions(labels: Sequence[ItemLabel]) -> Iterator[Opinion]:
    """A message's own `liked` and `seen` labels come last, so that they overrule its words."""
    for item, start, end, liked, seen in labels:
        if seen:
            yield Opinion(item, Stance.SEEN)
        if liked is not None:
            yield Opinion(item, Stance.LIKED if liked else Stance.DISLIKED, start, end)
        elif start == end:
            yield Opinion(item, Stance.NAMED)
