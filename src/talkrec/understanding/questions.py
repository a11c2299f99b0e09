"""Tells a question about an item from a request for another one."""

from talkrec.understanding.clauses import LIMITING, NAMES, PRONOUNS, Clause
from talkrec.understanding.meaning import Question, Reference
from talkrec.understanding.tokens import Tag, Token

REQUESTING = {Tag.SIMILAR, Tag.SAME, Tag.RANGE, Tag.DEGREE, Tag.ANY}
JUDGING = {Tag.LIKE, Tag.DISLIKE, Tag.SEEN, Tag.ACCEPT, Tag.NOT}
POINTING = {Tag.ORDINAL, Tag.LAST, Tag.IT, Tag.SMALL_WORD, Tag.COUNTED, Tag.FILLER, Tag.AND}
MAX_BARE_QUESTION = 5


def item_of(token: Token) -> int | Reference:
    if token.tag == Tag.ITEM:
        return int(token.meaning)
    return Reference(-1 if token.tag == Tag.LAST else token.meaning - 1)


def question_in(clause: Clause, item_before: int | Reference, *, is_all: bool) -> Question | None:
    """`item_before` is what "it" stands for. The clause may be all that the message says."""
    tags, tokens = clause.tags, clause.tokens
    names = clause.having(*NAMES)
    item = item_of(names[0]) if names else item_before
    points = bool(names or tags & PRONOUNS) or any(
        token.text.endswith((" it", " that", " this")) for token in clause.having(Tag.WHAT)
    )
    is_bare = not names and len(tokens) <= MAX_BARE_QUESTION and not tags & {*LIMITING, Tag.WORD}
    is_chinese_question = any(
        not token.text.isascii() for token in clause.having(Tag.WHAT, Tag.ANY)
    )
    opens = tokens[0].tag in (Tag.WHAT, Tag.BE, Tag.COLUMN) and Tag.SUBJECT not in tags
    asks = clause.is_question or is_chinese_question or (opens and tokens[0].tag != Tag.BE)

    if is_all and tags & {Tag.ORDINAL, Tag.LAST} and tags <= POINTING:
        return Question(item)  # "the second one"
    if Tag.WHY in tags and (points or is_bare):
        return Question(item, is_why=True)
    trails_about = Tag.WHAT in tags and tokens[-1].text == "about"
    if (Tag.ABOUT in tags or trails_about) and not tags & {*LIMITING, Tag.SIMILAR}:
        return Question(item) if points or is_bare else None
    requests = any(token.text.isascii() for token in clause.having(Tag.WANT, Tag.ANY))
    if not asks or requests or tags & {Tag.MORE, Tag.OPEN, *JUDGING, *REQUESTING} - {Tag.ANY}:
        return None
    if values := clause.having(Tag.VALUE):
        is_check = (
            points and (opens or is_chinese_question) and not tags & {Tag.WORD, Tag.WANT, Tag.THEM}
        )
        return Question(item, value=values[0].meaning.values[0]) if is_check else None
    if (words := clause.having(Tag.COLUMN)) and (points or is_bare):
        is_asked = Tag.WHAT in tags or clause.is_question or is_chinese_question
        is_asked |= " " in words[0].text or words[0].text in ("when", "where")
        columns = dict.fromkeys(name for word in words for name in word.meaning.columns)
        return Question(item, columns=tuple(columns)) if is_asked else None
    if points and Tag.WHAT in tags and Tag.WANT not in tags and tags & {Tag.WORD, Tag.SMALL_WORD}:
        is_general = not tags & {Tag.WORD} and tokens[0].text in ("what", "whats", "how")
        return Question(item) if is_general else Question(item, columns=())
    return None
