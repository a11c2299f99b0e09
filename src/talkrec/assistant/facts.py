"""What the catalogue and its graph say of one item."""

from collections import defaultdict
from collections.abc import Collection

from talkrec.assistant.wording import number_text
from talkrec.data.graph import Graph

MAX_VALUES = 6
LINKS = ("url", "image")


def facts_of(
    graph: Graph, item: int, columns: Collection[str] | None = None
) -> dict[str, list[str]]:
    """The given columns or relations. By default the catalogue's columns, if it has any."""
    catalog = graph.catalog
    facts = {name: list(cells[item]) for name, cells in catalog.attributes.items() if cells[item]}
    if columns is not None or not catalog.attributes:
        further = defaultdict(list)
        for edge in graph.edges_from(item):
            relation = graph.relations[graph.kinds[edge]]
            further[relation].append(graph.name(graph.tails.item(edge)))
        if columns is None or facts.keys().isdisjoint(columns):
            facts |= further
    for name, numbers in catalog.numbers.items():
        if (number := numbers[item]) is not None:
            facts[name] = [number_text(number)]
    for name, texts in catalog.shown.items():
        if texts[item] and (columns is not None or name not in LINKS):
            facts[name] = [texts[item]]
    return {n: own[:MAX_VALUES] for n, own in facts.items() if columns is None or n in columns}
