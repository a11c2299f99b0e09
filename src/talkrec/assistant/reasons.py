"""Puts the reason for a recommendation into words."""

from talkrec.assistant.paths import Path
from talkrec.data.graph import Graph

# Any other relation reads as "relation: value".
PHRASES = {
    "author": "by",
    "artist": "by",
    "brand": "by",
    "director": "directed by",
    "writer": "written by",
    "producer": "produced by",
    "publisher": "published by",
    "composer": "music by",
    "music_composer": "music by",
    "star": "starring",
    "starring": "starring",
    "cast": "starring",
    "actor": "starring",
}


def word_path(graph: Graph, path: Path, item: int, language: str) -> str:
    """Such as "directed by Christopher Nolan, like Inception"."""
    is_chinese = language == "zh"
    fact = _fact(graph, path.edges[-1], item, is_chinese)
    if path.via is None:
        return fact
    said, (first, last) = graph.name(path.said), path.edges
    same_way = (graph.heads[first] == path.said) == (graph.heads[last] == item)
    if graph.kinds[first] == graph.kinds[last] and same_way:
        return f"{fact}，与{said}相同" if is_chinese else f"{fact}, like {said}"
    other = _fact(graph, first, path.said, is_chinese)
    return f"{fact}（{said}：{other}）" if is_chinese else f"{fact} ({said}: {other})"


def with_maker(graph: Graph, reason: str, item: int, language: str) -> str:
    """Adds who made the item, where the reason only repeats what was asked for."""
    for column, cells in graph.catalog.attributes.items():
        phrase = PHRASES.get(column.removesuffix("s"), "")
        if phrase.endswith("by") and cells[item] and language != "zh":
            return reason if cells[item][0] in reason else f"{reason}, {phrase} {cells[item][0]}"
    return reason


def _fact(graph: Graph, edge: int, subject: int, is_chinese: bool) -> str:
    """An edge, as said of one of its ends."""
    key = graph.relations[graph.kinds[edge]]
    relation = key.replace("_", " ")
    if graph.heads[edge] != subject:
        head = graph.name(int(graph.heads[edge]))
        return f"{head}的{relation}" if is_chinese else f"{relation} of {head}"
    tail = graph.name(int(graph.tails[edge]))
    if tail == relation:  # a yes-or-no column
        return tail
    if is_chinese:
        return f"{relation}：{tail}"
    phrase = PHRASES.get(key.removesuffix("s"))
    return f"{phrase} {tail}" if phrase else f"{relation}: {tail}"
