"""The stance that a run of words expresses, whatever it is about."""

from collections.abc import Iterable, Sequence

from talkrec.understanding.meaning import Stance
from talkrec.understanding.tokens import Tag, Token

# The stance that each word gives, and gives when negated. An earlier row outweighs a later one.
VERBS: tuple[dict[Tag, tuple[Stance, Stance]], ...] = (
    {Tag.DROP: (Stance.DROPPED, Stance.WANTED), Tag.TOLERATE: (Stance.ALLOWED, Stance.ALLOWED)},
    {Tag.DISLIKE: (Stance.DISLIKED, Stance.ALLOWED), Tag.SCORN: (Stance.DISLIKED, Stance.NAMED)},
    {Tag.REMOVE: (Stance.REFUSED, Stance.DROPPED), Tag.REFUSE: (Stance.REFUSED, Stance.ALLOWED)},
    {Tag.TOO: (Stance.REFUSED, Stance.REFUSED)},
    {
        Tag.ACCEPT: (Stance.ACCEPTED, Stance.REFUSED),
        Tag.LIKE: (Stance.LIKED, Stance.DISLIKED),
        Tag.PRAISE: (Stance.LIKED, Stance.DISLIKED),
        Tag.FINE: (Stance.ALLOWED, Stance.REFUSED),
        Tag.WANT: (Stance.WANTED, Stance.REFUSED),
    },
    {Tag.SEEN: (Stance.SEEN, Stance.NAMED)},
    {Tag.SIMILAR: (Stance.LIKED, Stance.REFUSED)},
)
STRONG_VERBS = {tag for verbs in VERBS[:4] for tag in verbs}
ANY_VERBS = {tag for verbs in VERBS for tag in verbs}
ADJECTIVES = {Tag.PRAISE, Tag.SCORN}
UNDONE = {"havent", "hasnt", "hadnt", "have not", "has not", "had not", "didnt", "did not"}
ASKING = {"want", "ask", "asked for"}
ATTACHING = {"with", "about", "and", "of", "on", "or", "where"}
PREPOSITIONS = {"for", "to", "near", *ATTACHING}


def tags_of(words: Iterable[Token]) -> set[Tag]:
    return {token.tag for token in words}


def stance_of(words: Sequence[Token]) -> Stance | None:
    tags, texts = [token.tag for token in _in_force(words)], {token.text for token in words}
    is_judgement = texts & ASKING or {Tag.LIKE, Tag.COLUMN, Tag.WITHOUT} & set(tags)
    if texts & UNDONE and not is_judgement:
        return Stance.NAMED  # "I haven't had the chance to see it"
    is_negated = _is_negated(tags) != (Tag.WITHOUT in tags or Tag.FREE in tags)
    for verbs in VERBS:
        for tag in reversed(tags):
            if tag in verbs:
                return verbs[tag][is_negated]
    if is_negated:
        return Stance.REFUSED
    return Stance.WANTED if {Tag.ONLY, Tag.WITHOUT}.intersection(tags) else None


def is_complaint(words: Sequence[Token]) -> bool:
    """Whether words that follow a value speak ill of it, with no verb of dislike."""
    tags = [token.tag for token in words]
    if not words or {Tag.PLEASING, Tag.LIKE, Tag.PRAISE, Tag.FINE, Tag.DROP} & set(tags):
        return False
    is_predicate = words[0].text not in ATTACHING
    if Tag.HARM in tags:
        return is_predicate and Tag.NOT not in tags
    if Tag.NOT in tags:  # "soup isn't a meal", "羊绒也不能碰"
        place = tags.index(Tag.NOT)
        is_denial = bool({Tag.BE, Tag.ALSO, Tag.EVERY, Tag.FILLER} & set(tags[:place]))
        is_denial |= words[place].text in ("isnt", "arent", "wasnt", "doesnt")
        is_plain = not {Tag.DISLIKE, Tag.SCORN, Tag.REFUSE, Tag.SEEN} & set(tags)
        return is_predicate and is_denial and is_plain
    # What a thing does to the speaker is seldom told unless it is bad: "wool makes me itch".
    return Tag.ME in tags[1:4] and words[tags.index(Tag.ME) - 1].text not in PREPOSITIONS


def runs_on(words: Sequence[Token]) -> bool:
    """Whether the last verb has an object of its own: "I don't like waiting"."""
    if words and words[-1].text == "it" and len(words) <= 4:
        return False  # "Nolan didn't direct it"
    for token in reversed(words):
        if token.tag in (Tag.WORD, Tag.COLUMN):
            return True
        if token.tag == Tag.NOT or token.tag in ANY_VERBS:
            return False
    return False


def _is_negated(tags: list[Tag]) -> bool:
    """Two negations cancel only across a relative clause: "nothing that isn't organic"."""
    places = [place for place, tag in enumerate(tags) if tag == Tag.NOT]
    return bool(places) and not (len(places) > 1 and tags[places[-1] - 1] in (Tag.IT, Tag.FOR))


def _in_force(words: Sequence[Token]) -> Sequence[Token]:
    """Drops a negation that is spent: "can't sleep need a thriller", "nothing odd just comedy"."""
    start = subjects = 0
    for place, token in enumerate(words):
        if token.tag in (Tag.NOT, Tag.WITHOUT):
            subjects = 0
        subjects += token.tag == Tag.WORD
        is_spent = subjects > (0 if token.text.isascii() else 1)
        is_after_seen = token.tag == Tag.PRAISE and Tag.SEEN in tags_of(words[start:place])
        if is_after_seen or token.tag == Tag.ONLY or (token.tag == Tag.WANT and is_spent):
            start = place
    return words[start:]
