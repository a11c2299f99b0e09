"""Turns groups of values and numbers, with their stances, into wishes."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from talkrec.understanding.clauses import LIMITING, PRONOUNS, Clause
from talkrec.understanding.columns import MAKERS, PEOPLE, Columns
from talkrec.understanding.groups import Group
from talkrec.understanding.meaning import (
    AGAINST,
    Amount,
    Column,
    Relative,
    Span,
    Stance,
    Subject,
    Value,
    Wish,
)
from talkrec.understanding.tokens import Tag, Token

EVERYWHERE = ("wherever", "anywhere")
FLIPPED = {
    Stance.WANTED: Stance.REFUSED,
    Stance.REFUSED: Stance.WANTED,
    Stance.DISLIKED: Stance.WANTED,
}


class Part(NamedTuple):
    subject: Subject
    stance: Stance
    link: set[Tag]
    """The words between it and the part before."""
    is_partial: bool = False


def wishes_of(group: Group, stance: Stance, columns: Columns) -> Iterator[Wish]:
    runs: list[list[Part]] = []
    parts = list(_parts(group, stance, columns))
    has_or = any(Tag.OR in part.link for part in parts)
    for part in parts:
        if runs and _belongs_with(runs[-1][-1], part, has_or):
            runs[-1].append(part)
        else:
            runs.append([part])
    cues = group.cues
    opening = group.lead[0].tag if group.lead else None
    adds = Tag.INSTEAD not in cues and bool(
        opening == Tag.AND or Tag.ALSO in cues or any(t.text == "something" for t in group.lead)
    )
    for number, run in enumerate(runs):
        is_partial = all(own.is_partial for own in run)
        is_of_maker = columns.kinds.get(run[0].subject.column) == "maker"  # as in "Orchard Toys"
        yield Wish(
            tuple(part.subject for part in run),
            run[0].stance,
            widens=(opening == Tag.OR and len(parts) == 1)
            or number > 0
            or (adds and Tag.ALSO in cues),
            narrows=number > 0 or adds,
            is_tight=number > 0 and not run[0].link and _is_spaced(run[0].subject),
            is_indifferent=Tag.FINE not in cues
            or columns.is_warning([run[0].subject.column])
            or Tag.ALSO in cues
            or Tag.INSTEAD in cues,
            is_guess=_is_in_passing(group) or (is_partial and is_of_maker),
            is_partial=is_partial,
            goes_on=(opening == Tag.OR or Tag.LIKEWISE in cues) and group.stance is None,
            is_correction=Tag.INSTEAD in group.clause.tags,
            is_removal=Tag.REMOVE in cues or any(t.text == "forget" for t in group.lead),
        )


def reconciled(wishes: Sequence[Wish]) -> Iterator[Wish]:
    """Within one message, wishes on a column add up, and a guess or a part gives way."""
    wanted = [wish for wish in wishes if wish.stance in (Stance.WANTED, Stance.ALLOWED)]
    outright = {wish.column for wish in wanted if not (wish.is_guess or wish.is_partial)} - {""}
    limited: set[str] = set()
    for wish in sorted(wishes, key=lambda own: own.is_guess or own.is_partial):
        is_weak = (wish.is_guess or wish.is_partial) and wish.stance not in AGAINST
        if is_weak and wish.column in outright:
            continue
        if wish.is_partial and wish.column in limited:
            wish = wish._replace(is_guess=True)
        adds = wish.column in limited and not wish.is_correction and not wish.narrows
        yield wish._replace(narrows=True, widens=True) if adds else wish
        if wish.stance in (Stance.WANTED, Stance.ALLOWED):
            limited.add(wish.column)


def role_refusals(clauses: Sequence[Clause]) -> Iterator[Wish]:
    """ "Eastwood acting, but not directing"."""
    person: Value | None = None
    for clause in clauses:
        if values := clause.having(Tag.VALUE):
            person = values[-1].meaning.values[0]
        elif person and len(person.relations) > 1 and clause.tags & {Tag.NOT, Tag.MORE}:
            named = [name for own in clause.having(Tag.COLUMN) for name in own.meaning.columns]
            if roles := tuple(name for name in person.relations if name in named):
                yield Wish((person._replace(relations=roles),), Stance.REFUSED)


def column_wishes(clause: Clause, stance: Stance | None) -> Iterator[Wish]:
    """Wishes about a column as a whole: "any author", "price is no object", "same director"."""
    ends_open = any(own.text == "be anything" for own in clause.tokens)
    is_open = bool(ends_open or clause.tags & {Tag.OPEN, Tag.REMOVE}) or stance == Stance.DROPPED
    for place, token in enumerate(clause.tokens):
        if token.tag != Tag.COLUMN or not (names := token.meaning.columns):
            continue
        before = {own.tag for own in clause.tokens[max(place - 1, 0) : place]}
        is_by_them = Tag.MORE in clause.tags and any(
            own.text in ("he", "she") for own in clause.tokens
        )
        if Tag.SAME in before or (is_by_them and Tag.NOT not in clause.tags):
            yield Wish(
                (Relative(names[0], 0),), Stance.REFUSED if stance in AGAINST else Stance.WANTED
            )
        elif Tag.MORE in before and stance == Stance.ALLOWED:
            yield Wish((Column(names),), Stance.DROPPED)  # "other authors are fine"
        elif Tag.MORE in before and clause.tokens[place - 1].text != "more":
            yield Wish((Relative(names[0], 0),), Stance.REFUSED)
        elif any(_column_of(own) in names for own in clause.having(*LIMITING)):
            continue
        elif (
            token.text in EVERYWHERE
            or before & {Tag.ANY, Tag.EVERY}
            or (is_open and not clause.is_question)
            or (
                not clause.tags & {*LIMITING, *PRONOUNS, Tag.WORD}
                and (Tag.NOT in before or (stance == Stance.ALLOWED and Tag.EVERY in clause.tags))
            )
        ):
            yield Wish((Column(names),), Stance.DROPPED)


def _is_in_passing(group: Group) -> bool:
    """The clause tells a story, or tells what somebody else wants."""
    first = group.clause.tokens[0]
    if Tag.ALSO in group.cues or (group.targets[0].tag == Tag.RANGE and first.tag == Tag.WORD):
        return False
    if group.stance is None:
        return first.tag in (Tag.SUBJECT, Tag.OWN, Tag.WORD) and len(group.clause.tokens) > 2
    return group.stance == Stance.WANTED and (first.tag == Tag.OWN or Tag.HABIT in group.cues)


def _column_of(token: Token) -> str:
    return str((token.meaning.values if token.tag == Tag.VALUE else token.meaning)[0].column)


def _parts(group: Group, stance: Stance, columns: Columns) -> Iterator[Part]:
    for target, link in zip(group.targets, group.links, strict=True):
        if target.tag == Tag.VALUE:
            own = FLIPPED.get(stance, Stance.DROPPED) if target.meaning.is_flipped else stance
            for value in target.meaning.values:
                if (
                    own == Stance.WANTED
                    and not group.stance
                    and columns.is_warning(value.relations)
                ):
                    own = Stance.REFUSED
                if own not in AGAINST:
                    value = _in_role(value, target, group.clause, columns)
                if value.relations or own in AGAINST:
                    yield Part(
                        value,
                        own,
                        link,
                        not target.meaning.is_whole
                        and columns.kinds.get(value.column) not in PEOPLE,
                    )
                link = set()
        else:
            for subject in target.meaning:
                yield Part(*_as_wanted(subject, stance, target.tag == Tag.DEGREE, columns), link)


def _as_wanted(
    subject: Subject, stance: Stance, is_vague: bool, columns: Columns
) -> tuple[Subject, Stance]:
    """ "Nothing over 300 pages" wants 300 or fewer, so that an unknown length does not pass."""
    if stance == Stance.DROPPED:
        return subject, stance
    span = subject.guess if isinstance(subject, Amount) else subject
    if stance in AGAINST and isinstance(span, Relative):
        subject = span._replace(direction=-span.direction)
    elif stance in AGAINST and isinstance(span, Span):
        if not span.is_one_sided:
            return span, Stance.REFUSED
        # A negation beside "20 dollars tops" is about something else.
        is_budget = columns.kinds.get(span.column) == "price" and math.isinf(span.low)
        if span.is_strict or is_vague or not is_budget or stance == Stance.DISLIKED:
            turned = span.opposite()
            subject = subject._replace(guess=turned) if isinstance(subject, Amount) else turned
    # "Cheap" and "long" have no sharp edge, so they order the items and exclude none.
    if stance == Stance.ALLOWED and isinstance(span, Span) and not span.is_one_sided:
        return span, stance
    is_taste = stance == Stance.LIKED and subject.column == "year"
    return subject, Stance.LIKED if is_vague or is_taste else Stance.WANTED


def _in_role(value: Value, target: Token, clause: Clause, columns: Columns) -> Value:
    """Tells "directed by Clint Eastwood" from "with Clint Eastwood"."""
    if len(value.relations) < 2 or target not in clause.tokens:
        return value
    place = clause.tokens.index(target)
    before = clause.tokens[max(place - 3, 0) : place][::-1]
    for token in [*before, *clause.tokens[place + 1 : place + 3]]:
        named: Sequence[str] = ()
        if token.tag == Tag.COLUMN:
            named = token.meaning.columns
        elif token in before[:1] and token.text == "with":
            named = columns.of_kind("star")
        elif token.tag == Tag.BY and not any(own.tag == Tag.COLUMN for own in before):
            named = columns.of_kind(*MAKERS)
        if relations := tuple(name for name in value.relations if name in named):
            return value._replace(relations=relations)
    return value


def _is_spaced(subject: Subject) -> bool:
    """Chinese lists values with nothing between them, where English would mean one phrase."""
    return isinstance(subject, Value) and subject.name.isascii()


def _belongs_with(last: Part, part: Part, has_or: bool) -> bool:
    """Wanted values join as choices. Refused ones join only as one phrase: "no Korean horror"."""
    if last.stance != part.stance:
        return False
    ours, theirs = last.subject, part.subject
    if not isinstance(ours, Value | Span | Amount) or not isinstance(theirs, Value | Span | Amount):
        return False
    if part.stance in AGAINST:
        if not isinstance(ours, Value) or not isinstance(theirs, Value) or part.link or has_or:
            return False
        is_phrase = _is_spaced(theirs) or ours.column != theirs.column
        return is_phrase and bool(ours.relations and theirs.relations) and ours != theirs
    is_same = ours.column == theirs.column
    if Tag.OR in part.link:
        return is_same or (isinstance(ours, Value) and isinstance(theirs, Value))
    is_list = bool(part.link & {Tag.COMMA, Tag.AND}) and is_same
    return is_list and (has_or or part.stance != Stance.WANTED or isinstance(ours, Span))
