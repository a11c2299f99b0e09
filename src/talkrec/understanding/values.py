"""Which of the catalogue's values a phrase covers: "romance" covers "Romance Film"."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from talkrec.data.catalog import without_brackets
from talkrec.data.graph import Graph
from talkrec.text.name_index import MIN_TYPO_LENGTH
from talkrec.text.names import other_number, surname_of
from talkrec.text.words import UNSPACED_RUN, Lexicon, words_of
from talkrec.understanding.columns import PEOPLE
from talkrec.understanding.meaning import Value
from talkrec.understanding.vocabulary import Phrase, PhraseTable, vocabulary

MAX_VALUES = 2000
"""Of a column with more, only what the linker finds is understood."""
MAX_WORDS = 8
MIN_PART_RARITY = 4.3
MIN_CHARACTER_RARITY = 4.6
MIN_CLIPPED_RARITY = 4.6
MIN_SURNAME_RARITY = 5.2
ENDING = re.compile(r"(?<=\w{7})ers?$|(?<=\w{3})(?:ies|ing|ion|ed|e|y|(?<!s)s)$")
PLACE_ENDING = re.compile(r"(?<=\w{3})(?:side|front)$")  # the "lake" of "Lakeside"
DOUBLED = re.compile(r"(\w)\1$")

Edge = tuple[str, int]
"""A relation and the node that it leads to."""


class Cover(NamedTuple):
    values: tuple[Value, ...]
    """Several where one word says several things, as "romcom" does."""
    is_flipped: bool = False
    """The values are the phrase's opposite: "gluten" covers only "gluten free"."""
    is_whole: bool = True
    needs_capital: bool = False
    """An everyday word that is also somebody's surname."""
    is_everyday: bool = False


class ValueIndex:
    def __init__(self, graph: Graph, lexicon: Lexicon, kinds: Mapping[str, str]) -> None:
        self.graph, self._lexicon, self._kinds = graph, lexicon, kinds
        self._is_of_item = (graph.heads < graph.num_items) & (graph.tails >= graph.num_items)
        self._whole: dict[Phrase, set[Edge]] = defaultdict(set)
        self._parts: dict[Phrase, set[Edge]] = defaultdict(set)
        self._opposites: dict[Phrase, set[Edge]] = defaultdict(set)
        self._surnames: dict[Phrase, set[Edge]] = defaultdict(set)
        self._endings: dict[Phrase, set[Edge]] = defaultdict(set)
        """The "pop" of "Britpop"."""
        self._of_people: set[str] = set()
        self._categories: set[str] = set()
        self._short: set[Phrase] = set()
        self._heads: Counter[Phrase] = Counter()
        self._characters: dict[str, set[Edge]] = defaultdict(set)
        cells = graph.catalog.attributes.values() if graph.triples else ()
        self._stated = {name.casefold() for own in cells for cell in set(own) for name in cell}
        aliases = defaultdict(list)
        for node, alias in graph.aliases:
            aliases[node].append(alias)
        for relation, nodes in self._columns():
            names = [without_brackets(graph.name(node)) for node in nodes]
            are_people = kinds[relation] in PEOPLE if relation in kinds else self._are_people(names)
            (self._of_people if are_people else self._categories).add(relation)
            for node, name in zip(nodes, names, strict=True):
                for spelling in (name, *aliases[node]):
                    self._add(spelling, (relation, node), are_people)
                if 2 <= len(name) <= 4 and UNSPACED_RUN.fullmatch(name) and not are_people:
                    self._add_character(name, (relation, node), is_named=relation in kinds)
        self.characters = {
            character: Cover((self._value(edges, (character,)),))
            for character, edges in self._characters.items()
            if lexicon.rarity([character]) >= MIN_PART_RARITY or len(character) == 1
        }
        """Short Chinese words for a value: 辣 for 麻辣, 红 for 红色, 裙子 for 连衣裙."""
        covers = self._covers()
        self.phrases = PhraseTable(covers)
        self._by_stem = {
            _stem(p[0]): c
            for p, c in covers.items()
            if len(p) == 1 and c.is_whole and c.values[0].column not in self._of_people
        }
        self._spellings = {"".join(phrase): cover for phrase, cover in covers.items()}
        self._long_spellings = [s for s in self._spellings if len(s) >= MIN_TYPO_LENGTH]
        self.respell = lru_cache(10_000)(self._respell)

    def of_node(self, node: int) -> Value | None:
        """An entity that the linker found. None if no item leads to it."""
        graph = self.graph
        edges = graph.edges_at(node)[1]
        kinds = np.unique(graph.kinds[edges[self._is_of_item[edges]]]).tolist()
        relations = tuple(graph.relations[kind] for kind in kinds)
        return Value(graph.name(node), relations, frozenset({node})) if kinds else None

    def is_indexed(self, value: Value) -> bool:
        """Whether `phrases` has every way to name it, so that the linker's guess adds nothing."""
        return self._categories.issuperset(value.relations)

    def is_stated(self, value: Value) -> bool:
        """Whether a column has it. Further triples are too patchy to say what an item lacks."""
        return not self._stated or not value.nodes or any(map(self._is_stated, value.nodes))

    def _is_stated(self, node: int) -> bool:
        return self.graph.name(node).casefold() in self._stated

    def _columns(self) -> Iterator[tuple[str, list[int]]]:
        """The catalogue's columns or, if it has none, the relations that lead from its items."""
        graph = self.graph
        for kind, relation in enumerate(graph.catalog.attributes or graph.relations):
            nodes = np.unique(graph.tails[self._is_of_item & (graph.kinds == kind)])
            if len(nodes) <= MAX_VALUES:
                yield relation, nodes.tolist()

    def _are_people(self, names: Sequence[str]) -> bool:
        """ "Bath Toys" is shaped like a person's name too, but its last word is an everyday one."""
        rarities = [self._lexicon.rarity(own) for own in map(surname_of, names) if own]
        return (
            len(rarities) > 0.8 * len(names) > 12
            and float(np.median(rarities)) > MIN_SURNAME_RARITY
        )

    def _add(self, name: str, edge: Edge, is_person: bool) -> None:
        words, known = tuple(words_of(name)), vocabulary()
        if not 0 < len(words) <= MAX_WORDS or name.endswith("。"):
            return
        core = words if is_person else _without_generic(words)
        self._whole[core].add(edge)
        self._whole[words].add(edge)
        if is_person:
            self._surnames[surname_of(name) or words].add(edge)
            given = tuple(words_of(name.partition("·")[0])) if "·" in name else words[:1]
            if len("".join(given)) > 2 and "".join(given) not in self._lexicon.frequencies:
                self._surnames[given].add(edge)  # "Keanu", 阿加莎
            return
        is_negated = core[:1] in known.negating_prefixes
        if len(core) > 1 and (is_negated or core[-1:] in known.negating_suffixes):
            self._opposites[core[1:] if is_negated else core[:-1]].add(edge)
            return
        for short in self._short_forms(name, words, is_flag=name == edge[0]):
            self._parts[short].add(edge)
            self._short.add(short)
        self._heads[core[-1:]] += 1
        for size in range(3, len(core[-1]) - 2):
            front, back = core[-1][:size], core[-1][size:]
            if front in self._lexicon.frequencies and (front,) not in known.negating_prefixes:
                self._endings[back,].add(edge)
        for first in range(len(core)):
            for last in range(first, len(core)):
                self._parts[core[first : last + 1]].add(edge)

    def _short_forms(self, name: str, words: Phrase, *, is_flag: bool) -> Iterator[Phrase]:
        """ "Prog rock", "action cam", 青旅 for 青年旅舍, 含早 for 含早餐."""
        if not name.isascii():
            yield from [words[:-1]] * (is_flag and len(words) > 2)
            is_free = "".join(words[::2]) not in self._lexicon.frequencies
            yield from [words[::2]] * (len(words) == 4 and is_free)
        elif len(words) == 1 and (root := PLACE_ENDING.sub("", words[0])) != words[0]:
            yield (root,)
        elif len(words) == 2:
            for size in (3, 4):
                yield from [(words[0][:size], words[1])] * (len(words[0]) > 6)
                yield from [(words[0], words[1][:size])] * (len(words[1]) > 5)

    def _add_character(self, name: str, edge: Edge, *, is_named: bool) -> None:
        known = vocabulary()
        if (name[1:],) in known.generic:
            self._characters[name[0]].add(edge)
        elif (name[0],) not in known.negating_prefixes and (name[-1],) not in known.generic:
            self._characters[name[-1] + "子"].add(edge)
            if not is_named and self._lexicon.rarity([name[-1]]) >= MIN_CHARACTER_RARITY:
                self._characters[name[-1]].add(edge)

    def _covers(self) -> dict[Phrase, Cover]:
        """From the weakest claim on a phrase to the strongest."""
        known, covers = vocabulary(), {}
        for phrase, edges in self._opposites.items():
            for spelling in (phrase, *known.synonyms.get(phrase, ())):
                covers[spelling] = Cover((self._value(edges),), is_flipped=True)
        for phrase, edges in self._surnames.items():
            is_common = phrase[0].isascii() and self._lexicon.rarity(phrase) < MIN_SURNAME_RARITY
            covers[phrase] = Cover((self._value(edges),), False, False, is_common)
        for phrase, edges in self._parts.items():
            is_brand = all(self._kinds.get(relation) == "maker" for relation, _ in edges)
            if is_brand and self._lexicon.rarity(phrase) < MIN_CLIPPED_RARITY:
                continue
            if phrase in self._short or self._stands_alone(phrase):
                covers[phrase] = Cover((self._value(edges, phrase),), is_whole=False)
        for phrase in [*self._whole, *known.synonyms]:
            core = _without_generic(phrase)
            spellings = (phrase, core, *known.synonyms.get(phrase, known.synonyms.get(core, ())))
            if edges := {edge for spelling in spellings for edge in self._covered(spelling)}:
                is_everyday = self._lexicon.rarity(phrase) < MIN_PART_RARITY
                covers[phrase] = Cover((self._value(edges, phrase),), is_everyday=is_everyday)
        for phrase, (opposite,) in known.opposites.items():
            if phrase not in covers and opposite in covers:
                covers[phrase] = covers[opposite]._replace(is_flipped=True)
        for phrase, parts in known.compounds.items():
            is_own = phrase in covers and self.is_stated(covers[phrase].values[0])
            if not is_own and all(part in covers for part in parts):
                covers[phrase] = Cover(tuple(covers[part].values[0] for part in parts))
        for phrase, cover in list(covers.items()):
            if phrase[-1].isascii() and phrase not in self._surnames:
                covers.setdefault((*phrase[:-1], other_number(phrase[-1])), cover)
                covers.setdefault(("".join(phrase),), cover)
        return {p: c for p, c in covers.items() if len(p) > 1 or not self._is_grammar(p[0])}

    def _covered(self, phrase: Phrase) -> set[Edge]:
        """A phrase that is a whole value in some columns covers nothing in the others."""
        forms = (phrase, (*phrase[:-1], other_number(phrase[-1])))
        whole = {edge for form in forms for edge in self._whole.get(form, ())}
        parts = {edge for form in forms for edge in self._parts.get(form, ())}
        parts.update(edge for form in forms if whole for edge in self._endings.get(form, ()))
        relations = {relation for relation, _ in whole}
        return whole | {edge for edge in parts if not whole or edge[0] in relations}

    def _stands_alone(self, part: Phrase) -> bool:
        """Whether part of a value says enough: "fantasy" does, and "new" of "New Age" does not."""
        known = vocabulary()
        if part in known.generic or part in known.tags or part[0].isdigit():
            return False
        if UNSPACED_RUN.match(part[0]):
            return len(part) > 2 or (len(part) == 2 and "".join(part) in self._lexicon.frequencies)
        if part[:1] in known.generic or part[-1:] in known.generic:
            return False
        return self._lexicon.rarity(part) >= MIN_PART_RARITY - 0.4 * min(self._heads[part], 2)

    def _is_grammar(self, word: str) -> bool:
        return word.isascii() and (len(word) < 2 or self._lexicon.frequencies.get(word, 0) > 8e-4)

    def _value(self, edges: Iterable[Edge], phrase: Phrase = ()) -> Value:
        """Named by its shortest value, unless that says more than the phrase does."""
        relations, nodes = zip(*sorted(edges), strict=True)
        stated = set(filter(self._is_stated, nodes)) or set(nodes)
        name = min(map(self.graph.name, sorted(stated)), key=len)
        if len(stated) > 1 and phrase and not self._whole.get(phrase):
            name = ("" if UNSPACED_RUN.match(phrase[0]) else " ").join(phrase)
        ordered = tuple(r for r in self.graph.relations if r in relations)
        return Value(name, ordered, frozenset(nodes))

    @cached_property
    def _stems(self) -> list[str]:
        return sorted(self._by_stem)

    def _respell(self, word: str, before: str = "") -> Cover | None:
        """Another form of a value, or a value with a typo, perhaps begun by the word `before`."""
        if not before and len(stem := _stem(word)) > 3 and stem in self._by_stem:
            return self._by_stem[stem]
        clipped = word.removesuffix("s")  # "cert", "stats"
        if not before and len(clipped) > 3 and self._lexicon.rarity([word]) >= MIN_CLIPPED_RARITY:
            first, last = (bisect_left(self._stems, clipped + end) for end in ("", "\U0010ffff"))
            whole = [stem for stem in self._stems[first:last] if len(stem) > len(word) + 1]
            if len(whole) == 1:
                return self._by_stem[whole[0]]
        is_known = self._lexicon.frequencies.keys() >= {word, before or word}
        if before and self._lexicon.is_function_word(word):
            return None
        if is_known or len(before + word) < MIN_TYPO_LENGTH or not word.isascii():
            return None
        nearest = process.extractOne(
            before + word, self._long_spellings, scorer=OSA.distance, score_cutoff=1
        )
        if nearest and self._spellings[nearest[0]].needs_capital:
            return None
        if nearest is None or nearest[0][0] != (before + word)[0] or nearest[0] in (word, before):
            return None
        return self._spellings[nearest[0]]


def _stem(word: str) -> str:
    return DOUBLED.sub(r"\1", ENDING.sub("", word))


def _without_generic(words: Sequence[str]) -> Phrase:
    generic, core = vocabulary().generic, tuple(words)
    shortest = 2 if UNSPACED_RUN.match(core[0]) else 1
    for size in (2, 1):
        if len(core) - size >= shortest and core[-size:] in generic:
            core = core[:-size]
        if len(core) - size >= shortest and core[:size] in vocabulary().prefixes:
            core = core[size:]
    return core
