"""Items and turns as the service shows them."""

from collections.abc import Mapping, Sequence
from typing import Any

from talkrec.assistant.dialogue import Reply, Understood
from talkrec.assistant.facts import LINKS, facts_of
from talkrec.assistant.recommender import Recommender
from talkrec.data.catalog import ITEM_PREFIX
from talkrec.server.shapes import Item, Offer, Turn


def item_card(recommender: Recommender, row: int) -> Item:
    catalog = recommender.catalog
    links = {name: catalog.shown[name][row] or None for name in LINKS if name in catalog.shown}
    return Item(
        id=catalog.ids[row],
        title=catalog.titles[row],
        description=catalog.descriptions[row],
        facts=facts_of(recommender.graph, row),
        available=catalog.available[row],
        **links,
    )


def offer_card(recommender: Recommender, offer: Mapping[str, Any]) -> Offer:
    """`offer` has the fields of a `Recommendation`. A stored one may have left the catalogue."""
    row = recommender.catalog.row_of.get(offer["id"])
    gone = {"description": "", "facts": {}, "available": False}
    known = gone if row is None else vars(item_card(recommender, row))
    return Offer(**{**offer, **known}, steps=_steps(recommender, offer["id"], offer["path"]))


def turn_of(recommender: Recommender, reply: Reply, understood: list[Understood]) -> Turn:
    return Turn(
        reply=reply.text,
        template=reply.template,
        source=reply.source,
        move=reply.move,
        items=[offer_card(recommender, vars(item)) for item in reply.items],
        options=reply.options,
        facts=reply.facts,
        candidates=reply.candidates,
        understood=understood,
    )


def _steps(recommender: Recommender, item_id: str, path: Sequence[Sequence[str]]) -> list[str]:
    """Walks back from the item, as a triple may point either way."""
    catalog = recommender.catalog

    def name(node: str) -> str:
        row = catalog.row_of_key(node)
        return node if row is None else catalog.titles[row]

    node = ITEM_PREFIX + item_id
    steps = [name(node)] if path else []
    for head, relation, tail in reversed(path):
        node = tail if head == node else head
        steps += [relation.replace("_", " "), name(node)]
    return steps[::-1]
