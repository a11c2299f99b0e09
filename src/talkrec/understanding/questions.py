"""Tells a question about an item from a request for another one."""

from talkrec.understanding.clauses import LIMITING, NAMES, PRONOUNS, Clause
from talkrec.understanding.meaning import Amount, Question, Reference, Relative
from talkrec.understanding.tokens import Tag, Token

REQUESTING = {Tag.SIMILAR, Tag.SAME, Tag.RANGE, Tag.DEGREE, Tag.MORE, Tag.OPEN, Tag.EXTREME}
JUDGING = {Tag.LIKE, Tag.DISLIKE, Tag.SEEN, Tag.ACCEPT, Tag.NOT}
POINTING = {Tag.ORDINAL, Tag.LAST, Tag.IT, Tag.SMALL_WORD, Tag.COUNTED, Tag.FILLER, Tag.AND}
ASKING = ("how ", "who", "what ", "when", "where", "多", "什么", "哪")
HAVING = {"do you have", "have you got", "to buy", "有", "有没有"}
MAX_BARE_QUESTION = 5
MAX_PLACE = 3


def item_of(token: Token) -> int | Reference:
    if token.tag == Tag.ITEM:
        return int(token.meaning)
    return Reference(-1 if token.tag == Tag.LAST else token.meaning - 1)


def question_in(clause: Clause, item_before: int | Reference, *, is_all: bool) -> Question | None:
    """`item_before` is what "it" stands for. The clause may be all that the message says."""
    tags, tokens = clause.tags, clause.tokens
    if question := (is_all and _pointing(clause)) or _comparing(clause):
        return question
    names = clause.having(*NAMES)
    item = item_of(names[0]) if names else item_before
    points = bool(names or tags & PRONOUNS) or any(
        token.text.endswith((" it", " that", " this")) for token in clause.having(Tag.WHAT)
    )
    is_bare = not names and len(tokens) <= MAX_BARE_QUESTION and not tags & {*LIMITING, Tag.WORD}
    if Tag.WHY in tags and (points or is_bare):
        return Question(item, is_why=True)
    trails_about = Tag.WHAT in tags and tokens[-1].text == "about"
    if (Tag.ABOUT in tags or trails_about) and not tags & {*LIMITING, Tag.SIMILAR}:
        return Question(item) if points or is_bare else None
    if tags & {*JUDGING, *REQUESTING}:
        return None
    asks_for_it = Tag.ITEM in tags and not tags & {Tag.VALUE, Tag.COLUMN, Tag.ANY, Tag.FOR}
    if (Tag.STOCK in tags and points) or (asks_for_it and HAVING & {t.text for t in tokens}):
        return Question(item, is_stock=True)
    return _of_facts(clause, item, points=points) if points or is_bare else None


def _pointing(clause: Clause) -> Question | None:
    """ "The second one", or just "2"."""
    if (names := clause.having(Tag.ORDINAL, Tag.LAST)) and clause.tags <= POINTING:
        return Question(item_of(names[0]))
    first = clause.tokens[0]
    is_number = (
        len(clause.tokens) == 1 and first.tag == Tag.RANGE and type(first.meaning[0]) is Amount
    )
    if is_number and first.text.isdigit() and 1 <= first.meaning[0].number <= MAX_PLACE:
        return Question(Reference(int(first.meaning[0].number) - 1))
    return None


def _comparing(clause: Clause) -> Question | None:
    """ "Which is the cheapest?"."""
    ends = [token.meaning for token in clause.having(Tag.EXTREME)]
    ends += [t.meaning[0] for t in clause.having(Tag.RANGE) if type(t.meaning[0]) is Relative]
    is_choice = any(token.text in ("which", "哪", "哪个") for token in clause.tokens)
    if ends and is_choice and Tag.VALUE not in clause.tags:
        return Question(Reference(is_plural=True), best=ends[0])
    return None


def _of_facts(clause: Clause, item: int | Reference, *, points: bool) -> Question | None:
    tags, first, words = clause.tags, clause.tokens[0], clause.having(Tag.COLUMN)
    is_chinese = any(not token.text.isascii() for token in clause.having(Tag.WHAT, Tag.ANY))
    opens = first.tag in (Tag.WHAT, Tag.BE) and Tag.SUBJECT not in tags
    asks = clause.is_question or is_chinese or (opens and first.tag == Tag.WHAT)
    asks |= Tag.SUBJECT not in tags and any(word.text.startswith(ASKING) for word in words)
    if not asks or any(token.text.isascii() for token in clause.having(Tag.WANT, Tag.ANY)):
        return None
    if values := clause.having(Tag.VALUE):
        is_check = (opens or is_chinese) and not tags & {Tag.WORD, Tag.WANT, Tag.THEM}
        return Question(item, value=values[0].meaning.values[0]) if is_check else None
    if words:
        return Question(
            item, columns=tuple(dict.fromkeys(n for w in words for n in w.meaning.columns))
        )
    if points and (Tag.WHAT in tags or opens) and Tag.WANT not in tags:
        is_general = Tag.WORD not in tags and (
            first.text.startswith(("what", "how")) or Tag.PRAISE in tags
        )
        return Question(item) if is_general else Question(item, columns=())
    return None
