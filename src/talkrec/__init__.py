"""Recommenders that people talk to, grounded in knowledge graphs."""

from pathlib import Path

lazy from talkrec.assistant.chat import Chat
lazy from talkrec.assistant.dialogue import Reply
lazy from talkrec.assistant.picker import Recommendation
lazy from talkrec.assistant.recommender import Recommender, load
lazy from talkrec.corpora import convert
lazy from talkrec.data.dataset import Dataset, load_dataset
lazy from talkrec.errors import TalkrecError
lazy from talkrec.evaluation.comparison import compare
lazy from talkrec.evaluation.evaluator import evaluate
lazy from talkrec.evaluation.sheets import score_sheets, write_sheet
lazy from talkrec.evaluation.simulation import simulate
lazy from talkrec.experiments import experiment
lazy from talkrec.workflows import train, update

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
