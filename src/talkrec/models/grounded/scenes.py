"""What a model reads for one reply, as tokens and facts, and the numbers that it knows them by."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import NamedTuple

from talkrec.data.context import Turn, shared_among
from talkrec.models.stages import State
from talkrec.text.knowledge import NAME, Fact
from talkrec.text.personal_details import MASK
from talkrec.text.phrases import Said, key_of
from talkrec.text.templates import SLOT, SPECIAL, usual_spellings

COPIED_SHARE = 0.95
GUESSED_SHARE = 0.02


class Scene(NamedTuple):
    turns: Sequence[Turn]
    said: Sequence[Said]
    """One for each turn."""
    facts: Sequence[Fact]
    reply: Said
    """The true one, where it is known."""

    @property
    def said_keys(self) -> set[str]:
        return {key for own in self.said for key in own.keys}


class Symbols:
    """The special tokens and the words that can be said, then relations, then other names."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.spellings: list[str] = state["spellings"]
        self.keys: list[str] = [*state["words"], *state["relations"], *state["names"]]
        self.numbers = {key: number for number, key in enumerate(self.keys)}
        self.words, self.relations = len(self.spellings), len(state["relations"])
        self.only_copied: list[int] = state["only_copied"]
        """Words that replies had from facts, and so must not say once the facts have changed."""
        self.has_capitals: bool = state["has_capitals"]
        self.may_guess: bool = state["may_guess"]
        """Whether the training replies had guesses, as when any restaurant will do."""

    def __len__(self) -> int:
        return len(self.keys)

    @classmethod
    def learnt(
        cls,
        scenes: Sequence[tuple[object, Scene]],
        most_words: int,
        most_names: int,
        public: Iterable[tuple[str, str, str]] = (),
    ) -> Symbols:
        """From each scene's speaker and the scene. What only one person used is left out.

        `public` triples are no customer's, and all their keys are kept.
        """
        sayings = [(who, said) for who, scene in scenes for said in (*scene.said[-1:], scene.reply)]
        words = _storable(shared_among((who, said.keys) for who, said in sayings))[:most_words]
        kinds = shared_among((who, [fact.relation for fact in own.facts]) for who, own in scenes)
        names = shared_among(
            (who, [key for fact in scene.facts for key in (fact.source, fact.target)])
            for who, scene in scenes
        )
        relations, known = {NAME, *kinds}, set(words)
        others = [key for key in _storable(names) if key not in known][:most_names]
        for head, relation, tail in public:
            relations.add(relation)
            others += (head, tail)
        spelling = _spellings([said for _, said in sayings])
        replies = [scene.reply.spellings for _, scene in scenes]
        openings = Counter(own[0][0].isupper() for own in replies if own[0][0].isalpha())
        only_copied = _only_copied(scene for _, scene in scenes)
        usual = known | relations
        verdicts = Counter(is_guess(own, own.reply.keys, usual) for _, own in scenes)
        return cls(
            {
                "words": [*SPECIAL, *words],
                "spellings": [*SPECIAL, *map(spelling.__getitem__, words)],
                "relations": sorted(relations),
                "names": [key for key in dict.fromkeys(others) if key not in known],
                "only_copied": [
                    n for n, key in enumerate(words, len(SPECIAL)) if key in only_copied
                ],
                "has_capitals": openings[True] > openings[False],
                "may_guess": verdicts[True] > GUESSED_SHARE * verdicts[False],
            }
        )


class Numbering(dict[str, int]):
    """One scene's keys. An unknown key gets a number past the symbols, by which it is copied."""

    def __init__(self, symbols: Symbols) -> None:
        self._symbols, self._next = symbols.numbers, len(symbols)

    def __missing__(self, key: str) -> int:
        number = self[key] = self._symbols.get(key, self._next)
        self._next += number == self._next
        return number


def is_guess(scene: Scene, reply: Sequence[str], known: Container[str]) -> bool | None:
    """Whether a reply's names have nothing to stand on. None if it has no name.

    A copied name needs a known relation, among facts of which something was said. With no facts
    at all, any unknown word is a guess.
    """
    if not scene.facts:
        return True if any(key not in known for key in reply) else None
    said = scene.said_keys
    copied = [fact for fact in scene.facts if fact.target not in said and fact.target in reply]
    if not copied:
        return None
    is_about_them = any(fact.source in said or fact.target in said for fact in scene.facts)
    return not (is_about_them and any(fact.relation in known for fact in copied))


def _storable(keys: Iterable[str]) -> list[str]:
    return [key for key in keys if MASK not in key and key != SLOT.lower()]


def _spellings(sayings: Sequence[Said]) -> Mapping[str, str]:
    seen = {key: own for said in sayings for key, own in zip(*said, strict=True)}
    usual = usual_spellings(said.spellings for said in sayings).values()
    return seen | {key_of(spelling): spelling for spelling in usual}


def _only_copied(scenes: Iterable[Scene]) -> set[str]:
    said, copied = Counter[str](), Counter[str]()
    for scene in scenes:
        said.update(scene.reply.keys)
        targets = {fact.target for fact in scene.facts}
        copied.update(key for key in scene.reply.keys if key in targets)
    return {key for key, count in copied.items() if count >= COPIED_SHARE * said[key]}
