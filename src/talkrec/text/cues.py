"""What the surroundings of a phrase say about whether it is a name, as log10 odds."""

import re

YEAR = re.compile(r"1[5-9]\d\d|20\d\d")
OPENING_QUOTES = frozenset('"“《「『*')
CLOSING_QUOTES = frozenset('"”》」』*')
SENTENCE_END = re.compile(r"[.!?\n。]")
NEXT_NAME = re.compile(r" (?!Is |Was |And |Or )[A-Z][a-z]")
CAPITAL = re.compile(r"\b(?!I\b)[A-ZÀ-Þ]")


def _weigh(*groups: tuple[float, str]) -> dict[str, float]:
    return {word: weight for weight, words in groups for word in words.split()}


BEFORE = _weigh(
    (2.0, "called titled named"),
    (1.3, "loved liked enjoyed hated watched seen saw rewatched read reread finished played heard"),
    (1.3, "recommend suggest try tried bought ordered visited"),
    (1.0, "like love enjoy hate watch watching reading maybe perhaps"),
    (1.5, "by starring"),
    (0.7, "about also especially"),
    (0.3, "or and as see than is was"),
    (-0.7, "the that this"),
    (-1.5, "a an my your his her their our its some any no very so too really more most not"),
    (-1.5, "good great i you we they he she im youre am be been have had get will would can could"),
    (-1.5, "dont didnt do did for other new old those these kind type pretty"),
)
TWO_BEFORE = _weigh(
    (2.0, "喜欢 看过 读过 听过 去过 推荐 知道 类似 试试 叫做"),
    (1.0, "aboutthe likethe seenthe lovedthe likedthe watchedthe trythe enjoyedthe"),
    (0.7, "thenew theold theoriginal thelatest"),
    (1.3, "similarto checkout suchas howabout whatabout heardof fanof favoriteis favouriteis"),
    (3.1, "themovie thefilm thebook thenovel thesong thealbum thegame theshow"),
)
AFTER = _weigh(
    (0.7, "is was"),
    (0.3, "and or yet"),
    (-0.7, "of to the a me you them"),
)
TWO_AFTER = _weigh((2.0, "这部 这本 这首 这个 那部 那本 那首"))


def cue_strength(
    text: str, start: int, end: int, words: list[str], pieces: list[str], first: int, last: int
) -> float:
    """Weighs the neighbours, quotes and capitals of the phrase from word `first` to `last`.

    The phrase is `text[start:end]`; `words` and `pieces` come from `split_words`.
    """
    gap_before, gap_after = pieces[2 * first], pieces[2 * last + 2]
    if gap_before == "'" and words[first] == "s":
        return -9.0
    before = 0.0
    if first and gap_before in (" ", ""):
        pair = words[first - 2] + words[first - 1] if first > 1 else ""
        before = TWO_BEFORE.get(pair) or BEFORE.get(words[first - 1], 0.0)

    after = 0.3
    if last + 1 < len(words):
        following = words[last + 1]
        if len(following) == 4 and YEAR.fullmatch(following):
            after = 5.5 if "(" in gap_after else 3.4
        elif gap_after in (" ", "", "'"):
            pair = "".join(words[last + 1 : last + 3])
            after = TWO_AFTER.get(pair) or AFTER.get(following, 0.0)

    strength = before + after
    typed = text[start:end]
    if not typed.islower() and len(typed) > 1:
        opens_sentence = not first or SENTENCE_END.search(gap_before)
        if first == last and NEXT_NAME.match(text, end):
            strength -= 1.0  # the start of some longer name
        elif CAPITAL.search(typed, 1 if opens_sentence else 0):
            strength = max(before, 0) + max(after, 0) + (1.6 if typed.isupper() else 2.2)
    if gap_before[-1:] in OPENING_QUOTES and not CLOSING_QUOTES.isdisjoint(gap_after[:2]):
        strength = max(strength, 0) + 4.0
    return strength
