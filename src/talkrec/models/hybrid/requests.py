"""What a user's turn asks for: entities such as an author or a genre, and topic words."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from talkrec.data.context import Turn
from talkrec.text.terms import Analyser
from talkrec.text.words import blanked

# From a word that turns something down, to the end of its clause.
TURNED_DOWN = re.compile(
    r"(?:\b(?:no|not|never|nothing|without|except|hates?|dislikes?|avoid|(?:tired|sick) of"
    r"|(?:anything|everything) but|(?:other|rather) than|instead of|forget|dont|cant)\b|n['’]t\b"
    r"|不|别|除了|讨厌).*?(?=[.,;!?\n，。；！？]|\bbut\b|\bi (?:want|like|love|prefer)\b|$)",
    re.IGNORECASE,
)
CLAUSE = r"(?P<topic>.+?)(?=[.,;!?\n，。；！？]|\b(?:but|like|that|to|for|because|so|if|i|you)\b|$)"
# "about X" states a subject outright. What follows "I want" may be one, or may be small talk.
SUBJECT = re.compile(
    r"(?:(?<!what )(?<!how )(?<!heard )(?<!talk )(?<!know )(?<!sure )\babout|\binvolving|\bset in"
    rf"|\bsomething (?:with|on|by)|关于)\s*{CLAUSE}",
    re.IGNORECASE,
)
WANTED = re.compile(
    r"(?:\b(?:want|need|looking for|mood for|recommend|suggest|show me|find|give me|prefer"
    r"|(?:i['’]?d|would) like|(?:what|how) about)(?: to \w+)?\b|\b(?:something|anything|any)\b"
    rf"|^\W*(?:an?|some)\b|想[看要听读吃去]?|推荐|有没有){CLAUSE}",
    re.IGNORECASE,
)
MORE = re.compile(
    r"\b(?:(?:any|some)thing else|what else|(?:any|some) ?more|another)\b|还有|再来|别的", re.I
)
ASKS_FOR_NEXT = re.compile(
    r"(?:\b(?:want|need|looking for|mood for|something|anything|else|more|other|any)\b"
    r"|想|推荐|有没有)"
    r"[^.!?\n]{0,40}$",
    re.IGNORECASE,
)
MAX_TEXT_LENGTH = 2000
"""Of a longer turn, the words before these last characters are not read."""
MAX_BARE_REQUEST_LENGTH = 40
# Words that frame a request and say nothing of its subject.
FRAME = """
    recommend recommendation suggest suggestion looking want need mood prefer please thanks thank
    hello hi hey ok okay yes yeah sure something anything another other else similar kind type sort
    maybe actually instead rather really good great nice best favorite favourite interested idea
    show find give tell help watch read listen play buy seen heard enjoy today tonight tomorrow
    lot bit little few either both also anymore right now watching set
    new newer old older recent cool
    movie film book novel story song album product item thing stuff place title genre
    推荐 想要 有没有 关于 电影 小说 喜欢 一部 一本 一首 一些 一点 故事 书 歌 片 谢谢 你好 看看 比较
"""
MIN_TOPIC_RARITY = 3.15


class Request(NamedTuple):
    entities: tuple[int, ...] = ()
    topics: tuple[str, ...] = ()
    """Terms."""
    subjects: tuple[str, ...] = ()
    """Those of the topics that were stated outright."""
    is_aside: bool = False
    """It may only describe an item that the turn names, as in "comedies like X"."""


class RequestReader:
    def __init__(self, analyser: Analyser) -> None:
        self.analyser = analyser
        self.frame = {analyser.stem(word) for word in FRAME.split()}

    def read(self, turn: Turn, *, alone: bool) -> Request:
        """A turn that is `alone` in its conversation may be bare search words."""
        refused = [match.span() for match in TURNED_DOWN.finditer(turn.text)]
        entities = dict.fromkeys(
            node
            for node, start, _ in turn.mentions
            if node not in turn.items and not any(low <= start < high for low, high in refused)
        )
        named = (mention[1:] for mention in turn.mentions)
        text = blanked(turn.text, [*refused, *named])[-MAX_TEXT_LENGTH:]
        subjects = self._terms(match["topic"] for match in SUBJECT.finditer(text))
        wanted: tuple[str, ...] = ()
        # Beside a title, other words describe that item more often than the one that is wanted.
        if not turn.items:
            is_bare = alone and len(text) <= MAX_BARE_REQUEST_LENGTH
            phrases = [match["topic"] for match in WANTED.finditer(text)]
            wanted = self._terms(phrases or [text] * is_bare)
        titles_end = max((end for node, _, end in turn.mentions if node in turn.items), default=0)
        asks = any(
            node in entities and ASKS_FOR_NEXT.search(turn.text, max(titles_end, start - 60), start)
            for node, start, _ in turn.mentions
        )
        topics = tuple(dict.fromkeys(subjects + wanted))
        return Request(tuple(entities), topics, subjects, bool(turn.items) and not asks)

    def _terms(self, phrases: Iterable[str]) -> tuple[str, ...]:
        return tuple(
            term
            for phrase in phrases
            for word in self.analyser.words(phrase)
            if (term := self.analyser.stem(word)) not in self.frame
            and self.analyser.lexicon.rarity([word]) > MIN_TOPIC_RARITY
            and not (word.isascii() and len(word) < 3)
        )
