"""The one training loop. A run that is stopped and started again ends with the same weights."""

import logging
import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import (
    DistributedDataParallelKwargs,
    GradientAccumulationPlugin,
    send_to_device,
)
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from talkrec.data.folders import atomic_file, atomic_folder
from talkrec.errors import TalkrecError
from talkrec.models.stages import GradientStage, Place, State
from talkrec.nn.weights import load_trained, trained_weights
from talkrec.training.state_files import read_state, write_state

CHECKPOINT_SECONDS = 30.0
BATCHES_SORTED_TOGETHER = 100


log = logging.getLogger(__name__)


@dataclass
class Position:
    """How far a gradient stage has come."""

    step: int = 0
    loss_sum: float = 0.0
    best_score: float = -math.inf
    best_weights: dict[str, torch.Tensor] | None = None
    epochs_without_gain: int = 0
    epochs: list[dict[str, Any]] = field(default_factory=list)
    curve: list[dict[str, Any]] = field(default_factory=list)


class Trainer:
    """Runs stages, and keeps their outcomes in `work`, a folder that every process can read.

    Data order and dropout are seeded by the stage and step, so there is no random state to save.
    """

    def __init__(self, work: Path, seed: int, device: str | None = None) -> None:
        self.work = self.cache = work
        self.seed = seed
        self.epochs: list[dict[str, Any]] = []
        self.curve: list[dict[str, Any]] = []
        self.accelerator, self.device = _choose_device(device)
        self.has_bfloat16 = _has_bfloat16(self.device)
        self._stage_number = 0
        self._checkpoint_seconds = float(
            os.environ.get("TALKREC_CHECKPOINT_SECONDS", CHECKPOINT_SECONDS)
        )
        self._reseed()

    def note(self, message: str) -> None:
        if self.accelerator.is_main_process:
            log.info(message)

    @contextmanager
    def placed(self, network: torch.nn.Module) -> Iterator[Place]:
        network.to(self.device)
        try:
            yield partial(send_to_device, device=self.device)
        finally:
            network.cpu()

    def once(self, name: str, fit: Callable[[], State]) -> State:
        folder = self._next_stage()
        if self.accelerator.is_main_process and not folder.exists():
            started = time.monotonic()
            state = fit()
            with atomic_folder(folder) as draft:
                write_state(draft, state)
            self.note(f"{name}: done in {time.monotonic() - started:.1f} s")
        self.accelerator.wait_for_everyone()
        self._reseed()
        return read_state(folder)

    def descend(self, stage: GradientStage) -> None:
        path = self._next_stage().with_suffix(".pt")
        saved = torch.load(path, map_location="cpu", weights_only=True) if path.exists() else {}
        self.accelerator.wait_for_everyone()  # all have read it before the first one writes it
        position = Position(**saved.get("position", {}))
        if saved:
            load_trained(stage.network, saved["weights"])
        if not saved.get("finished"):
            if saved:
                self.note(f"{stage.name}: resuming after step {position.step}")
            self._run(stage, position, saved.get("optimizer"), path)
            if position.best_weights is not None:
                load_trained(stage.network, position.best_weights)
            stage.network.zero_grad()
            stage.network.cpu()
            outcome = Position(epochs=position.epochs, curve=position.curve)
            self._save(path, stage, outcome, finished=True)
        stage.network.eval()
        self.epochs += position.epochs
        self.curve += position.curve
        self._reseed()

    def _run(self, stage: GradientStage, position: Position, adam_state: Any, path: Path) -> None:
        weights = stage.network.to(self.device).parameters()
        optimizer = stage.optimizer(own for own in weights if own.requires_grad)
        rates = [group["lr"] for group in optimizer.param_groups]
        if adam_state:
            optimizer.load_state_dict(adam_state)
        network = self.accelerator.prepare_model(stage.network)
        steps_an_epoch = math.ceil(len(stage.examples) / stage.batch_size)
        steps = steps_an_epoch * stage.epochs
        next_save = time.monotonic() + self._checkpoint_seconds
        batches = None
        with self._progress(stage.name, position.step, steps) as advance:
            while position.step < steps and position.epochs_without_gain < stage.patience:
                epoch, step = divmod(position.step, steps_an_epoch)
                if batches is None or step == 0:
                    batches = batches_of(stage, steps_an_epoch, self._generator(epoch))
                    network.train()
                for group, rate in zip(optimizer.param_groups, rates, strict=True):
                    group["lr"] = rate * _rate_share(stage, position.step, steps)
                self._reseed(position.step, self._share_in(stage)[0])
                position.loss_sum += self._step(stage, network, optimizer, batches[step])
                position.step += 1
                seconds_left = advance()
                if (
                    step + 1
                ) * stage.observations_an_epoch % steps_an_epoch < stage.observations_an_epoch:
                    self._observe(stage, position)
                if step == steps_an_epoch - 1:
                    self._end_epoch(stage, position, seconds_left)
                if (started := time.monotonic()) >= next_save:
                    self._save(path, stage, position, optimizer=optimizer.state_dict())
                    # A whole language model takes seconds to save, so it is saved less often.
                    cost = time.monotonic() - started
                    next_save = time.monotonic() + self._checkpoint_seconds * max(cost, 1)
        self.accelerator.free_memory()

    def _share_in(self, stage: GradientStage) -> tuple[int, int]:
        """This process's place among those that divide a batch, and their number."""
        if not stage.is_divided:
            return 0, 1
        return self.accelerator.process_index, self.accelerator.num_processes

    def _step(
        self,
        stage: GradientStage,
        network: torch.nn.Module,
        optimizer: torch.optim.Optimizer,
        examples: np.ndarray,
    ) -> float:
        """One update. Processes share the batch, and their averaged gradient is its mean."""
        place, processes = self._share_in(stage)
        share = examples[place::processes]
        # A process left without an example must still take part in the averaging.
        batch = stage.batch(share if len(share) else examples[:1])
        is_halved = stage.bfloat16 and self.has_bfloat16
        with torch.autocast(self.device.type, torch.bfloat16) if is_halved else nullcontext():
            total = network(send_to_device(batch, self.device)).sum() * bool(len(share))
        optimizer.zero_grad()
        self.accelerator.backward(total * processes / len(examples))
        if stage.clip_norm:
            torch.nn.utils.clip_grad_norm_(network.parameters(), stage.clip_norm)
        optimizer.step()
        loss = float(self.accelerator.reduce(total.detach(), "mean")) * processes
        if not math.isfinite(loss):
            raise TalkrecError(
                f'The loss of stage "{stage.name}" is {loss}. Lower its learning rate.'
            )
        return loss

    def _measured[Figures](
        self, stage: GradientStage, measure: Callable[[Place], Figures]
    ) -> Figures:
        """Leaves the network in evaluation mode."""
        stage.network.eval()
        with torch.no_grad():
            return measure(partial(send_to_device, device=self.device))

    def _observe(self, stage: GradientStage, position: Position) -> None:
        if stage.observe:
            figures = self._measured(stage, stage.observe)
            position.curve.append({"stage": stage.name, "step": position.step, **figures})
            stage.network.train()

    def _end_epoch(self, stage: GradientStage, position: Position, seconds_left: float) -> None:
        epoch, loss = len(position.epochs) + 1, position.loss_sum / len(stage.examples)
        position.epochs.append({"stage": stage.name, "epoch": epoch, "loss": loss})
        position.loss_sum = 0.0
        line = f"{stage.name}: epoch {epoch} of {stage.epochs}, loss {loss:.3f}"
        if stage.validate:
            score = self._measured(stage, stage.validate)
            # One shared figure, so that no process stops before the others.
            score = float(self.accelerator.reduce(torch.tensor(score, device=self.device), "mean"))
            position.epochs[-1]["valid"] = score
            line += f", validation score {score:.4f}"
            position.epochs_without_gain += 1
            if score >= position.best_score:
                weights = trained_weights(stage.network).items()
                position.best_weights = {name: t.to("cpu", copy=True) for name, t in weights}
                position.best_score, position.epochs_without_gain = score, 0
        self.note(line + (f", at most {seconds_left:.0f} s left" if seconds_left >= 1 else ""))

    def _save(self, path: Path, stage: GradientStage, position: Position, **rest: Any) -> None:
        if self.accelerator.is_main_process:
            weights = trained_weights(stage.network)
            with atomic_file(path) as draft, draft.open("wb") as stream:
                try:
                    torch.save({"weights": weights, "position": vars(position), **rest}, stream)
                except RuntimeError as error:
                    # After a failed write, PyTorch fails again as it ends the archive.
                    raise error.__context__ or error from None

    @contextmanager
    def _progress(self, name: str, done: int, steps: int) -> Iterator[Callable[[], float]]:
        """Shows a bar on a terminal. The function counts a step and gives the seconds left."""
        console = Console(stderr=True)
        shown = console.is_terminal and self.accelerator.is_main_process
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        hidden = not (shown and log.isEnabledFor(logging.INFO))
        with Progress(*columns, console=console, transient=True, disable=hidden) as progress:
            task = progress.add_task(name, total=steps, completed=done)

            def advance() -> float:
                progress.advance(task)
                return progress.tasks[0].time_remaining or 0

            yield advance

    def _next_stage(self) -> Path:
        self._stage_number += 1
        self._reseed()
        return self.work / f"stage-{self._stage_number}"

    def _generator(self, *keys: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, self._stage_number, len(keys), *keys])

    def _reseed(self, *keys: int) -> None:
        torch.manual_seed(int(self._generator(*keys).integers(2**62)))


def _has_bfloat16(device: torch.device) -> bool:
    """In hardware. Emulated, it is many times slower than single precision."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities() if device.type == "cpu" else {}
    return any(map(capabilities.get, ("avx512_bf16", "amx_bf16", "bf16")))


def batches_of(
    stage: GradientStage, count: int, generator: np.random.Generator
) -> list[np.ndarray]:
    order = generator.permutation(stage.examples)
    if stage.lengths is None:
        return np.array_split(order, count)
    # Sorting within pools keeps the batches different from one epoch to the next.
    pools = np.arange(len(order)) // (BATCHES_SORTED_TOGETHER * stage.batch_size)
    batches = np.array_split(order[np.lexsort((stage.lengths[order], pools))], count)
    return [batches[n] for n in generator.permutation(count)]


def _rate_share(stage: GradientStage, step: int, steps: int) -> float:
    rising = min((step + 1) / max(stage.warm_up * steps, 1), 1)
    return rising * (1 - step / steps if stage.decay else 1)


def _choose_device(name: str | None) -> tuple[Accelerator, torch.device]:
    """Without a name: a GPU if there is one. Under a launcher, each process has its own."""
    try:
        device = None if name in (None, "auto") else torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise TalkrecError(f'Device "{name}" is not available here. Try --device cpu.') from error
    is_launched = int(os.environ.get("WORLD_SIZE", "1")) > 1
    on_cpus = not torch.accelerator.is_available() or (is_launched and name == "cpu")
    # Buffers never change, and a setting can leave some weights out of a network's pass.
    sharing = DistributedDataParallelKwargs(broadcast_buffers=False, find_unused_parameters=True)
    accelerator = Accelerator(
        cpu=on_cpus,
        device_placement=False,
        kwargs_handlers=[sharing],
        # A saved Accelerate config would set these two, and scale gradients that nothing unscales.
        mixed_precision="no",
        gradient_accumulation_plugin=GradientAccumulationPlugin(num_steps=1),
    )
    return accelerator, accelerator.device if is_launched or device is None else device
