import numpy as np
import pytest
from scipy import stats

from hpsearch import wording
from hpsearch.api.outcome import cell
from hpsearch.migrations.run_folder import read_holdout
from hpsearch.models.tasks import Classification
from hpsearch.report import svg
from hpsearch.report.figures import predictions
from hpsearch.report.ranking import param_importance
from hpsearch.runs.folder.files import PREDICTIONS
from hpsearch.runs.predicting import predictions_frame
from hpsearch.tables import write_csv
from tests.report.helpers import candidates

YES_OR_NO = Classification(classes=np.array(["no", "yes"]))
FOLDS = np.array([0.5, 0.9, 0.7, 0.6, 0.8])
WOBBLE = np.array([0.01, -0.01, 0.02, -0.02, 0.0])


def test_noise_is_judged_fold_by_fold():
    steadily_behind, level = FOLDS - 0.02 + WOBBLE / 10, FOLDS - 0.002 + WOBBLE
    found = candidates([steadily_behind, FOLDS, level])
    assert found.within_noise.tolist() == [False, True, True]


@pytest.mark.parametrize(("factor", "close"), [(0.99, True), (1.01, False)])
def test_the_margin_is_that_of_the_corrected_t_test(factor, close):
    margin = stats.t.ppf(0.95, 4) * WOBBLE.std(ddof=1) * np.sqrt(1 / 5 + 1 / 4)
    assert candidates([FOLDS, FOLDS + WOBBLE - factor * margin]).within_noise[1] == close


@pytest.mark.parametrize(("factor", "close"), [(0.99, True), (1.01, False)])
def test_repeated_folds_share_their_rows_as_much_as_single_ones(factor, close):
    folds, wobble = np.tile(FOLDS, 2), np.tile(WOBBLE, 2)
    margin = stats.t.ppf(0.95, 9) * wobble.std(ddof=1) * np.sqrt(1 / 10 + 1 / 4)
    found = candidates([folds, folds + wobble - factor * margin], n_repeats=2)
    assert found.within_noise[1] == close


def test_one_disastrous_fold_does_not_excuse_itself():
    rivals = [FOLDS - 0.001 + np.roll(WOBBLE, k) for k in range(3)]
    found = candidates([FOLDS, *rivals, FOLDS - [0, 0, 50, 0, 0]])
    assert found.within_noise.tolist() == [True] * 4 + [False]


def test_a_dropped_candidate_is_estimated_from_its_folds_and_cannot_win():
    found = candidates(
        [[0.9, 0.5], [0.8, np.nan], [0.99, np.nan], [np.nan, np.nan]],
        status=["finished", "dropped", "failed", "unfinished"],
    )
    np.testing.assert_allclose(found.estimates, [0.7, 0.6, np.nan, np.nan])
    assert found.within_noise.tolist() == [True, False, False, False]


def random_search(seed, score):
    rng = np.random.default_rng(seed)
    params = [
        {"rate": rng.uniform(), "kind": "abc"[rng.integers(3)], "idle": int(rng.integers(2))}
        for _ in range(30)
    ]
    return candidates([[score(each) + rng.normal(0, 0.02)] * 2 for each in params], params)


def test_importance_finds_a_peak_in_the_middle_of_a_range():
    first, *rest = param_importance(random_search(0, lambda p: -abs(p["rate"] - 0.5)))
    assert (first.name, first.clear) == ("rate", True)
    assert first.share > 0.6
    assert not any(each.clear for each in rest)


def test_importance_is_kruskal_and_wallis_s_effect_size():
    found = random_search(1, lambda p: 0.03 * (p["kind"] == "a"))
    kinds = np.array(found.values_of("kind")[1])
    h = stats.kruskal(*(found.means[kinds == kind] for kind in "abc")).statistic
    assert param_importance(found)[0][:2] == ("kind", pytest.approx((h - 2) / (30 - 3)))


def test_pure_noise_is_seldom_called_clear():
    searches = [param_importance(random_search(seed, lambda p: 0)) for seed in range(100)]
    assert sum(any(each.clear for each in found) for found in searches) <= 8


def test_a_value_that_fails_matters():
    params = [{"rate": rate} for rate in (0.1, 9.0) for _ in range(5)]
    scores = [[k, k] for k in range(5)] + [[np.nan] * 2] * 5
    (found,) = param_importance(candidates(scores, params, ["finished"] * 5 + ["failed"] * 5))
    assert found.clear


def test_a_few_candidates_give_no_importance():
    assert param_importance(candidates([[k] for k in range(5)], [{"a": k} for k in range(5)])) == []


@pytest.mark.parametrize(
    "labels",
    [
        ["", "007", "7", "NA", "null"],
        ["'quoted", "-a", "=1+1", 'a,"b"', "one\rtwo", "two\nlines"],
        [False, True],
        [-1, 0, 1],
        [0.5, 1.0, 1e20],
    ],
)
def test_labels_come_back_from_a_format_1_predictions_file(labels, tmp_path):
    classes, actual = np.array(labels), np.arange(12) % len(labels)
    probabilities = np.random.default_rng(0).dirichlet(np.ones(len(labels)), 12)
    table = predictions_frame(
        Classification(["y"], classes=classes), range(12), probabilities, classes[actual]
    )
    write_csv(table, tmp_path / PREDICTIONS)
    truth, outputs = read_holdout(tmp_path / PREDICTIONS, labels)
    np.testing.assert_array_equal(truth, actual)
    np.testing.assert_array_equal(outputs, probabilities)


def test_calibration_counts_what_came_true_in_each_band():
    claimed = np.array([0.1, 0.1, 0.9, 0.9, 0.9, 1.0])
    answers = predictions.Classified(
        YES_OR_NO, np.array([0, 1, 1, 1, 0, 1]), np.c_[1 - claimed, claimed]
    )
    _, line, fewer, more = predictions.calibration(answers).marks
    np.testing.assert_allclose([line.x, line.y], [[0.1, 0.925], [0.5, 0.75]])
    assert fewer.size < more.size


@pytest.mark.parametrize(
    ("amount", "text"),
    [(3.9, "3.900"), (-0.5, "−0.5000"), (999.99, "1000"), (52345.6, "52,346"), (None, "–")],
)
def test_numbers_in_words(amount, text):
    assert wording.number(amount) == text


def test_large_numbers_are_written_out():
    assert (cell(100_000.2, 2), cell(99.7, 2), cell(0.01234, 2)) == ("100,000", "100", "0.012")
    assert (wording.number(2.5e9), wording.setting(1000.0)) == ("2,500,000,000", "1000")


def test_a_long_name_keeps_both_ends():
    assert wording.shortened("temperature at sensor 12", 11) == "tempe…or 12"
    assert wording.shortened("温度" * 9, 9) == "温度…温度"


@pytest.mark.parametrize(
    "figure", [predictions.roc_curve, predictions.precision_recall, predictions.calibration]
)
def test_a_rows_weight_counts_in_a_curve_as_its_copies_would(figure):
    rng = np.random.default_rng(0)
    claimed, weights = rng.random(40), rng.integers(3, size=40)
    actual, probabilities = (rng.random(40) < claimed).astype(int), np.c_[1 - claimed, claimed]
    weighted = figure(predictions.Classified(YES_OR_NO, actual, probabilities, weights=weights))
    copies = (each.repeat(weights, axis=0) for each in (actual, probabilities))
    copied = figure(predictions.Classified(YES_OR_NO, *copies))
    assert svg.render(weighted) == svg.render(copied)
