"""Reads scenes, trains a network on them and stores it: all but how a reply is made."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from talkrec.data.context import Context, LinkedConversation, Turn, replies_of
from talkrec.data.graph import Triple
from talkrec.errors import TalkrecError
from talkrec.models.base import Allowed, Responder, TrainingData
from talkrec.models.grounded.batches import Batch, Sheet, sheet_of
from talkrec.models.grounded.config import GroundedConfig
from talkrec.models.grounded.scenes import Numbering, Scene, Symbols
from talkrec.models.stages import GradientStage, Place, Runner, State, batch_size_for, nest, part
from talkrec.nn.lists import Indices
from talkrec.nn.weights import arrays_of, tensors_in
from talkrec.text.knowledge import Knowledge, relation_key
from talkrec.text.personal_details import MASK
from talkrec.text.phrases import Phrases, Said, said_in

BATCH = 128
MAX_VALIDATION_REPLIES, MIN_VALIDATION_REPLIES = 2000, 100


class GroundedModel(Responder):
    config: GroundedConfig
    network: Any
    symbols: Symbols
    knowledge: Knowledge

    @abstractmethod
    def new_network(self) -> nn.Module:
        """Called on a batch, it gives each reply's loss."""

    @abstractmethod
    def validate(self, sheets: Sequence[Sheet], place: Place) -> float:
        """Higher is better."""

    def public_triples(self) -> Iterable[Triple]:
        """Keys that need numbers even if no chat comes near them."""
        return ()

    def pretrain(self, sheets: Sequence[Sheet], runner: Runner) -> None:
        """Stages that come before the replies'."""

    def fit(self, data: TrainingData, runner: Runner) -> None:
        config = self.config
        self.knowledge = Knowledge(self.graph, data.concepts, self.language)
        scenes = self._scenes_of(data.train, config.turns)
        if not scenes:
            raise TalkrecError(
                "The chats have no assistant turn to learn replies from: each one opens its "
                "conversation, or holds a personal detail."
            )
        if self.reads_facts and not any(scene.facts for _, scene in scenes):
            runner.note("No fact bears on any training reply, so it learns from the words alone.")
        self.symbols = Symbols.learnt(
            scenes, config.vocabulary, config.names, self.public_triples()
        )
        sheets = [self.sheet(scene) for _, scene in scenes]
        valid = [self.sheet(own) for _, own in self._scenes_of(data.valid, MAX_VALIDATION_REPLIES)]
        del scenes
        self.network = self.new_network()
        self.pretrain(sheets, runner)
        runner.descend(
            GradientStage(
                name="reply",
                network=self.network,
                examples=np.arange(len(sheets)),
                batch=lambda numbers: Batch.of([sheets[n] for n in numbers]),
                optimizer=partial(torch.optim.Adam, lr=config.learning_rate, fused=True),
                epochs=min(config.epochs, config.turns // len(sheets))
                if config.turns
                else config.epochs,
                batch_size=batch_size_for(len(sheets), config.batch_size),
                decay=True,
                warm_up=0.03,
                clip_norm=config.clip_norm,
                lengths=self.lengths(sheets),
                # A score from a few replies would stop the training by chance.
                validate=partial(self.validate, valid)
                if len(valid) >= MIN_VALIDATION_REPLIES
                else None,
                patience=config.patience,
            )
        )

    def state(self) -> State:
        state = nest("symbols", self.symbols.state) | nest("network", arrays_of(self.network))
        return state | {"concepts": self.knowledge.concepts}

    def restore(self, state: State) -> None:
        self.knowledge = Knowledge(self.graph, list(map(tuple, state["concepts"])), self.language)
        self.symbols = Symbols(part("symbols", state))
        self.network = self.new_network().eval()
        self.network.load_state_dict(tensors_in(part("network", state)))

    def scene(
        self, context: Context, reply: Turn | None = None, allowed: Allowed | None = None
    ) -> Scene:
        """A baseline that reads no facts still cuts its text by them, so that figures compare."""
        facts = self.knowledge.facts_for(context, self.config.facts, allowed)
        phrases = Phrases(fact.name for fact in facts)
        turns = context.turns[-self.config.context_turns :]
        said = [said_in(turn, self.graph, phrases) for turn in turns]
        return Scene(
            turns, said, facts, said_in(reply, self.graph, phrases) if reply else Said([], [])
        )

    def sheet(self, scene: Scene, numbers: Numbering | None = None) -> Sheet:
        read = scene if self.reads_facts else scene._replace(facts=())
        return sheet_of(read, Numbering(self.symbols) if numbers is None else numbers, self.config)

    def lengths(self, sheets: Sequence[Sheet]) -> Indices:
        """Sheets that are near in this order spare padding."""
        return np.array([len(own.reply) // 6 * 4096 + len(own.said) // 8 for own in sheets])

    def batches(self, sheets: Sequence[Sheet]) -> Iterator[tuple[Indices, Batch]]:
        order = self.lengths(sheets).argsort(kind="stable")
        for start in range(0, len(order), BATCH):
            numbers = order[start : start + BATCH]
            yield numbers, Batch.of([sheets[n] for n in numbers])

    def knows_relation(self, relation: str) -> bool:
        return relation_key(relation) in self.symbols.numbers

    def _scenes_of(
        self, chats: Sequence[LinkedConversation], most: int | None
    ) -> list[tuple[object, Scene]]:
        """Each after its speaker. Of too many, an even spread is kept."""
        replies = [own for own in replies_of(chats) if MASK not in own.reply.text]
        count = min(len(replies), most or len(replies))
        return [
            (chats[position].source.user or position, self.scene(context, reply))
            for position, context, reply in (
                replies[n * len(replies) // count] for n in range(count)
            )
        ]
