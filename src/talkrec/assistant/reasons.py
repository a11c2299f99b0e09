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
CAUSES = {
    "en": {
        "popular": "often recommended",
        "chats": "fits what was recommended in similar conversations",
        "liked": "liked by many people",
        "connected": "well connected in the catalogue",
        "topic": "its text matches what you asked for",
        "words": "its text has words that you used",
        "meaning": "its text is among the nearest in meaning to what you said",
        "similar": "its text is like that of what came up before",
        "together": "often comes up together with what was named",
        "ratings": "liked by people who liked what was named",
        "history": "close to what came up in your earlier conversations",
        "limits": "meets your limits",
        "none": "a general suggestion, with no link to what you said",
    },
    "zh": {
        "popular": "经常被推荐",
        "chats": "与相似对话中的推荐相符",
        "liked": "很多人喜欢",
        "connected": "在目录中关联较多",
        "topic": "内容符合你的要求",
        "words": "内容包含你用过的词",
        "meaning": "内容与你所说的较为接近",
        "similar": "内容与提到的相近",
        "together": "经常与提到的一起出现",
        "ratings": "喜欢提到的那些的人也喜欢它",
        "history": "与你以前聊过的相近",
        "limits": "符合你的条件",
        "none": "一般性的推荐，与你所说的没有直接关联",
    },
}


def word_cause(cause: str, language: str) -> str:
    return CAUSES.get(language, CAUSES["en"])[cause]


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
