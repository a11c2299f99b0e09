"""NKD (Liu et al., ACL 2018): matches facts, and spreads from them to similar entities."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from talkrec.data.graph import Triple
from talkrec.models.grounded.batches import Batch, Cues, turn_states, word_vectors
from talkrec.models.grounded.config import RecurrentConfig, Size, Words
from talkrec.models.grounded.gends import said_so_far
from talkrec.models.grounded.scenes import Symbols
from talkrec.models.grounded.speaker import Outlook, Speaker
from talkrec.models.grounded.writer import GroundedWriter
from talkrec.nn.attention import NEVER, Matcher
from talkrec.nn.recurrent import BiEncoder, Recurrent
from talkrec.text.knowledge import NAME
from talkrec.text.phrases import key_of, spoken_name
from talkrec.text.templates import PADDING

DIFFUSION_DIM, NEGATIVES = 24, 32
SLOT_GAIN, KEPT_AT_FIRST = 6.0, 4.0


class NKDConfig(RecurrentConfig):
    variant: Literal["ori", "gated", "atte"] = "gated"
    """One softmax with a mask; a gate with a mask; or one softmax with learnt attenuation."""
    facts: Size = 32
    similar: Size = 10
    """The entities that diffusion adds to the facts."""
    entities: Words = 2000
    """Diffusion chooses among this many of the graph's heads: those with the most facts."""
    context_turns: Size = 3
    context_tokens: Size = 96


class Diffusing(NamedTuple):
    emits: Tensor
    """The facts' targets, padded to a fixed number, and then the similar entities."""
    decoder: Any
    context: Tensor
    """`C`"""
    first: Tensor
    """`R_0` [replies, cells]"""
    tracker: Tensor
    """`R_t`"""
    losses: Tensor


class NKDNetwork(Speaker):
    pool: Tensor

    def __init__(self, config: NKDConfig, symbols: Symbols, pool: Sequence[int]) -> None:
        dim, word_dim, cells = config.dim, config.word_dim, config.facts + config.similar
        context = dim + 2 * word_dim
        super().__init__(
            config, symbols, dim if config.variant == "gated" else dim + context + cells
        )
        self.config, self.words, self.cues = config, word_vectors(config, symbols), Cues(word_dim)
        self.register_buffer("pool", torch.tensor([*pool, *[PADDING] * config.similar]), False)
        half = max(dim // 2, 1)
        self.for_state, self.for_knowledge = (BiEncoder("lstm", word_dim, half) for _ in range(2))
        self.match = Matcher(2 * half, word_dim, half)
        self.diffuse = Matcher(2 * half + word_dim, word_dim, DIFFUSION_DIM)
        self.context = Recurrent("lstm", 2 * half + 2 * word_dim, dim)
        self.decoder = Recurrent("lstm", word_dim + context + cells, dim)
        if config.variant == "gated":
            self.gate = nn.Linear(dim, 1)
        else:
            self.slots = nn.Linear(dim + context + cells, cells)
            # A slot starts out tied to its own coefficient, which few steps would not find.
            self.slots.weight.data[:, -cells:] += SLOT_GAIN * torch.eye(cells)
        if config.variant == "atte":
            self.attenuation = nn.Sequential(
                nn.Linear(dim + word_dim + 2 * cells, half),
                nn.Tanh(),
                last := nn.Linear(half, cells),
            )
            nn.init.constant_(last.bias, KEPT_AT_FIRST)

    def start(self, batch: Batch) -> Diffusing:
        vectors = self.words(batch.words)
        states, is_turn = turn_states(self.for_state, vectors, batch)
        asked, _ = turn_states(self.for_knowledge, vectors, batch)
        last = (torch.arange(len(asked), device=asked.device), is_turn.sum(1) - 1)
        facts = self.words(torch.stack([batch.sources, batch.relations, batch.targets])).mean(0)
        facts = facts + self.cues(batch)
        fact_logits = self.match(asked, self.match.keys(facts))
        fact_weights = fact_logits.sigmoid() * batch.is_fact[:, None]
        fact_means = fact_weights @ facts / fact_weights.sum(2, keepdim=True).clamp(min=1e-6)
        queries = torch.cat([asked, fact_means], 2)
        similar = self._similar(queries, batch, last)
        entity_logits = self._diffused(queries, similar)
        weights = entity_logits.sigmoid() * (similar != PADDING)
        means = (weights[..., None] * self.words(similar)).sum(2)
        means = means / weights.sum(2, keepdim=True).clamp(min=1e-6)
        _, [summary] = self.context.read(torch.cat([states, fact_means, means], 2), is_turn)
        room = (0, self.config.facts - batch.targets.shape[1])
        first = torch.cat([F.pad(fact_weights[last], room), weights[last]], 1)
        others = self.pool[torch.randint(len(self.pool), (len(asked), NEGATIVES * self.training))]
        logits = [fact_logits[last], entity_logits[last], self._diffused(queries[last], others)]
        return Diffusing(
            torch.cat([F.pad(batch.targets, room), similar[last]], 1),
            self.decoder.starting_at([summary]),
            torch.cat([summary, fact_means[last], means[last]], 1),
            first,
            first,
            _relevance_losses(
                torch.cat(logits, 1), torch.cat([batch.targets, similar[last], others], 1), batch
            ),
        )

    def advance(self, tokens: Tensor, state: Diffusing) -> tuple[Outlook, Diffusing]:
        words, context = self.words(tokens), state.context[:, None].expand(-1, tokens.shape[1], -1)
        if self.config.variant == "atte":
            hidden, trackers, decoder = self._attenuated(words, state)
        else:
            trackers = state.tracker[:, None] * ~said_so_far(tokens, state.emits)
            hidden, decoder = self.decoder(torch.cat([words, context, trackers], 2), state.decoder)
        state = state._replace(decoder=decoder, tracker=trackers[:, -1])
        if self.config.variant == "gated":
            scores = trackers.clamp(min=1e-9).log()
            return Outlook(hidden, scores, self.gate(hidden)[..., 0]), state
        hidden = torch.cat([hidden, context, trackers], 2)
        return Outlook(hidden, self.slots(hidden)), state

    def extra_losses(self, batch: Batch, hidden: Tensor, state: Diffusing) -> Tensor:
        return state.losses

    def _attenuated(self, words: Tensor, state: Diffusing) -> tuple[Tensor, Tensor, Any]:
        decoder, states, trackers = state.decoder, [], [state.tracker[:, None]]
        for word in words.split(1, 1):
            inputs = torch.cat([word, state.context[:, None], trackers[-1]], 2)
            hidden, decoder = self.decoder(inputs, decoder)
            kept = self.attenuation(
                torch.cat([hidden, word, state.first[:, None], trackers[-1]], 2)
            )
            states.append(hidden)
            trackers.append(kept.sigmoid() * trackers[-1])
        return torch.cat(states, 1), torch.cat(trackers[1:], 1), decoder

    def _diffused(self, queries: Tensor, entities: Tensor) -> Tensor:
        """The logit of each query [..., width] for its own entities [..., count]."""
        keys = self.diffuse.keys(self.words(entities)).flatten(0, -3)
        return self.diffuse(queries.flatten(0, -2)[:, None], keys).view(entities.shape)

    @torch.no_grad()
    def _similar(self, queries: Tensor, batch: Batch, last: tuple[Tensor, Tensor]) -> Tensor:
        """[replies, turns, similar]: the best entities that were not said, best first.

        In training, the last turn's list has those of the true reply that no fact gives.
        """
        keys = self.diffuse.keys(F.embedding(self.pool, self.words.table))
        scores = self.diffuse(queries, keys[None])
        is_new = (self.pool != PADDING) & ~self._is_in(batch.words)
        scores.masked_fill_(~is_new[:, None], NEVER)
        lifted = scores.clone()
        if self.training:
            lifted[last] -= NEVER * (
                is_new & self._is_in(batch.replies) & ~self._is_in(batch.targets)
            )
        best = lifted.topk(self.config.similar).indices
        kept, order = scores.gather(2, best).sort(descending=True)
        return self.pool[best.gather(2, order)] * (kept > NEVER)

    def _is_in(self, tokens: Tensor) -> Tensor:
        """[replies, pool]"""
        size = len(self.words.table)
        is_used = tokens.new_zeros(len(tokens), size + 1, dtype=torch.bool)
        return is_used.scatter_(1, tokens.clamp(max=size), True)[:, self.pool]


def _relevance_losses(logits: Tensor, entities: Tensor, batch: Batch) -> Tensor:
    """Binary cross-entropy against whether the true reply has each entity."""
    is_said = (entities[:, :, None] == batch.replies[:, None]).any(2).float()
    losses = F.binary_cross_entropy_with_logits(logits, is_said, reduction="none")
    return (losses * (entities != PADDING)).sum(1)


class NKD(GroundedWriter):
    """NKD: matches facts over several turns, and adds similar entities that no fact leads to."""

    Config: ClassVar[type[NKDConfig]] = NKDConfig
    presets = {  # noqa: RUF012
        "paper": {
            "dim": 1024,
            "word_dim": 512,
            "vocabulary": 30_000,
            "names": 30_000,
            "turns": None,
        }
        | {"cues": False, "facts": 20, "entities": 30_000, "learning_rate": 1e-3, "clip_norm": 5}
        | {"context_turns": 16, "context_tokens": 512, "word_prior": False}
    }
    config: NKDConfig

    def new_network(self) -> NKDNetwork:
        return NKDNetwork(self.config, self.symbols, list(self.name_spellings))

    def public_triples(self) -> Iterable[Triple]:
        return ((key, NAME, key) for key in map(key_of, self._pool))

    @cached_property
    def name_spellings(self) -> dict[int, str]:
        numbers = self.symbols.numbers
        return {numbers[key]: name for name in self._pool if (key := key_of(name)) in numbers}

    @cached_property
    def _pool(self) -> list[str]:
        counts = np.bincount(self.graph.heads, minlength=self.graph.num_nodes)
        heads = np.argsort(-counts, kind="stable")[: min(self.config.entities, (counts > 0).sum())]
        return [name for node in heads.tolist() if key_of(name := spoken_name(self.graph, node))]
