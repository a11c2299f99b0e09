"""Gathers a clause's items and values into groups that share a stance, as those of a list do."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from talkrec.understanding.clauses import LIMITING, NAMES, TARGETS, Clause
from talkrec.understanding.meaning import AGAINST, Stance
from talkrec.understanding.stances import (
    ADJECTIVES,
    ANY_VERBS,
    STRONG_VERBS,
    is_complaint,
    runs_on,
    stance_of,
    tags_of,
)
from talkrec.understanding.tokens import Tag, Token

LIST_WORDS = {Tag.AND, Tag.OR, Tag.SMALL_WORD, Tag.FILLER, Tag.EVERY, Tag.ALSO, Tag.COLUMN}
GOVERNING = {"of", "to", "by", "with", "from", "on"}
LACKING = {"没", "没有", "无", "不", "不含", "不带"}
OPEN_STANCES = (None, Stance.NAMED, Stance.SEEN)


@dataclass
class Group:
    clause: Clause
    lead: list[Token]
    """The words before the first target."""
    stance: Stance | None
    """None where nothing but the target was said."""
    targets: list[Token] = field(default_factory=list)
    links: list[set[Tag]] = field(default_factory=list)
    """The words between each target and the one before."""
    cues: set[Tag] = field(default_factory=set)

    @property
    def is_of_items(self) -> bool:
        return self.targets[0].tag in NAMES


def add_groups(groups: list[Group], clause: Clause, following: Clause | None) -> None:
    """Its first targets may carry on the last group of the clause before."""
    first, *rest = _groups_of(clause)
    if groups and _continues_list(groups[-1], first, following):
        _extend(groups[-1], first)
    else:
        if groups and groups[-1].stance in AGAINST and _says_the_same(first, groups[-1]):
            first.stance = groups[-1].stance
        groups.append(first)
    groups += rest


def _groups_of(clause: Clause) -> list[Group]:
    groups: list[Group] = []
    words: list[Token] = []
    for token in clause.tokens:
        if token.tag not in TARGETS:
            words.append(token)
            continue
        if groups and words and words[0].tag == Tag.FREE:
            _refuse_last(groups, words.pop(0))
        group = _new_group(clause, words, token)
        if groups and group.stance is None and _inherits(groups[-1], words, token):
            _extend(groups[-1], group)
        else:
            groups.append(group)
        words = []
    if groups and words and words[0].tag == Tag.FREE:
        _refuse_last(groups, words[0])
    elif groups:
        _apply_ending(groups[-1], words)
    return groups


def _new_group(clause: Clause, lead: list[Token], target: Token) -> Group:
    tags = {token.tag for token in lead}
    if target.tag in LIMITING or Tag.SIMILAR in tags:
        # "A good comedy" and "a dumb comedy" are both wanted.
        stance = stance_of([token for token in lead if token.tag not in ADJECTIVES])
    else:
        stance = stance_of(lead)
        is_direct = any(token.tag in (Tag.NOT, Tag.WITHOUT) for token in lead[-2:])
        if stance in AGAINST and not (is_direct or tags & ANY_VERBS - ADJECTIVES):
            stance = None  # "I don't remember X", "not as good as X"
    if stance == Stance.REFUSED and lead[-1].text == "的" and _is_lack(lead):
        stance = None  # 没她的仙侠
    is_governed = bool(lead) and lead[-1].text in GOVERNING
    if stance is None and is_governed and Tag.HARM in tags_of(lead[-4:]):
        stance = Stance.DISLIKED
    if stance == Stance.NAMED and Tag.SEEN in tags and target.tag == Tag.VALUE:
        stance = None  # what somebody has never tried, they may now want
    if Tag.PAST in tags and stance in (None, Stance.DISLIKED) and target.tag in LIMITING:
        stance = Stance.NAMED  # "I used to hate musicals"
    return Group(clause, lead, stance, [target], [tags], tags.copy())


def _is_lack(words: list[Token]) -> bool:
    """Whether the last negation says what a thing lacks, and does not refuse it."""
    cues = [token for token in words if token.tag == Tag.NOT or token.tag in ANY_VERBS]
    return bool(cues) and cues[-1].text in LACKING


def _inherits(group: Group, words: list[Token], target: Token) -> bool:
    tags = {token.tag for token in words}
    if group.is_of_items != (target.tag in NAMES) or Tag.INSTEAD in tags or Tag.FREE in group.cues:
        return False
    is_attribute = any(own.text == "的" for own in words) and _is_lack(group.lead)  # 不含花生的川菜
    if is_attribute or (group.lead and group.lead[-1].text in ("non", "非") and Tag.OR not in tags):
        return False
    if not group.stance and any(own.text in ("where", "that", "which") for own in words):
        return False  # "a Wright film where Pegg doesn't appear"
    if Tag.INSTEAD in group.cues and Tag.OR not in tags and tags & {Tag.FOR, Tag.TO}:
        return False  # "swap Asimov for Le Guin"
    if group.stance in AGAINST and Tag.OR not in tags and not group.is_of_items:
        if words[-1:] and words[-1].text in ("a", "an") and words[0].text in ("with", "through"):
            return True  # "none with a hot tub"
        # "No horror under $10" and "no nuts for dinner" refuse only the first.
        return Tag.FOR not in tags and target.tag == Tag.VALUE == group.targets[-1].tag
    return True


def _extend(group: Group, more: Group) -> None:
    if more.clause is not group.clause:
        more.links[0] = {*more.links[0], Tag.COMMA}
    group.targets += more.targets
    group.links += more.links
    group.cues |= more.cues
    group.stance = group.stance or more.stance
    group.clause = more.clause


def _refuse_last(groups: list[Group], free: Token) -> None:
    """ "Nut-free" is about one value, and not about the list that it ends."""
    group = groups[-1]
    is_listed = len(group.targets) > 1 and Tag.AND in group.links[-1]
    if len(group.targets) > 1 and not is_listed:
        last = Group(group.clause, [], None, [group.targets.pop()], [group.links.pop()])
        groups.append(group := last)
    group.stance = (
        Stance.WANTED if Tag.NOT in group.cues and group.stance in AGAINST else Stance.REFUSED
    )
    group.cues.add(free.tag)


def _apply_ending(group: Group, ending: list[Token]) -> None:
    """Words after the last target can judge it: "X was awful", "horror is off the table"."""
    words = _about_target(ending, is_item=group.is_of_items)
    tags = tags_of(words)
    led_by_verb = bool(group.cues & ANY_VERBS)
    group.cues |= tags
    if group.stance is None and not group.is_of_items and is_complaint(words):
        group.stance = Stance.DISLIKED
        return
    stance = stance_of(words)
    if stance is None or Tag.UNLESS in group.cues or not _is_verdict(group, words, stance):
        return
    if group.stance in OPEN_STANCES:
        group.stance = stance
    elif group.stance not in AGAINST:
        is_item_praised = group.is_of_items and stance in (Stance.LIKED, Stance.ACCEPTED)
        if stance in (*AGAINST, Stance.DROPPED, Stance.ALLOWED) or is_item_praised:
            group.stance = stance
    elif stance == Stance.DROPPED:
        group.stance = stance
    elif (
        stance in AGAINST
        and not led_by_verb
        and (words[0].tag == Tag.BE or words[0].text in ("的", "no"))
    ):
        # "Anything without a kitchen is out", "没厨房的不要"
        group.stance = Stance.WANTED if not group.is_of_items else group.stance


def _about_target(words: list[Token], *, is_item: bool) -> list[Token]:
    """Up to where the words turn to something else: "a comedy not too long"."""
    if words and words[0].tag in (Tag.FOR, Tag.OR):
        return []
    for place, token in enumerate(words):
        is_caveat = token.tag == Tag.NOT and Tag.TOO in tags_of(words[place:]) and not is_item
        if token.tag in (Tag.WITHOUT, Tag.SIMILAR) or is_caveat:
            words = words[:place]
            break
    is_request = Tag.WANT in tags_of(words) and not is_item
    return [token for token in words if not (is_request and token.tag in ADJECTIVES)]


def _is_verdict(group: Group, words: Sequence[Token], stance: Stance) -> bool:
    tags = tags_of(words)
    is_strong = bool(tags & STRONG_VERBS)
    if group.is_of_items and stance == Stance.REFUSED and not is_strong and len(words) > 2:
        return False
    if not runs_on(words) or (group.is_of_items and (is_strong or tags & ADJECTIVES)):
        return True
    return group.stance is None and (is_strong or stance not in AGAINST)


def _says_the_same(group: Group, before: Group) -> bool:
    """ "No musicals. War films too"."""
    tags = group.clause.tags
    is_short = Tag.ALSO in tags and group.clause.tokens[-1].tag == Tag.ALSO
    is_short &= tags <= LIST_WORDS | {Tag.VALUE}
    is_alike = group.targets[0].tag == before.targets[0].tag
    return group.stance is None and is_alike and (is_short or Tag.LIKEWISE in tags)


def _continues_list(group: Group, more: Group, following: Clause | None) -> bool:
    """Whether a comma only parts a list: "no musicals, westerns or war films"."""
    if more.clause.opener != Tag.COMMA or not tags_of(more.lead) <= LIST_WORDS:
        return False
    last, first = group.targets[-1], more.targets[0]
    ending = group.clause.tokens[group.clause.tokens.index(last) + 1 :]
    if last.tag != first.tag or not tags_of(ending) <= LIST_WORDS or last.tag == Tag.RANGE:
        return False
    if first.tag == Tag.VALUE and last.meaning.values[0].column != first.meaning.values[0].column:
        return False
    if more.stance is not None:
        is_list = len(more.targets) > 1 or len(group.targets) > 1
        is_list &= (
            group.links[-1] <= LIST_WORDS - {Tag.FILLER} | {Tag.COMMA} or len(group.targets) == 1
        )
        columns = {own.meaning.values[0].column for own in group.targets if own.tag == Tag.VALUE}
        is_list &= len(columns) <= 1
        return group.stance is None and more.stance != Stance.WANTED and is_list
    if group.stance not in AGAINST or group.is_of_items:
        return True
    # After a refusal, one value alone is more likely a wish: "no horror, comedy".
    goes_on = following is not None and following.opener == Tag.COMMA
    goes_on = goes_on and following is not None and following.tags <= LIST_WORDS | {Tag.VALUE}
    return goes_on or len(group.targets) > 1 or bool(more.cues & {Tag.OR, Tag.AND})
