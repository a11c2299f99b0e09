"""Clauses that take a stance and name nothing: "loved it", "hard pass"."""

from collections.abc import Sequence

from talkrec.understanding.clauses import PRONOUNS, TARGETS, Clause
from talkrec.understanding.groups import OPEN_STANCES, Group, add_groups
from talkrec.understanding.meaning import AGAINST, Stance
from talkrec.understanding.stances import ADJECTIVES, ANY_VERBS, runs_on, stance_of
from talkrec.understanding.tokens import Tag


def groups_and_remarks(
    clauses: Sequence[Clause],
) -> tuple[list[Group], list[tuple[Clause, Stance]]]:
    """The groups of targets, and the remarks that are about none of them."""
    groups: list[Group] = []
    remarks = []
    for clause, following in zip(clauses, [*clauses[1:], None], strict=False):
        if clause.tags & TARGETS:
            add_groups(groups, clause, following)
            continue
        if groups and any(token.text == "both" for token in clause.tokens):
            for group in groups[-2:]:
                group.cues.add(Tag.ALSO)
        stance = _stance_of_remark(clause)
        if stance and not (groups and _takes_remark(groups[-1], clause, stance)):
            remarks.append((clause, stance))
    return groups, remarks


def _stance_of_remark(clause: Clause) -> Stance | None:
    if Tag.NO in clause.tags:
        return Stance.REFUSED
    if any(not token.text.isascii() for token in clause.having(Tag.WHAT)) or "什么" in {
        t.text for t in clause.tokens
    }:
        return None  # 你觉得我会喜欢什么
    is_among_them = clause.tokens[-1].text == "which"  # "I don't mind which"
    if (clause.tokens[0].tag == Tag.WHAT or is_among_them) and Tag.COLUMN not in clause.tags:
        return None  # "what's the weather like"
    stance = stance_of(clause.tokens)
    has_pronoun = bool(clause.tags & PRONOUNS)
    is_excess = Tag.TOO in clause.tags and Tag.NOT not in clause.tags
    if runs_on(clause.tokens) and not (is_excess or (has_pronoun and clause.tags & ADJECTIVES)):
        return stance if Tag.COLUMN in clause.tags and stance not in (None, Stance.LIKED) else None
    is_plain = len(clause.tokens) <= 4 and not clause.tags & {Tag.SUBJECT, Tag.WORD, Tag.BE}
    is_plain &= has_pronoun or Tag.COLUMN in clause.tags or not clause.tokens[0].text.isascii()
    if not (is_plain or clause.tags & {*ANY_VERBS, Tag.USE}):
        return None
    is_faint = {Tag.NOT, Tag.PRAISE} <= clause.tags and not clause.tags & {
        Tag.BE,
        Tag.PAST,
        *PRONOUNS,
    }
    if is_faint and clause.opener != Tag.STOP:
        return None  # "okay, but not great"
    if Tag.PRAISE in clause.tags and Tag.SUBJECT in clause.tags and not has_pronoun:
        return None  # "I'm good"
    return stance


def _takes_remark(group: Group, clause: Clause, stance: Stance) -> bool:
    """Whether the remark is about the targets just named. If so, it may change their stance."""
    if Tag.COLUMN in clause.tags:
        return False
    if group.is_of_items:
        _judge_items(group, clause, stance)
    elif stance == Stance.SEEN:
        if Tag.EVERY in clause.tags and group.stance in OPEN_STANCES:
            group.stance = Stance.REFUSED  # "Nolan? Seen them all"
        return group.stance == Stance.REFUSED
    elif Tag.UNLESS not in group.cues:
        _judge_values(group, clause, stance)
    return True


def _judge_items(group: Group, clause: Clause, stance: Stance) -> None:
    group.cues |= clause.tags & {Tag.SEEN, Tag.SIMILAR}
    is_hedge = group.stance == Stance.LIKED and Tag.NOT in clause.tags and clause.opener == Tag.BUT
    if is_hedge or Tag.NO in clause.tags or stance in (Stance.WANTED, Stance.NAMED):
        return
    is_open = group.stance in OPEN_STANCES and (_is_near(group, clause) or _points_back(clause))
    is_wavering = group.stance in (Stance.WANTED, Stance.ALLOWED) or _points_back(clause)
    if is_open or (is_wavering and stance != Stance.SEEN):
        group.stance = stance


def _judge_values(group: Group, clause: Clause, stance: Stance) -> None:
    points_back = _points_back(clause)
    if stance in AGAINST:
        is_hedged = group.stance == Stance.ALLOWED and Tag.FINE not in group.cues  # "don't hate X"
        is_plain = not clause.tags & {Tag.WORD, Tag.TOO, Tag.OWN, Tag.FOR}
        is_bare = group.stance is not None or Tag.WORD not in group.clause.tags
        is_outright = clause.opener != Tag.STOP and clause.tags & {
            Tag.REFUSE,
            Tag.DISLIKE,
            Tag.WANT,
        }
        is_about_it = points_back or (is_plain and (is_bare or is_outright))
        if (group.stance in OPEN_STANCES or is_hedged) and is_about_it and _is_near(group, clause):
            group.stance = stance
    elif stance == Stance.WANTED:
        is_open = group.stance in (Stance.NAMED, Stance.LIKED, Stance.SEEN)
        if is_open and points_back and Tag.SIMILAR not in clause.tags:
            group.stance = stance
    elif stance == Stance.ALLOWED and group.stance in (None, Stance.NAMED):
        group.stance = stance
        group.cues |= clause.tags & {Tag.FINE, Tag.ALSO}


def _is_near(group: Group, clause: Clause) -> bool:
    return clause.sentence - group.clause.sentence <= 1


def _points_back(clause: Clause) -> bool:
    return bool(clause.tags & {*PRONOUNS, Tag.EVERY})
