"""Cuts a turn into tokens, of which a name of several words is one, so that it is copied whole."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from talkrec.data.catalog import without_brackets
from talkrec.data.context import Turn
from talkrec.data.graph import Graph
from talkrec.text.templates import tokens_of

POSSESSIVE = "'s"
TURNS_KEPT, NAMES_KEPT = 4096, 65_536


class Said(NamedTuple):
    """One entry for each token."""

    keys: list[str]
    spellings: list[str]


@lru_cache(NAMES_KEPT)
def key_of(name: str) -> str:
    """The same however a name is spaced or capitalised."""
    return " ".join(tokens_of(name)).lower()


def spoken_name(graph: Graph, node: int) -> str:
    return without_brackets(graph.name(node))


class Phrases:
    """The ways to write some names that are not simply one token."""

    def __init__(self, names: Iterable[str]) -> None:
        exact = {key_of(name): name for name in names}
        self.spellings = {own: name for name in exact.values() for own in _variants(name)}
        self.spellings |= {key: name for key, name in exact.items() if " " in key}
        self._sizes: dict[str, set[int]] = {}
        for key in self.spellings:
            self._sizes.setdefault(key.partition(" ")[0], set()).add(key.count(" ") + 1)

    def longest_at(self, keys: Sequence[str], start: int) -> tuple[int, str]:
        """Its number of tokens, which is 0 if there is none, and its spelling."""
        for size in sorted(self._sizes.get(keys[start], ()), reverse=True):
            key = " ".join(keys[start : start + size])
            if start + size <= len(keys) and key in self.spellings:
                return size, self.spellings[key]
        return 0, ""


def said_in(turn: Turn, graph: Graph, *phrases: Phrases) -> Said:
    """The longest name wins. What the linker found is spelt as the graph has it."""
    plain, linked = _plain(turn)
    usable = [own for own in phrases if own.spellings]
    if not (linked or usable):
        return plain
    said, start = Said([], []), 0
    while start < len(plain.keys):
        names = [own.longest_at(plain.keys, start) for own in usable]
        if start in linked:
            names.insert(0, (linked[start][0], spoken_name(graph, linked[start][1])))
        size, name = max(names, key=lambda own: own[0], default=(0, ""))
        said.keys.append(key_of(name) if size else plain.keys[start])
        said.spellings.append(name if size else plain.spellings[start])
        start += size or 1
        if plain.keys[start - 1].endswith(POSSESSIVE) and not said.keys[-1].endswith(POSSESSIVE):
            said.keys.append(POSSESSIVE)
            said.spellings.append(POSSESSIVE)
    return said


@lru_cache(NAMES_KEPT)
def _variants(name: str) -> tuple[str, ...]:
    """The keys of a proper name without its full stops and commas, and of its possessive."""
    if not name[:1].isupper():
        return ()
    key = key_of(name)
    bare = " ".join(token for token in key.split(" ") if token not in (".", ","))
    return (*[bare] * (bare != key), key + POSSESSIVE, bare + POSSESSIVE)


@lru_cache(TURNS_KEPT)
def _plain(turn: Turn) -> tuple[Said, dict[int, tuple[int, int]]]:
    """Also, by its first token, each mention's number of tokens and its node."""
    tokens: list[str] = []
    linked, position = {}, 0
    for node, start, end in turn.mentions:
        if start >= position and (own := tokens_of(turn.text[start:end])):
            tokens += tokens_of(turn.text[position:start])
            linked[len(tokens)] = (len(own), node)
            tokens += own
            position = end
    tokens += tokens_of(turn.text[position:])
    return Said([token.lower() for token in tokens], tokens), linked
