import ir_measures
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from talkrec.metrics.ranking import per_target, rank_of
from talkrec.metrics.uncertainty import bootstrap_intervals, paired_p_values
from talkrec.nn.lists import top_positions


def test_metrics_by_hand():
    metrics = per_target(np.array([rank_of(target, [7, 8, 9]) for target in (7, 9, 5)]))
    assert metrics["recall@1"].tolist() == [1, 0, 0]
    assert metrics["mrr@10"].tolist() == [1, 1 / 3, 0]
    assert metrics["ndcg@50"].tolist() == [1, 1 / 2, 0]


def test_metrics_agree_with_ir_measures():
    generator = np.random.default_rng(0)
    rankings = [generator.permutation(80).tolist() for _ in range(300)]
    truth = {str(query): {"0": 1} for query in range(300)}
    run = {
        str(query): {str(item): -float(place) for place, item in enumerate(ranking)}
        for query, ranking in enumerate(rankings)
    }
    names = {"recall": ir_measures.R, "mrr": ir_measures.RR, "ndcg": ir_measures.nDCG}
    for name, values in per_target(np.array([rank_of(0, r) for r in rankings])).items():
        metric, cutoff = name.split("@")
        measure = names[metric] @ int(cutoff)
        assert values.mean() == pytest.approx(measure.calc_aggregate(truth, run))


@given(st.lists(st.sampled_from([-np.inf, 0, 1, 2, 3.5]), max_size=200), st.integers(1, 30))
def test_top_positions_is_a_stable_sort_of_the_finite_scores(scores, count):
    plain = sorted((n for n, s in enumerate(scores) if s > -np.inf), key=lambda n: -scores[n])
    assert top_positions(np.array(scores), count).tolist() == plain[:count]


def test_intervals_count_conversations_and_not_targets():
    hits = np.tile([0.0, 1.0], 50)
    [alone] = bootstrap_intervals(hits[None], np.arange(100))
    [copied] = bootstrap_intervals(hits.repeat(9)[None], np.arange(100).repeat(9))
    assert alone == pytest.approx([0.5 - 1.96 * 0.05, 0.5 + 1.96 * 0.05], abs=0.015)
    assert copied == pytest.approx(alone)


def test_paired_test_by_hand():
    # Four conversations all favour one model: 2 of the 16 ways to swap are as one-sided.
    differences = np.array([np.ones(8), np.zeros(8)])
    assert paired_p_values(differences, np.arange(4).repeat(2)) == pytest.approx(
        [1 / 8, 1], abs=0.02
    )
