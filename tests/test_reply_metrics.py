import math

import numpy as np
import pytest
import sacrebleu
from scipy import stats

from talkrec.metrics import grounding
from talkrec.metrics.agreement import krippendorff_alpha
from talkrec.metrics.replies import METRICS, Replies, reply_figures, reply_interval
from talkrec.metrics.uncertainty import jackknife_interval, jackknife_p_value, paired_t_p_value

TEMPLATES = ["Try [ITEM] or [ITEM]", "try [ITEM]!", "I like it\nI like it"]
REFERENCES = ["Try [ITEM] or [ITEM] now", "See [ITEM]!", "I like it a lot"]


def test_figures_by_hand():
    losses = np.array([2.0, 3.0, 7.0]), np.array([1, 2, 3])
    figures = reply_figures(Replies(TEMPLATES, np.arange(3), REFERENCES, losses))
    assert (*figures, *grounding.METRICS) == METRICS
    expected = {
        "perplexity": math.exp(2),
        # try-[ITEM], [ITEM]-or, or-[ITEM], [ITEM]-!, i-like, like-it, it-i
        "distinct-2/reply": 7 / 3,
        "distinct-2/ngram": 7 / 10,
        "distinct-3/reply": 6 / 3,
        "distinct-4/ngram": 4 / 4,
        "item_ratio": 3 / 3,
        "repetition_rate": 1 / 3,
        "length": 13 / 3,
    }
    assert {name: figures[name][0] for name in expected} == pytest.approx(expected)
    assert figures["item_ratio"][1:].tolist() == [0.5, 1, 1.5]


def test_bleu_is_sacrebleus_over_the_whole_corpus():
    said = ["try item or item", "try item !", "i like it i like it"]
    true = ["try item or item now", "see item !", "i like it a lot"]
    figures = reply_figures(Replies(TEMPLATES, np.arange(3), REFERENCES))
    assert figures["bleu"][0] == pytest.approx(sacrebleu.corpus_bleu(said, [true]).score)


def test_for_a_mean_the_jackknife_is_the_t_test():
    values = np.random.default_rng(0).normal(0.8, 1, 20)
    figures = np.array([values.mean(), *(np.delete(values, n).mean() for n in range(20))])
    test = stats.ttest_1samp(values, 0)
    assert jackknife_interval(figures) == pytest.approx(list(test.confidence_interval()))
    assert jackknife_p_value(figures) == pytest.approx(test.pvalue)
    assert paired_t_p_value(values) == pytest.approx(test.pvalue)


def test_one_conversation_has_figures_and_no_interval():
    figures = reply_figures(Replies(TEMPLATES, np.zeros(3, int)))["length"]
    assert jackknife_interval(figures) is None and jackknife_p_value(figures) == 1


def test_alpha_on_the_example_of_krippendorff_2011():
    units = [[1, 1, 1], [2, 2, 3, 2], [3] * 4, [3] * 4, [2] * 4, [1, 2, 3, 4], [4] * 4]
    units += [[1, 1, 2, 1], [2] * 4, [5] * 3, [1, 1], [3]]
    assert krippendorff_alpha(units, is_interval=False) == pytest.approx(0.743, abs=5e-4)
    assert krippendorff_alpha(units, is_interval=True) == pytest.approx(0.849, abs=5e-4)
    assert krippendorff_alpha([[1], [2]], is_interval=True) is None


def test_an_interval_stays_within_what_its_metric_can_be():
    figures = np.array([0.5, 0.1, 0.9, 0.2, 0.8])
    low, high = jackknife_interval(figures)
    assert low < 0 and high > 1
    assert reply_interval("response_accuracy", figures) == [0, 1]
    assert reply_interval("entity_count", figures) == [0, high]
