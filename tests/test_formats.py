"""Folders of each released format must open and give the same answers. Never remake them."""

import json
from pathlib import Path

import numpy as np
import pytest

import talkrec

FIRST = Path(__file__).parent / "formats" / "1"


def test_a_dataset_folder_of_format_1():
    dataset = talkrec.load_dataset(FIRST / "data")
    assert (len(dataset.catalog), len(dataset.graph.heads), len(dataset.concepts)) == (32, 64, 4)
    assert [len(split) for split in dataset.splits.values()] == [192, 24, 24]


@pytest.mark.parametrize("name", ["hybrid", "kbrd", "kgsf", "popularity"])
def test_a_model_folder_of_format_1(name):
    recommender = talkrec.load(FIRST / name)
    for request, ids in json.loads((FIRST / "answers.json").read_text())[name].items():
        context = recommender.situation(request).context
        unnamed = ~np.isin(np.arange(len(recommender.catalog)), list(context.items))
        [ranking] = recommender.model.rank([context], 3, [unnamed])
        assert [recommender.catalog.ids[item] for item in ranking.items] == ids
