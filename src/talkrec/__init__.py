"""Recommenders that people talk to, grounded in knowledge graphs."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from talkrec.assistant.chat import Chat
    from talkrec.assistant.dialogue import Reply
    from talkrec.assistant.picker import Recommendation
    from talkrec.assistant.recommender import Recommender, load
    from talkrec.corpora import convert
    from talkrec.data.dataset import Dataset, load_dataset
    from talkrec.errors import TalkrecError
    from talkrec.evaluation.comparison import compare
    from talkrec.evaluation.evaluator import evaluate
    from talkrec.evaluation.sheets import score_sheets, write_sheet
    from talkrec.evaluation.simulation import simulate
    from talkrec.experiments import experiment
    from talkrec.workflows import train, update

SAMPLE = Path(__file__).parent / "sample"
"""A small dataset folder of well-known films, with model-written conversations."""

__all__ = [
    "SAMPLE",
    "Chat",
    "Dataset",
    "Recommendation",
    "Recommender",
    "Reply",
    "TalkrecError",
    "compare",
    "convert",
    "evaluate",
    "experiment",
    "load",
    "load_dataset",
    "score_sheets",
    "simulate",
    "train",
    "update",
    "write_sheet",
]

# Names are imported on first use, so that `talkrec --help` does not wait for PyTorch.
_HOMES = {
    "assistant.chat": ("Chat",),
    "assistant.dialogue": ("Reply",),
    "assistant.picker": ("Recommendation",),
    "assistant.recommender": ("Recommender", "load"),
    "corpora": ("convert",),
    "data.dataset": ("Dataset", "load_dataset"),
    "errors": ("TalkrecError",),
    "evaluation.comparison": ("compare",),
    "evaluation.evaluator": ("evaluate",),
    "evaluation.simulation": ("simulate",),
    "evaluation.sheets": ("score_sheets", "write_sheet"),
    "experiments": ("experiment",),
    "workflows": ("train", "update"),
}


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"talkrec.{module}"), name)
    raise AttributeError(f"module 'talkrec' has no attribute {name!r}")
