import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from markupsafe import escape

import hpsearch
from hpsearch import load_run
from hpsearch.api.outcome import Outcome
from hpsearch.cli import main
from hpsearch.report import write_report
from hpsearch.runs.folder import files
from hpsearch.runs.folder.files import RunFolder
from hpsearch.wording import number
from tests.report.helpers import AWKWARD_COLUMNS, AWKWARD_LABELS, figure_texts, page_of, titles

MISSING = 'class="missing"'


def answer(folder, truth, outputs):
    folder.write_holdout(truth, np.ones(len(truth)), **dict.fromkeys(files.MODELS, outputs))


def edit(folder, name, **changes):
    (folder / name).write_text(json.dumps(json.loads((folder / name).read_bytes()) | changes))


def test_a_classification_has_every_figure(awkward):
    assert MISSING not in page_of(awkward)
    assert titles(awkward) == [
        "Confusion matrix",
        "Precision and recall",
        "ROC curve",
        "Calibration",
        "The commonest mistakes",
        "Which columns matter",
        "Each column’s effect",
        "Why the model predicts what it does",
        "Importance of each parameter",
        "Best score over time",
        "Score against each parameter",
        "Loss",
        "Accuracy",
    ]


def test_a_regression_on_one_feature_has_its_figures(regression):
    assert MISSING not in page_of(regression)
    expected = {
        "Prediction intervals",
        "Score by length of training",
        "The top candidates’ curves",
        "Along the sorted targets",
        "Residuals",
    }
    assert expected < set(titles(regression))
    assert {"rank 1", "rank 2", "rank 3", "actual y"} < figure_texts(regression)


def test_the_worst_prediction_is_explained_as_explain_does(awkward):
    typical, *_, worst, _, _ = awkward.read_details().explained
    held = pd.read_csv(awkward / files.MODEL_PREDICTIONS, index_col="row")
    sureness = held.filter(like="proba_").max(axis=1)
    assert worst.is_mistake and not typical.is_mistake
    assert worst.predicted == pytest.approx(sureness[worst.row]) and worst.actual != worst.output
    row = pd.read_csv(awkward.path.parent / "table.csv").loc[[worst.row]]
    found = load_run(awkward.path).explain(row).iloc[0].drop("base")
    largest = found.abs().idxmax()
    assert worst.reasons[0] == f"{largest} = {row[largest].item():.10g} ({found[largest]:+.2g})"
    assert f"<div><bdi>{escape(worst.reasons[0])}" in page_of(awkward)


def test_a_cost_is_given_beside_those_of_flagging_all_and_none(run, numbers):
    table = numbers[["a"]].assign(late=np.where(numbers.y > 0.5, "yes", "no"))
    folder = run("classify", table, "--n-iter 1 --threshold cost=50:20")
    held, costs = pd.read_csv(folder / files.MODEL_PREDICTIONS), folder.read_summary().holdout_costs
    is_late, is_flagged = held["actual"] == "yes", held["predicted"] == "yes"
    own = 50 * (is_late & ~is_flagged).mean() + 20 * (~is_late & is_flagged).mean()
    expected = [own, 20 * (~is_late).mean(), 50 * is_late.mean()]
    assert [costs.by_model["model"], costs.flag_all, costs.flag_none] == pytest.approx(expected)
    sentence = f"the model costs {number(own, 3)} per hold-out row"
    assert sentence in opening(folder) and sentence in " ".join(Outcome(folder).as_text().split())
    assert hpsearch.compare(folder.path, folder.path)["cost"].iloc[1] == pytest.approx(own)
    assert {"cost per row", "flagging all", "flagging none"} < figure_texts(folder)


def test_only_a_skewed_target_gets_log_axes_which_lose_no_row(regression, copy_of):
    folder, prices = copy_of(regression), np.random.default_rng(0).lognormal(size=200)
    assert "actual ÷ predicted" not in figure_texts(regression)
    answer(folder, np.r_[0, prices], np.r_[prices, 0])
    write_report(folder)
    assert "actual ÷ predicted" in figure_texts(folder)
    drawing = re.search("Predicted against actual.*?</svg>", page_of(folder), re.S)[0]
    assert drawing.count("<circle") == 201


def opening(folder):
    """The page's text, up to its first table."""
    markup = re.search(r'<p class="lead">(.*?)<div', page_of(folder), re.S)[1]
    return " ".join(re.sub("<.*?>", "", markup).split())


def test_the_page_leads_with_the_model_s_score_in_plain_words(awkward, regression, binary):
    for folder, metric, words in [
        (awkward, "log_loss", "classifies {accuracy:.1%} correctly"),
        (regression, "rmse", "is off by {mae:#.4g} on average"),
        (binary, "f1", "finds {recall:.1%} of the class default. Of the rows that it flags, "),
    ]:
        summary = folder.read_summary()
        scores, intervals = (
            each[summary.main_model] for each in (summary.holdout, summary.holdout_intervals)
        )
        low, high = (number(each, 3) for each in intervals[metric])
        assert words.format(**scores) in opening(folder)
        assert f"is {number(scores[metric])} (95% interval: {low} to {high})" in opening(folder)


def test_two_classes_show_the_positive_one_and_the_threshold(binary):
    page = page_of(binary)
    for metric in ("precision", "recall", "F1", "average precision"):
        assert f"{metric}<small>of class <bdi>default</bdi>" in page
    assert {"threshold 0.3", "P(default)"} < figure_texts(binary)
    assert "From 96 out-of-fold predictions" in page


def test_each_model_has_its_own_confusion_matrix_at_its_threshold(binary, copy_of):
    folder = copy_of(binary)
    truth, default = np.array([0, 0, 0, 1, 1, 1]), np.array([0.9, 0.4, 0.35, 0.32, 0.1, 0.1])
    outputs = np.c_[default, 1 - default]
    answer(folder, truth, outputs)
    model = folder.read_summary().as_dict()["model"] | {"threshold": 0.38}
    edit(folder, files.SUMMARY, model=model, ensemble_threshold=0.8)
    write_report(folder)
    counts = re.findall(r'<g fill="[^"]*"><text[^>]*>(\d+)<', page_of(folder))
    assert counts == [*"2103", *"3012", *"1203"]


def test_a_regression_gives_its_intervals_coverage(regression):
    covered = dict(regression.read_summary().holdout_coverage["ensemble"])
    cells = (f"[^>]*>{covered[part]:.1%}</td>" for part in ("coverage", "lower_half", "upper_half"))
    assert re.search("".join(cells), page_of(regression))


STORED = sorted(Path(__file__).parents[1].glob("fixtures/format-*/*/summary.json"))


@pytest.mark.parametrize("summary", STORED, ids=lambda path: "-".join(path.parts[-3:-1]))
def test_a_folder_of_an_earlier_format_reports(summary, copy_of):
    folder = copy_of(RunFolder(summary.parent))
    write_report(folder)
    assert MISSING not in page_of(folder)
    assert {"Which columns matter", "Loss"} < set(titles(folder))
    assert "<strong>–</strong>" not in page_of(folder)


def test_names_and_labels_stay_text_in_figures(awkward):
    texts = figure_texts(awkward)
    assert {*AWKWARD_COLUMNS, *AWKWARD_LABELS} < texts
    assert {text.split(": AUC")[0] for text in texts if ": AUC" in text} == set(AWKWARD_LABELS)


def test_one_candidate_and_two_targets(run, numbers):
    folder = run("regress", numbers, "--strategy random --n-iter 1 --target y --target z")
    page, text = page_of(folder), Outcome(folder).as_text()
    assert MISSING not in page
    assert "What mattered" not in page
    assert {"actual y", "actual z", "rise in RMSE in standard deviations"} < figure_texts(folder)
    error = folder.read_summary().holdout_by_target["z"]["linear"]["rmse"]
    assert number(error) in re.search("<bdi>z</bdi><small>RMSE(.*?)</tr>", page, re.S)[1]
    assert f"{error:.4g}" in re.search(r"\n  z .*", text)[0]
    assert "RMSE in standard deviations" in text


def test_a_raw_value_stands_beside_what_it_was_read_as(run, numbers):
    table = numbers[["a", "y"]].assign(fee=np.resize(["1,200 TL", "2,080 TL"], len(numbers)))
    page = page_of(run("regress", table, "--n-iter 1 --target y --decimal ."))
    row = re.search(r'<th scope="row"><bdi>fee</bdi></th>(.*?)</tr>', page, re.S)[1]
    assert re.findall(r">([^<>\n]+)<", row) in (
        ["number", "1,200 TL", "1200"],
        ["number", "2,080 TL", "2080"],
    )


def test_the_words_that_raise_the_positive_class_are_named_as_text(run):
    rng = np.random.default_rng(0)
    is_angry, filler = (
        rng.random(300) < 0.3,
        ["the", "a", "parcel", "came", "on", "monday", "by", "van", "with", "box"],
    )
    notes = [
        " ".join([*rng.choice(filler, 5), "broken" if each else "lovely"]) for each in is_angry
    ]
    table = pd.DataFrame({"<i>note": notes, "mood": np.where(is_angry, "<b>angry", "calm")})
    page = page_of(run("classify", table, "--n-iter 1"))
    words = re.search('<table id="words".*?</table>', page, re.S)[0]
    assert "&lt;i&gt;note</bdi><small><bdi>P(&lt;b&gt;angry)" in words
    assert '"up"><bdi>broken<' in words
    assert '"down"><bdi>lovely<' in words
    assert MISSING not in page


def test_a_withheld_interval_gives_way_to_its_reason(regression, copy_of):
    folder, reason = copy_of(regression), "There is no interval, as there is one group."
    withheld = {name: {"rmse": [None, None], "mae": [None, None]} for name in files.MODELS}
    edit(folder, files.SUMMARY, holdout_intervals=withheld, missing_intervals=[reason])
    write_report(folder)
    for shown in (page_of(folder), Outcome(folder).as_text()):
        assert reason in shown
        assert not re.search(r"[-–] to [-–]|\(95% interval", shown)


def test_failed_candidates_of_a_binary_search_are_explained(run, numbers):
    table = numbers[["a", "b"]].assign(high=numbers.y > 0)
    flags = "--strategy grid --param optimizer=sgd --param learning_rate=0.1,1e38"
    flags += " --param neurons=4,8,12,16"
    page = page_of(run("classify", table, flags))
    assert MISSING not in page
    assert '<tbody class="failed">' in page
    assert "failed.</b> Diverged" in page
    assert f"<bdi>False</bdi></dt><dd>{(~table.high).sum()}<" in page


def test_the_command_draws_the_same_page_and_spends_no_time_on_matplotlib(regression, copy_of):
    folder = copy_of(regression)
    (folder / files.REPORT).unlink()
    command = [sys.executable, "-X", "importtime", "-m", "hpsearch", "report", str(folder.path)]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "jinja2" in imports
    assert "matplotlib" not in imports
    assert page_of(folder) == page_of(regression)


def test_the_command_refuses_a_folder_without_a_run(tmp_path):
    result = CliRunner().invoke(main, ["report", str(tmp_path)])
    assert result.exit_code == 2
    assert "holds no finished run" in result.output


def test_a_figure_fails_alone(regression, copy_of, monkeypatch):
    folder = copy_of(regression)
    monkeypatch.setattr("hpsearch.report.figures.search.steps", lambda *_: 1 / 0)
    write_report(folder)
    assert page_of(folder).count(MISSING) == 1
    assert page_of(folder).count("<svg") == page_of(regression).count("<svg") - 1


def test_lost_predictions_cost_only_their_figures(regression, copy_of):
    folder = copy_of(regression)
    (folder / files.HOLDOUT).unlink()
    write_report(folder)
    assert "holdout.npz cannot be read" in page_of(folder)
    assert "Loss" in titles(folder)


def test_a_report_that_fails_does_not_fail_the_run(regression, tmp_path, monkeypatch):
    monkeypatch.setattr("jinja2.Template.render", lambda *_, **__: 1 / 0)
    flags = "--n-iter 1 --cv 2 --n-jobs 1 --quiet --param epochs=1 --out"
    table = str(regression.path.parent / "table.csv")
    result = CliRunner().invoke(main, ["regress", table, *flags.split(), str(tmp_path)])
    assert result.exit_code == 0
    assert "Warning: the report could not be written (ZeroDivisionError" in result.stderr
    assert (tmp_path / files.BEST_ESTIMATOR).exists()
    assert not (tmp_path / files.REPORT).exists()


def enlarge(folder):
    """To 5,000 candidates with 12 parameters, 500 columns and 20,000 epochs."""
    rng, columns = np.random.default_rng(0), [f"a long name of column {k}" for k in range(500)]
    listed = [
        {
            "params": {f"parameter_{k}": rng.uniform() for k in range(12)},
            "status": "finished",
            "failure": "",
            "train_score": None,
            "fit_seconds": 0.1,
            "fold_scores": rng.normal(-1 - rank / 1000, 0.1, 3).tolist(),
            "finished_at": rng.uniform(0, 600),
        }
        for rank in range(5000)
    ]
    keys = "loss", "val_loss", "rmse", "val_rmse"
    history = {key: rng.uniform(1, 2, 20_000).tolist() for key in keys}
    curve = {"source": "refit", "history": history, "kept_epoch": 9}
    importance = dict(zip(columns, rng.normal(size=500), strict=True))
    models = {name: {"importance": importance} for name in files.MODELS}
    edit(folder, files.DETAILS, candidates=listed, models=models, learning_curve=curve)
    features = {"used": dict.fromkeys(columns, "number"), "screened_out": {}, "dropped": {}}
    edit(folder, files.SUMMARY, n_candidates=5000, features=features)


def test_a_large_regression_stays_under_two_megabytes(regression, copy_of):
    enlarge(folder := copy_of(regression))
    actual, predicted = np.random.default_rng(0).normal(size=(2, 200_000, 2)).round(3)
    answer(folder, actual, predicted)
    edit(folder, files.SUMMARY, targets=["y", "z"], n_holdout=200_000)
    write_report(folder)
    assert MISSING not in page_of(folder)
    assert (folder / files.REPORT).stat().st_size < 2_000_000


def test_fifty_classes_stay_under_two_megabytes(awkward, copy_of):
    enlarge(folder := copy_of(awkward))
    rng, classes = np.random.default_rng(0), np.array([f"species {k:02}" for k in range(50)])
    outputs = rng.dirichlet(np.full(50, 0.1), 5000).round(4)
    actual = np.where(rng.random(5000) < 0.7, outputs.argmax(axis=1), rng.integers(50, size=5000))
    answer(folder, actual, outputs)
    edit(folder, files.SUMMARY, classes=classes.tolist(), class_counts=[100] * 50)
    write_report(folder)
    assert MISSING not in page_of(folder)
    assert "the 5 classes missed most" in page_of(folder)
    assert (folder / files.REPORT).stat().st_size < 2_000_000


def test_a_sole_parameter_gets_a_figure_and_no_importance(regression, copy_of):
    folder = copy_of(regression)
    listed = folder.read_details().as_dict()["candidates"]
    for each, neurons in zip(listed, ([], [8, 8], None), strict=True):
        each["params"] = {"neurons": neurons}
    edit(folder, files.DETAILS, candidates=listed)
    write_report(folder)
    assert "Score against the parameter" in titles(folder)
    assert "Importance of each parameter" not in titles(folder)
    assert {"[]", "[8, 8]", "none", "rank 2: neurons [8, 8]"} < figure_texts(folder)
