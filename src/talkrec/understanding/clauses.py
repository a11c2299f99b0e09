"""Cuts a message's tokens into clauses, and settles the words that play two parts."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from talkrec.understanding.meaning import Value
from talkrec.understanding.tokens import Tag, Token
from talkrec.understanding.values import Cover
from talkrec.understanding.vocabulary import vocabulary

NAMES = {Tag.ITEM, Tag.ORDINAL, Tag.LAST}
LIMITING = {Tag.VALUE, Tag.RANGE, Tag.DEGREE}
TARGETS = NAMES | LIMITING
PRONOUNS = {Tag.IT, Tag.THEM}
VERDICTS = {Tag.PRAISE, Tag.SCORN, Tag.FINE, Tag.DROP, Tag.REFUSE, Tag.LIKE, Tag.DISLIKE}
REJECTING = {Tag.NOT, Tag.WITHOUT, Tag.DISLIKE, Tag.REFUSE}
TAKING_OBJECT = {Tag.SEEN, Tag.USE, Tag.LIKE}
BREAKS = {Tag.STOP, Tag.COMMA, Tag.BUT, Tag.PROVIDED}
# A subject after one of these goes on with the clause: "not the one he did with her".
HEDGES = {
    *("think", "believe", "sure", "that", "if", "did", "has"),
    *("the one", "ones", "anything", "nothing", "what", "where"),
}
AFTER_INTERJECTION = {
    *(Tag.SUBJECT, Tag.FOR, Tag.ONLY, Tag.INSTEAD, Tag.NOT, Tag.WHAT, Tag.BE, Tag.PAST),
    *PRONOUNS,
}
MAX_CLAUSE = 40


@dataclass
class Clause:
    tokens: list[Token]
    sentence: int
    opener: Tag
    """What set it apart from the clause before."""
    is_question: bool = False

    @cached_property
    def tags(self) -> set[Tag]:
        return {token.tag for token in self.tokens}

    def having(self, *tags: Tag) -> list[Token]:
        return [token for token in self.tokens if token.tag in tags]


def clauses_of(tokens: list[Token]) -> Iterator[Clause]:
    clause = Clause([], 0, Tag.STOP)
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        _settle(token, clause.tokens, following)
        if token.tag in BREAKS:
            clause.is_question = token.text == "?"
            if clause.tokens:
                yield clause
            clause = Clause([], clause.sentence + (token.tag == Tag.STOP), token.tag)
            continue
        if _opens_clause(token, clause.tokens, following):
            yield clause
            clause = Clause([], clause.sentence, Tag.BUT)
        clause.tokens.append(token)
    if clause.tokens:
        yield clause


def mark_topics(clause: Clause) -> None:
    """Makes a value of a word that is turned down and that no column holds: "nothing gory"."""
    tokens = clause.tokens
    for place, token in enumerate(tokens):
        if token.tag not in (Tag.WORD, Tag.HARM) or len(token.text) < 2 or place == 0:
            continue
        lead = [own for own in tokens[max(place - 4, 0) : place] if own.tag != Tag.SMALL_WORD]
        tags: list[Tag] = [
            own.tag for own in lead if own.tag not in (Tag.TOO, Tag.ANY, Tag.AROUND, Tag.FOR)
        ]
        is_verb = tags[-1:] == [Tag.NOT] and lead[-1].text.endswith(("t", "never"))
        is_verb &= not any(own.tag == Tag.TOO for own in lead)
        is_listed = len(lead) > 1 and lead[-1].tag == Tag.OR and _is_topic(lead[-2])
        is_refused = tags[-2:] in ([Tag.NOT, Tag.WANT], [Tag.NOT, Tag.LIKE])
        looks_back = any(tag in TARGETS or tag == Tag.BE for tag in tags[:-1])
        is_verb |= looks_back and tags[-1] in VERDICTS
        is_verb |= _is_chinese_verb(tags, token)
        following = (own.tag for own in tokens[place + 1 : place + 4] if own.tag != Tag.SMALL_WORD)
        is_adjacent = place + 1 < len(tokens) and tokens[place + 1].tag in TARGETS
        describes = is_adjacent or next(following, None) == Tag.RANGE
        if (is_listed or is_refused or (tags and tags[-1] in REJECTING and not is_verb)) and (
            not describes
        ):
            token.tag, token.meaning = Tag.VALUE, Cover((Value(token.text),))


def _is_chinese_verb(lead: list[Tag], token: Token) -> bool:
    """拿不出手, and the 拿来 of 恐怖的别拿来."""
    follows_subject = lead[-2:-1] in ([Tag.WORD], [Tag.VALUE], [Tag.RANGE]) or lead[-3:-1] in (
        [Tag.VALUE, Tag.FILLER],
        [Tag.RANGE, Tag.FILLER],
    )
    return not token.text.isascii() and lead[-1:] == [Tag.NOT] and follows_subject


def _is_topic(token: Token) -> bool:
    return token.tag == Tag.VALUE and not token.meaning.values[0].relations


def _settle(token: Token, before: list[Token], following: Token | None) -> None:
    last = before[-1].tag if before else None
    upcoming = following.tag if following else Tag.STOP
    is_opening = not before or (len(before) == 1 and before[0].text in ("oh", "um", "hmm", "haha"))
    match token.tag:
        case Tag.LIKE_OR_AS:
            is_verb = not any(own.tag in TARGETS or own.tag == Tag.WANT for own in before)
            is_verb &= not before or before[-1].text not in ("not", "nothing", "stuff")
            is_verb &= last not in (Tag.BE, Tag.PAST, Tag.FOR, Tag.MORE, Tag.COLUMN)
            token.tag = Tag.LIKE if is_verb else Tag.SIMILAR
        case Tag.TOO if upcoming not in (Tag.WORD, Tag.SMALL_WORD, Tag.SCORN, *LIMITING):
            token.tag = Tag.ALSO if token.text.isascii() else Tag.SMALL_WORD
        case Tag.NOT if token.text in ("no", "不") and is_opening:
            if upcoming in BREAKS or (upcoming in AFTER_INTERJECTION and token.text == "no"):
                token.tag = Tag.NO
        case Tag.FINE | Tag.PRAISE if not before and token.text.isascii():
            if " " not in token.text and not (following and following.text == "with"):
                token.tag = Tag.SMALL_WORD if upcoming in TARGETS else Tag.YES
        case Tag.FINE if not before and upcoming in BREAKS:
            token.tag = Tag.YES
        case Tag.ORDINAL if last == Tag.OWN or (before and before[-1].text in ("at", "a", "for")):
            token.tag = Tag.SMALL_WORD
        case Tag.ORDINAL if following and token.text.isascii() and " " not in token.text:
            if upcoming in (Tag.WORD, Tag.COLUMN) or following.text in ("time", "of", "thing"):
                token.tag = Tag.SMALL_WORD
        case Tag.VALUE if last == Tag.OWN and token.meaning.is_everyday:
            token.tag = Tag.SMALL_WORD  # "my family"
        case Tag.AWAY:
            is_split_verb = last in {*TARGETS, *PRONOUNS, Tag.ME} and any(
                o.tag == Tag.PUT for o in before
            )
            is_ruled = (
                token.text == "out"
                and upcoming in BREAKS
                and Tag.BE in (own.tag for own in before[-2:])
            )
            token.tag = Tag.REFUSE if is_split_verb or is_ruled else Tag.SMALL_WORD
        case Tag.WITHOUT if (
            token.text == "outside"
            and upcoming != Tag.VALUE
            and not (following and following.text == "the")
        ):
            token.tag = Tag.WORD
        case Tag.ONLY if token.text == "just" and upcoming in (Tag.SMALL_WORD, Tag.WORD, Tag.SEEN):
            token.tag = Tag.SMALL_WORD  # "just got back"
        case Tag.NOT if upcoming in BREAKS and token.text in ("没", "没有"):
            if any(own.text == "有" for own in before):
                token.tag = Tag.WHAT  # "有运动裤没"
        case Tag.SMALL_WORD if (
            token.text == "than" and last != Tag.DEGREE and upcoming == Tag.AMOUNT
        ):
            token.tag = Tag.BELOW if last == Tag.WEAKER else Tag.ABOVE
        case Tag.SMALL_WORD if token.text == "than" and last != Tag.DEGREE:
            token.tag = Tag.WITHOUT  # "I'd rather read than watch a western"
        case Tag.LIKE if token.text == "into" and not (
            last
            in (Tag.NOT, Tag.BE, Tag.SUBJECT, Tag.BUT, Tag.MORE, Tag.IT, Tag.ALSO, Tag.TOO, None)
            or before[-1].text in ("really", "very", "much", "big", "mostly", "totally")
        ):
            token.tag = Tag.FOR  # "moved into"
        case Tag.ALSO if token.text == "plus" and last == Tag.AMOUNT and upcoming not in TARGETS:
            token.tag = Tag.AT_LEAST
        case Tag.LIKE if (
            token.text == "love" and before and before[-1].text in ("about", "in", "of")
        ):
            token.tag = Tag.WORD
        case Tag.WITHOUT if upcoming == Tag.NOT:
            token.tag = Tag.BUT  # "apart from no documentaries"
        case Tag.FREE if last != Tag.VALUE:
            token.tag = Tag.GRATIS
        case Tag.IT if (
            token.text in ("that", "thats", "that s") and before and _is_noun(before[-1])
        ):
            token.tag = Tag.FOR  # "a comedy that ..."
        case Tag.BUT | Tag.WORD if token.text in ("but", "bar") and upcoming in TARGETS:
            if any(own.tag in (Tag.ANY, Tag.EVERY) for own in before[-3:]):
                token.tag = Tag.WITHOUT  # "any genre but horror"
        case Tag.VALUE if last == Tag.VALUE and len(token.text) == 1 and len(before[-1].text) > 1:
            token.tag = Tag.SMALL_WORD  # the 屏 of 折叠屏


def _is_noun(token: Token) -> bool:
    is_general = (token.text,) in vocabulary().generic - {("of",), ("and",), ("the",)}
    return token.tag in LIMITING or is_general or token.text in ("something", "anything", "one")


def _opens_clause(token: Token, before: list[Token], following: Token | None) -> bool:
    if not before:
        return False
    last = before[-1]
    if len(before) >= MAX_CLAUSE or last.tag in (Tag.NO, Tag.GREETING, Tag.THANKS, Tag.RESET):
        return True
    if token.tag == Tag.SUBJECT:
        is_object = len(before) > 1 and before[-2].tag in TAKING_OBJECT
        return (
            token.text.isascii()
            and (is_object or last.text not in HEDGES)
            and last.tag != Tag.UNLESS
        )
    if last.tag in PRONOUNS and len(before) > 1 and before[-2].tag in TAKING_OBJECT:
        return token.tag in (
            Tag.BE,
            Tag.WHAT,
            Tag.ACCEPT,
            Tag.PRAISE,
            *PRONOUNS,
        )  # "seen it is it good"
    target = max((n for n, own in enumerate(before) if own.tag in TARGETS | PRONOUNS), default=None)
    since = {own.tag for own in before[(target or 0) + 1 :]}
    if token.tag == Tag.AND:
        goes_on = following is not None and following.tag in (Tag.WANT, Tag.FOR, Tag.ONLY)
        named = max((n for n, own in enumerate(before) if own.tag in TARGETS), default=target)
        verdicts = {own.tag for own in before[(named or 0) + 1 :]} & (VERDICTS | {Tag.NOT})
        is_judged = target is not None and bool(verdicts)
        is_negative = any(own.tag in (*REJECTING, Tag.REMOVE, Tag.DROP) for own in before)
        return is_judged or (goes_on and is_negative)
    # "Horror is fine no comedy": a verdict that looks back closes its clause.
    looks_back = bool(since & {Tag.BE, Tag.PAST}) or not (
        last.text.isascii() or (Tag.ALSO in since and last.tag == Tag.DISLIKE)
    )
    opens = token.tag in TARGETS or token.tag == Tag.WANT or token.tag == Tag.NOT
    return opens and target is not None and last.tag in VERDICTS - {Tag.LIKE} and looks_back
