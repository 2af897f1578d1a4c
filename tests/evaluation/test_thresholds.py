from contextlib import suppress

import numpy as np
import pytest
from scipy.special import expit, logit
from scipy.stats import norm
from sklearn.metrics import f1_score, precision_score, recall_score

from hpsearch import InputError
from hpsearch.evaluation.thresholds import ThresholdRule

rng = np.random.default_rng(0)
PROBABILITY = rng.beta(1, 3, 300).round(2)  # with ties
TRUTH = rng.random(300) < PROBABILITY
WEIGHTS = rng.integers(1, 4, 300).astype(float)


def cost(truth, flagged, sample_weight):
    return sample_weight @ (5 * (truth & ~flagged) + (~truth & flagged))


def at(threshold, metric):
    return metric(TRUTH, threshold <= PROBABILITY, sample_weight=WEIGHTS)


def chosen(rule):
    return ThresholdRule.read(rule).choose(TRUTH, PROBABILITY, WEIGHTS)


def test_each_rule_gives_the_best_of_all_thresholds():
    every = np.unique(PROBABILITY)
    assert chosen("0.3") == 0.3
    assert at(chosen("f1"), f1_score) == max(at(each, f1_score) for each in every)
    assert at(chosen("cost=5:1"), cost) == min(at(each, cost) for each in every)
    assert 0.8 <= at(chosen("recall=0.8"), recall_score) < 0.85
    assert 0.5 <= at(chosen("precision=0.5"), precision_score) < 0.55


@pytest.mark.parametrize(
    ("rule", "n_positive", "copies"),
    [
        ("recall=0.8", 20, 1),
        ("recall=0.95", 20, 1),
        ("recall=0.95", 8, 1),
        ("recall=0.9", 10, 5),
        ("precision=0.9", 20, 1),
    ],
)
def test_a_target_is_met_on_new_rows_on_average(rule, n_positive, copies):
    rng, achieved, (kind, target) = np.random.default_rng(0), [], rule.split("=")
    groups = np.repeat(np.arange(20 * n_positive), copies)
    is_positive, weights = groups < n_positive, np.ones(len(groups))
    for _ in range(300):
        probability = expit(rng.normal(size=20 * n_positive)[groups] + 3.5 * is_positive)
        with suppress(InputError):
            cut = logit(ThresholdRule.read(rule).choose(is_positive, probability, weights, groups))
            hits, false_alarms = norm.sf(cut - 3.5), 19 * norm.sf(cut)
            achieved.append(hits if kind == "recall" else hits / (hits + false_alarms))
    assert len(achieved) > 280
    assert float(target) <= np.mean(achieved) < float(target) + 0.06


def test_nothing_is_flagged_if_every_alarm_costs_more_than_it_saves():
    rule, truth = ThresholdRule.read("cost=1:10"), np.array([False, True, False])
    assert rule.choose(truth, np.array([0.95, 0.5, 0.1]), np.ones(3)) > 0.95


def test_a_precision_that_only_a_few_rows_reach_is_refused():
    truth = np.arange(100) % 2 == 0
    with pytest.raises(InputError, match=r"the highest is 0\.545"):
        ThresholdRule.read("precision=0.9").choose(truth, np.linspace(1, 0, 100), np.ones(100))


@pytest.mark.parametrize("text", ["2", "nan", "recall", "recall=80", "f1=1", "cost=5", "cost=0:1"])
def test_other_rules_are_refused(text):
    with pytest.raises(InputError, match="Give a probability"):
        ThresholdRule.read(text)
