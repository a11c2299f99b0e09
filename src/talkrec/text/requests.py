"""What a user's turn asks for: entities such as an author or a genre, and topic words."""

import re
from typing import NamedTuple

from talkrec.data.context import Turn
from talkrec.text.terms import Analyser

# From a word that turns something down, to the end of its clause.
TURNED_DOWN = re.compile(
    r"(?:\b(?:no|not|never|nothing|without|except|hates?|dislikes?|avoid|(?:tired|sick) of"
    r"|(?:anything|everything) but|(?:other|rather) than|instead of|forget|dont|cant)\b|n['’]t\b"
    r"|不|别|除了|讨厌).*?(?=[.,;!?\n，。；！？]|\bbut\b|\bi (?:want|like|love|prefer)\b|$)",
    re.IGNORECASE,
)
ASKING = re.compile(
    r"\b(?:want|need|looking|mood|recommend\w*|suggest\w*|something|anything|any|show|find|give"
    r"|got|about|prefer|please|instead|i['’]?d like|would like)\b|^\W*(?:an?|some)\b"
    r"|想|要|推荐|有没有|关于|来[一点个]",
    re.IGNORECASE,
)
# Words that frame a request and say nothing of its subject.
FRAME = """
    recommend recommendation suggest suggestion looking want need mood prefer please thanks thank
    hello hi hey ok okay yes yeah sure something anything another other else similar kind type sort
    maybe actually instead rather really good great nice best favorite favourite interested idea
    show find give tell help watch read listen play buy seen heard enjoy today tonight tomorrow
    movie film book novel story song album product item thing stuff place title genre
    推荐 想要 有没有 关于 电影 小说 喜欢 一部 一本 一首 一些 一点 故事 谢谢 你好 看看 比较
"""
MIN_TOPIC_RARITY = 3.15


class Request(NamedTuple):
    entities: tuple[int, ...] = ()
    topics: tuple[str, ...] = ()
    """Terms."""


class RequestReader:
    def __init__(self, analyser: Analyser) -> None:
        self.analyser = analyser
        self._frame = {analyser.stem(word) for word in FRAME.split()}

    def read(self, turn: Turn, *, opens: bool) -> Request:
        """`opens` says that this is the user's first turn, where bare words are a request too."""
        refused = [match.span() for match in TURNED_DOWN.finditer(turn.text)]
        entities = (
            node
            for node, start, _ in turn.mentions
            if node not in turn.items and not any(low <= start < high for low, high in refused)
        )
        topics: list[str] = []
        # Beside a title, other words describe that item more often than the one that is wanted.
        if not turn.items and (opens or ASKING.search(turn.text)):
            characters = list(turn.text)
            for start, end in [*refused, *(mention[1:] for mention in turn.mentions)]:
                characters[start:end] = " " * (end - start)
            topics = [
                term
                for word in self.analyser.words("".join(characters))
                if (term := self.analyser.stem(word)) not in self._frame
                and self.analyser.lexicon.rarity([word]) > MIN_TOPIC_RARITY
            ]
        return Request(tuple(dict.fromkeys(entities)), tuple(dict.fromkeys(topics)))
