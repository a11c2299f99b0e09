"""UniCRS's three stages, and its two tasks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from talkrec.data.context import Context, LinkedConversation, ReplyExample
from talkrec.models.base import TrainingData
from talkrec.models.neural.pretrained_writer import PretrainedWriter, adam_w
from talkrec.models.neural.recommender import Lessons, NeuralScorer, lessons_in
from talkrec.models.stages import GradientStage, Place, Runner, State, nest, part, unmoved
from talkrec.models.unicrs.backbones import SETTINGS, open_backbones
from talkrec.models.unicrs.config import PAPER, UniCRSConfig
from talkrec.models.unicrs.networks import Recommending, Replying
from talkrec.models.unicrs.prompts import Prompts, Reading
from talkrec.models.unicrs.reader import Sheet, Sheets
from talkrec.nn.decoding import DecodingOptions
from talkrec.nn.graph_encoders import DenseRelationalEncoder, Edges, FixedVectors
from talkrec.nn.lists import Indices
from talkrec.nn.reply_table import ReplyTable
from talkrec.nn.weights import arrays_of, load_trained, tensors_in
from talkrec.text.backbones import Source
from talkrec.text.subwords import Tokens
from talkrec.text.templates import END, ITEM

TEMPLATES_A_STAGE = 1024
LENGTH_BAND = 64
GREEDY = DecodingOptions(decoding="greedy")


class UniCRS(PretrainedWriter, NeuralScorer):
    """UniCRS: trained prompts from words and the graph steer one frozen language model."""

    Config: ClassVar[type[UniCRSConfig]] = UniCRSConfig
    presets = {"paper": PAPER}  # noqa: RUF012
    scoring_batch = 64
    config: UniCRSConfig
    network: Recommending
    writer: Replying

    def fit(self, data: TrainingData, runner: Runner) -> None:
        config = self.config
        self._open({name: Source(getattr(config, name)) for name in SETTINGS})
        if config.templates:  # recommending then needs the replies' stage too
            self.tasks = type(self).tasks
        lessons = lessons_in(data, config)
        sheets = [self.reader.for_recommending(e.context, e.targets) for e in lessons.examples]
        shown = self._pretraining_sheets(data.train) if config.pretrain_epochs else []
        replies: list[ReplyExample] = []
        if "reply" in self.tasks:
            replies, passes = self.choose_replies(data, runner)
        new_nodes = self._graph_encoder(data)
        rounded = self.gpt.rounded if config.bfloat16 and runner.has_bfloat16 else nullcontext
        with runner.placed(self.reader.encodings.encoder), rounded():
            self._cache_texts([*sheets, *shown], replies, runner)
            slot = self.first_slot(self.gpt.gpt.wte)
            first = self._pretrained(new_nodes(), slot, Sheets(self.reader, shown), runner)
            if replies:
                self._use_writer(new_nodes(), slot)
                self.writer.prompts.start_replies_from(first.prompts)
                runner.descend(self.reply_stage(replies, passes, data))
                self.writer.prompts.fix_nodes()
                slot = self.writer.table.slot
            for number, template in self._training_templates(lessons, runner):
                sheets[number] = sheets[number].followed_by(template)
            self._use_recommender(new_nodes(), slot)
            self.network.start_from(first, [t for n in lessons.train for t in sheets[n].targets])
            self.descend(Sheets(self.reader, sheets), lessons, runner)
        self.network.prompts.fix_nodes()
        self.reader.encodings.forget()

    def stage(
        self, name: str, network: nn.Module, batch: Sheets, examples: Indices, epochs: int
    ) -> GradientStage:
        config = self.config
        return replace(
            super().stage(name, network, batch, examples, epochs),
            optimizer=partial(self._optimizer, network, config.learning_rate),
            decay=True,
            warm_up=config.warm_up,
            # Batches of one exact length would hold only openings, or only turns with a template.
            lengths=batch.lengths() // LENGTH_BAND,
        )

    def state(self) -> State:
        state: State = {name: source._asdict() for name, source in self._sources.items()}
        return state | nest("recommend", arrays_of(self.network)) | self.reply_state()

    def restore(self, state: State) -> None:
        self._open({name: Source(**state[name]) for name in SETTINGS})
        if own := part("reply", state):
            self.restore_vocabulary(own)
            weights = tensors_in(own)
            self._use_writer(FixedVectors(weights["prompts.nodes.vectors"]), weights["table.slot"])
            load_trained(self.writer, weights)
        else:
            self.tasks = ("recommend",)
        weights = tensors_in(part("recommend", state))
        self._use_recommender(FixedVectors(weights["prompts.nodes.vectors"]), weights["slot"])
        load_trained(self.network, weights)

    @torch.inference_mode()
    def score(self, contexts: Sequence[Context]) -> NDArray[np.float32]:
        sheets = Sheets(self.reader, self.recommendation_prompts(contexts))
        return self.scores_by_length(sheets, sheets.lengths())

    def recommendation_prompts(self, contexts: Sequence[Context]) -> list[Sheet]:
        sheets = list(map(self.reader.for_recommending, contexts))
        if not self.config.templates:
            return sheets
        return list(
            map(Sheet.followed_by, sheets, self._latest_templates(tuple(contexts)), strict=True)
        )

    @cached_property
    def _latest_templates(self) -> Callable[[tuple[Context, ...]], list[Tokens]]:
        """A chat turn ranks again if too few items suit the user's leanings."""
        return lru_cache(1)(self._templates)

    def prompt(self, contexts: Sequence[Context]) -> Reading:
        return self.reader.reading(list(map(self.reader.for_replying, contexts)))

    def _open(self, sources: dict[str, Source]) -> None:
        self._sources, self.gpt, self.reader = open_backbones(self.config, sources)
        self.subwords = self.reader.tokens

    def _graph_encoder(self, data: TrainingData) -> partial[DenseRelationalEncoder]:
        """Makes encoders of the items and of the entities that some chat mentions."""
        graph, config = self.graph, self.config
        edges = Edges.undirected(graph.heads, graph.kinds, graph.tails, graph.num_nodes)
        named = [node for chat in (*data.train, *data.valid) for node in chat.context().nodes]
        nodes = np.union1d(np.arange(graph.num_items), np.array(named, int))
        return partial(DenseRelationalEncoder, edges, nodes, config.dim, config.bases)

    def _prompts(self, nodes: nn.Module, layers: int | None, soft_tokens: int) -> Prompts:
        widths = (self.reader.encodings.width, self.gpt.width)
        return Prompts(self.config, nodes, widths, len(self.gpt.gpt.h[:layers]), soft_tokens)

    def _use_writer(self, nodes: nn.Module, slot: Tensor) -> None:
        prompts = self._prompts(nodes, None, self.config.reply_soft_tokens)
        self.writer = Replying(self.gpt, prompts, ReplyTable(self.reply_tokens, slot)).eval()

    def _use_recommender(self, nodes: nn.Module, slot: Tensor) -> None:
        prompts = self._prompts(nodes, self.config.layers, self.config.soft_tokens)
        is_binary = self.config.equations == "paper"
        self.network = Recommending(self.gpt, prompts, slot, self.graph.num_items, is_binary).eval()

    def _optimizer(
        self, network: nn.Module, rate: float, weights: Iterable[nn.Parameter]
    ) -> torch.optim.Optimizer:
        sparse = [w for name, w in network.named_parameters() if name.endswith(".nodes.inputs")]
        sparse += [w for name, w in network.named_parameters() if name == "item_bias"]
        rest = [own for own in weights if not any(own is other for other in sparse)]
        faster = {"params": sparse, "lr": rate * self.config.graph_rate_factor}
        return adam_w([faster, {"params": rest}], rate, self.config.amsgrad)

    def _cache_texts(
        self, sheets: Sequence[Sheet], replies: Sequence[ReplyExample], runner: Runner
    ) -> None:
        sheets = [*sheets, *(self.reader.for_replying(own.context) for own in replies)]
        texts, encodings = {text for sheet in sheets for text in sheet.texts}, self.reader.encodings
        path, most = runner.cache / "encodings", self.config.cache_gb * 1e9
        runner.once("encode the texts", lambda: {"bytes": encodings.write(texts, path, most)})
        encodings.use(texts, path, most)

    def _pretraining_sheets(self, chats: Sequence[LinkedConversation]) -> list[Sheet]:
        turns = [(c, n) for c in chats for n, turn in enumerate(c.turns) if n and turn.mentions]
        latest = turns[-(self.config.pretrain_turns or len(turns)) :]
        return [self.reader.for_pretraining(c.context(n), c.turns[n]) for c, n in latest]

    def _pretrained(
        self, nodes: nn.Module, slot: Tensor, shown: Sheets, runner: Runner
    ) -> Recommending:
        """It has no validation score, whose recall would pass for a recommendation result."""
        config = self.config
        prompts = self._prompts(nodes, config.layers, soft_tokens=0)
        network = Recommending(self.gpt, prompts, slot, self.graph.num_items, is_binary=False)
        if config.start == "aligned":
            prompts.align(self.gpt)
        if shown.sheets:
            examples = np.arange(len(shown.sheets))
            stage = self.stage("pre-train", network, shown, examples, config.pretrain_epochs)
            optimizer = partial(self._optimizer, network, config.pretrain_learning_rate)
            runner.descend(replace(stage, optimizer=optimizer))
        return network

    def _training_templates(self, lessons: Lessons, runner: Runner) -> Iterator[tuple[int, Tokens]]:
        """Written from the context alone, as they will be when the true reply is unknown."""
        numbers = [n for n, example in enumerate(lessons.examples) if example.role == "assistant"]
        numbers = numbers[-(self.config.template_turns or len(numbers)) :] * self.config.templates

        def write(own: list[int]) -> State:
            with runner.placed(self.writer) as place:
                contexts = [lessons.examples[n].context for n in own]
                return {"templates": self._templates(contexts, place)}

        for start in range(0, len(numbers), TEMPLATES_A_STAGE):
            own = numbers[start : start + TEMPLATES_A_STAGE]
            name = f"templates {start + 1:,} to {start + len(own):,} of {len(numbers):,}"
            templates = runner.once(name, partial(write, own))["templates"]
            yield from zip(own, map(tuple, templates), strict=True)

    def _templates(self, contexts: Sequence[Context], place: Place = unmoved) -> list[Tokens]:
        """As whole turns in the language model's ids. One without a slot is left empty."""
        written = self.decoded(contexts, GREEDY, [0], self.config.template_tokens, place)
        ids, subwords = self.reply_tokens.ids, self.subwords
        return [
            (*subwords.cue, *(ids[n] for n in own if n != END), subwords.end) * (ITEM in own)
            for [own] in written
        ]
