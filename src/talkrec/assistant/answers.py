"""Answers a question about an item from the catalogue and the graph, or says that it cannot."""

import math

from talkrec.assistant.facts import facts_of
from talkrec.assistant.picker import Pick, Picker, Situation
from talkrec.assistant.tracker import resolve
from talkrec.assistant.wording import Text, Wording
from talkrec.understanding.meaning import Question


def answer(picker: Picker, situation: Situation, question: Question, wording: Wording) -> Text:
    items, columns = resolve(situation.state, question.item), question.columns
    if best := question.best:
        numbers = picker.tracker.reader.columns.numbers[best.column] * best.direction
        known = [item for item in items if not math.isnan(numbers[item])]
        items, columns = sorted(known, key=lambda item: -numbers[item]) or items, (best.column,)
    if not items:
        return wording.say("which_item")
    item, title, catalog = items[0], wording.title(items[0]), picker.catalog
    if question.is_why:
        return _why(picker, situation, item, wording)
    if question.value:
        columns = question.value.relations
    facts = wording.facts(facts_of(picker.graph, item, columns))
    if question.is_stock:
        name = "in_stock" if catalog.available[item] else "not_in_stock"
        return wording.say(name, item=title, facts=facts)
    if question.value and facts:
        has = picker.tracker.sieve.meeting(question.value, is_wanted=False)[item]
        return wording.say("has" if has else "has_not", item=title, facts=facts)
    if columns is None and catalog.descriptions[item]:
        return wording.say("about", item=title, description=catalog.descriptions[item])
    return wording.say("answer" if facts else "unknown", item=title, facts=facts)


def _why(picker: Picker, situation: Situation, item: int, wording: Wording) -> Text:
    """The reason that was given with the offer, or else the best one now."""
    title, offered = wording.title(item), situation.state.offered
    if item not in offered:
        return wording.say("not_suggested", item=title)
    picks = [Pick(item, 0, "none")]
    reason = offered[item] or picker.explain(situation, picks, wording.language)[0].reason
    return wording.say("why", item=title, reason=reason)
