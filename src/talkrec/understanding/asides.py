"""Tells a value that is asked for from one that only describes: "Alien is a horror film"."""

from collections import defaultdict
from collections.abc import Sequence

from talkrec.data.graph import Graph
from talkrec.understanding.clauses import PRONOUNS, Clause
from talkrec.understanding.groups import Group
from talkrec.understanding.meaning import Amount, Span, Stance
from talkrec.understanding.tokens import Tag, Token

MODALS = {"can", "could", "should", "which", "any"}
OTHERS = {"he", "she", "hes", "shes", "he s", "she s", "they", "他", "她"}
HAVING = {"has", "had", "have", "stars", "comes", "really", "also"}
ASKING = {Tag.INSTEAD, Tag.PUT, Tag.ANY}
MAX_FRAGMENT = 6
ITEMS_CHECKED = 5


def is_request(clause: Clause) -> bool:
    asks = any(token.text not in ("please", "pls", "plz") for token in clause.having(Tag.WANT))
    is_comment = bool(clause.tags & {Tag.THANKS, Tag.ACCEPT, Tag.PRAISE, Tag.NOT})
    is_open = any(token.text in ("something", "anything") for token in clause.tokens)
    return (asks and not is_comment) or is_open


def is_anothers_taste(clause: Clause) -> bool:
    """ "My husband loves it", but not "my favourite is"."""
    first, *rest = clause.tokens
    is_kin = first.tag == Tag.OWN or first.text == "我"
    is_kin &= bool(rest) and rest[0].tag in (Tag.WORD, Tag.SMALL_WORD, Tag.ASIDE)
    return (is_kin or first.text in OTHERS) and bool(
        clause.tags & {Tag.LIKE, Tag.DISLIKE, Tag.SEEN}
    )


class Surroundings:
    def __init__(self, clauses: Sequence[Clause], graph: Graph) -> None:
        self._graph = graph
        self._items: dict[int, list[Token]] = defaultdict(list)
        for clause in clauses:
            self._items[clause.sentence] += clause.having(Tag.ITEM)
        self._reviews = {
            c.sentence for c in clauses if c.tags & PRONOUNS and c.tags & {Tag.PAST, Tag.SEEN}
        } - {clause.sentence for clause in clauses if is_request(clause)}
        opens = (
            t.start
            for c in clauses
            for t in c.tokens
            if (t.tag == Tag.OPEN or t.text in ("whatever", "anyway")) and Tag.COLUMN not in c.tags
        )
        self._last_open = max(opens, default=-1)

    def stance_to(self, group: Group) -> Stance:
        """NAMED where the group's values are no wish."""
        cues, is_beside_item = group.cues, bool(self._items[group.clause.sentence])
        match group.stance:
            case None:
                return self._unmarked(group)
            case Stance.SEEN if Tag.EVERY in cues:
                return Stance.REFUSED
            case Stance.ACCEPTED:
                return Stance.NAMED if is_beside_item else Stance.WANTED
            case Stance.LIKED if is_beside_item or Tag.PAST in cues:
                return Stance.NAMED
            case Stance.REFUSED if is_beside_item and cues & {Tag.BE, Tag.PAST}:
                is_denial = not cues & {Tag.WANT, Tag.REFUSE, Tag.TOO}  # "X is not a comedy"
                return Stance.NAMED if is_denial else Stance.REFUSED
        return group.stance

    def _unmarked(self, group: Group) -> Stance:
        clause, first, end = group.clause, group.targets[0], group.targets[-1].end
        is_bound = first.tag == Tag.RANGE and all(map(_is_bound, first.meaning))
        if items := self._items[clause.sentence]:
            is_apart = Tag.ITEM not in clause.tags and not clause.tags & {
                *PRONOUNS,
                Tag.BE,
                Tag.PAST,
            }
            could_ask = is_apart or Tag.SIMILAR in clause.tags
            is_wish = is_bound or (could_ask and not self._describes(first, items))
            return Stance.WANTED if is_wish else Stance.NAMED
        is_story = len(clause.tokens) > MAX_FRAGMENT or bool(clause.tags & {Tag.SUBJECT, Tag.OWN})
        has_direction = is_bound and all(getattr(s, "has_direction", True) for s in first.meaning)
        if Tag.PAST in group.cues or (is_story and self._last_open > end and not has_direction):
            return Stance.NAMED
        if is_bound:
            return Stance.WANTED
        is_year = first.tag == Tag.RANGE and isinstance(first.meaning[0], Amount)
        if is_year and clause.tokens[0].tag == Tag.OWN and Tag.BE in group.cues:
            return Stance.NAMED  # "my car is a 1996 Volvo"
        is_of_it = any(map(_is_subject, group.lead, [*group.lead[1:], first], strict=False))
        is_of_it &= not any(own.text in MODALS or own.tag in ASKING for own in group.lead)
        is_of_it &= clause.opener != Tag.PROVIDED
        is_review = clause.sentence in self._reviews and clause.opener != Tag.STOP
        if is_of_it or is_review or (clause.is_question and clause.tokens[0].tag == Tag.BE):
            return Stance.NAMED
        ending = [own.tag for own in clause.tokens if own.start >= end]
        is_praise = ending[:1] == [Tag.BE] and Tag.WORD in ending and Tag.ONLY not in ending
        is_praise &= not {Tag.OWN, Tag.WHAT}.intersection(ending[:2])  # "drama is my pick"
        return Stance.LIKED if is_praise and first.tag == Tag.VALUE else Stance.WANTED

    def _describes(self, target: Token, items: list[Token]) -> bool:
        """Whether it follows an item that has it: "like Uncle Buck with John Candy"."""
        if target.tag != Tag.VALUE:
            span = getattr(target.meaning[0], "guess", target.meaning[0])
            years = self._graph.catalog.years[[item.meaning for item in items[:ITEMS_CHECKED]]]
            is_after = isinstance(span, Span) and target.start > items[0].start
            return is_after and bool(any((span.low - 2 < years) & (years < span.high + 2)))
        nodes = target.meaning.values[0].nodes
        return any(
            item.start < target.start
            and not nodes.isdisjoint(self._graph.edges_at(item.meaning)[0])
            for item in items[:ITEMS_CHECKED]
        )


def _is_subject(token: Token, following: Token) -> bool:
    """The "it" of "it is a comedy", and not the "this" of "this week"."""
    has_verb = following.tag in (Tag.BE, Tag.PAST) or following.text in HAVING
    is_contracted = token.text in ("its", "it s", "thats", "that s", "theyre")
    return token.tag in PRONOUNS and token.text != "one" and (has_verb or is_contracted)


def _is_bound(subject: object) -> bool:
    """A bare year or decade may well be about an item; "under 20" and a budget are not."""
    if isinstance(subject, Amount):
        return subject.has_direction or subject.column != "year"
    return not isinstance(subject, Span) or (subject.column, subject.high - subject.low) != (
        "year",
        9,
    )
