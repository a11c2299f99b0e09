"""The ReDial model (Li et al., NeurIPS 2018): sentiment, an autoencoder and a switching decoder."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from talkrec.data.context import Context
from talkrec.models.autorec import AutoRec, AutoRecConfig, AutoRecNetwork
from talkrec.models.base import TrainingData
from talkrec.models.neural.recommender import MIN_RANKING_STEPS, Batch
from talkrec.models.neural.reply_network import Head, Prompt, ReplyNetwork
from talkrec.models.neural.writer import NeuralWriter, ReplyConfig
from talkrec.models.redial.sentiment import MAX_TURNS, NOT_SAID, YES, Sentiment, verdicts_in
from talkrec.models.stages import GradientStage, Runner, State, batch_size_for, nest, part, without
from talkrec.nn.bags import Bags
from talkrec.nn.lists import Indices
from talkrec.nn.recurrent import BiEncoder, final_states
from talkrec.nn.weights import arrays_of, tensors_in
from talkrec.text.templates import ASSISTANT, ITEM, USER, Vocabulary

MIN_SENTIMENT_STEPS = 400
"""Its loss stays level for the first hundred steps or more, so small datasets get more passes."""


class ReDialConfig(ReplyConfig, AutoRecConfig):
    sentiment_dim: Annotated[int, Field(ge=1, le=4096)] = 24
    """Width of the network that reads what the user likes."""
    sentiment_epochs: NonNegativeInt = 2
    """Its fewest passes over the chats with `liked` labels. With 0, every mention is a liking."""
    sentiment_batch_size: PositiveInt = 32
    """Conversations in one of its steps."""
    sentiment_learning_rate: PositiveFloat = 1e-2
    """Its step size."""
    denoising_epochs: NonNegativeInt = 1
    """Passes of the autoencoder over `ratings.csv`, and then over the chats' `liked` labels."""


class Denoising(nn.Module):
    """Rebuilds all `n` ratings of a user from a random 1 to `n - 1` of them."""

    def __init__(self, network: AutoRecNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: Batch) -> Tensor:
        assert batch.weights is not None
        items, ratings = batch.entities, batch.weights.values
        draws = torch.rand_like(ratings, dtype=torch.float64)
        places = (items.owners + draws).argsort().argsort() - items.offsets[items.owners]
        kept = (
            1 + (torch.rand(len(items.offsets), device=draws.device) * (items.sizes() - 1)).long()
        )
        shown = batch.weights._replace(values=ratings * (places < kept[items.owners]))
        rebuilt = items.pick(self.network.scores(batch._replace(weights=shown))).sigmoid()
        return items.total((rebuilt - ratings) ** 2)


class RecurrentState(NamedTuple):
    hidden: Tensor
    context: Tensor


class SwitchingDecoder(ReplyNetwork):
    """`P(word) = d_t softmax(W h_t + b)`; `P([ITEM]) = 1 - d_t`, which the ranking shares out."""

    def __init__(self, num_tokens: int, dim: int) -> None:
        super().__init__()
        self.embeddings = nn.Parameter(torch.randn(num_tokens, dim) * 0.3)
        self.utterance, self.conversation = BiEncoder("gru", dim, dim), nn.GRU(2 * dim, dim)
        self.decoder = nn.GRU(dim, dim, batch_first=True)
        self.switch, self.words = nn.Linear(2 * dim, 1), nn.Linear(dim, num_tokens)

    def start(self, prompt: Prompt) -> tuple[Any, Head]:
        turns, contexts = prompt.tokens.split_before(
            (prompt.tokens.values == USER) | (prompt.tokens.values == ASSISTANT)
        )
        utterances = self.utterance(self.embeddings, turns)
        context = final_states(self.conversation, utterances, contexts)
        return RecurrentState(context, context), self.head

    def advance(self, tokens: Tensor, state: RecurrentState) -> tuple[Tensor, RecurrentState]:
        states, last = self.decoder(F.embedding(tokens, self.embeddings), state.hidden[None])
        return states, RecurrentState(last[0], state.context)

    def head(self, states: Tensor, owners: Tensor, state: RecurrentState) -> Tensor:
        switch = self.switch(torch.cat([state.context.index_select(0, owners), states], 1))
        slot = torch.tensor([ITEM], device=states.device)
        words = torch.addmm(
            self.words.bias.index_fill(0, slot, -torch.inf), states, self.words.weight.T
        )
        # With this logit, a softmax over all gives the slot `1 - sigmoid(switch)`.
        return words.index_copy(1, slot, words.logsumexp(1, keepdim=True) - switch)


class ReDial(NeuralWriter, AutoRec):
    """ReDial: an autoencoder over the items that the user seems to like, and a GRU for replies."""

    Config = ReDialConfig
    config: ReDialConfig
    network: AutoRecNetwork
    presets = {  # noqa: RUF012
        "paper": {
            **AutoRec.presets["paper"],
            "sentiment_dim": 512,
            "sentiment_epochs": 10,
            "sentiment_batch_size": 16,
            "sentiment_learning_rate": 1e-3,
            "denoising_epochs": 50,
            "vocabulary": 30_000,
            "context_turns": 40,
            "context_tokens": 3200,
            "reply_tokens": 80,
            "reply_dim": 256,
            "reply_epochs": 50,
            "reply_steps": None,
            "reply_patience": 5,
            "reply_batch_size": 20,  # about 4 conversations
            "reply_learning_rate": 1e-3,
            "decoding": "beam",
            "beam_width": 10,
        }
    }
    sentiment: Sentiment | None = None

    def fit(self, data: TrainingData, runner: Runner) -> None:
        config = self.config
        judged = [(c.turns[-MAX_TURNS:], own) for c in data.train if (own := verdicts_in(c))]
        if not judged:
            runner.note("No mention has a liked label, so ReDial takes every mention as liked.")
        elif config.sentiment_epochs:
            vocabulary = Vocabulary.learnt(data.train, config.vocabulary)
            self.sentiment = sentiment = Sentiment(vocabulary, config.sentiment_dim)
            size = batch_size_for(len(judged), config.sentiment_batch_size, MIN_RANKING_STEPS)
            stage = GradientStage(
                name="sentiment",
                network=sentiment.network,
                examples=np.arange(len(judged)),
                batch=lambda chats: sentiment.readings([judged[n] for n in chats]),
                optimizer=partial(torch.optim.Adam, lr=config.sentiment_learning_rate, fused=True),
                epochs=max(config.sentiment_epochs, MIN_SENTIMENT_STEPS * size // len(judged)),
                batch_size=size,
                decay=True,
            )
            runner.descend(stage)
        self._raters = {
            "ratings": _ratings_by_user(data),
            "liked labels": [
                {item: liked == YES for item, (liked, _) in verdicts.items() if liked != NOT_SAID}
                for _, verdicts in judged
            ],
        }
        super().fit(data, runner)
        del self._raters

    def pretrain(self, batch: Batch, examples: Indices, runner: Runner) -> None:
        for name, raters in self._raters.items():
            raters = [own for own in raters if len(own) > 1]
            if raters and (epochs := self.config.denoising_epochs):
                items = Bags.of(map(list, raters))
                rated = Batch(items, items, items, items, _weights(items, raters))
                users = np.arange(len(raters))
                runner.descend(self.stage(name, Denoising(self.network), rated, users, epochs))

    def inputs(self, contexts: Sequence[Context], targets: Iterable[Sequence[int]] = ()) -> Batch:
        batch = super().inputs(contexts, targets)
        if self.sentiment is None:
            return batch
        likings = [
            {item: liking.get(item, 1.0) for item in self.entities_in(context)}
            for context, liking in zip(contexts, self.sentiment.likings(contexts), strict=True)
        ]
        return batch._replace(weights=_weights(batch.entities, likings))

    def reply_network(self) -> ReplyNetwork:
        return SwitchingDecoder(len(self.reply_vocabulary), self.config.reply_dim)

    def state(self) -> State:
        if self.sentiment is None:
            return super().state()
        own = arrays_of(self.sentiment.network) | {
            "vocabulary": self.sentiment.vocabulary.spellings
        }
        return super().state() | nest("sentiment", own)

    def restore(self, state: State) -> None:
        super().restore(without("sentiment", state))
        if own := part("sentiment", state):
            self.sentiment = Sentiment(Vocabulary(own["vocabulary"]), self.config.sentiment_dim)
            self.sentiment.network.load_state_dict(tensors_in(own))


def _weights(items: Bags, values: Sequence[dict[int, Any]]) -> Bags:
    numbers = [number for own in values for number in own.values()]
    return items._replace(values=torch.tensor(numbers, dtype=torch.float32))


def _ratings_by_user(data: TrainingData) -> list[dict[int, bool]]:
    users: dict[int, dict[int, bool]] = {}
    if ratings := data.ratings:
        rows = (ratings.users.tolist(), ratings.items.tolist(), ratings.liked.tolist())
        for user, item, liked in zip(*rows, strict=True):
            users.setdefault(user, {})[item] = liked
    return list(users.values())
