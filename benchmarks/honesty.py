"""Whether scores, intervals and thresholds keep their promises, on tables whose truth is known.

Each setting is searched on many generated tables, by the default path but with one small network.
With --student, the default search runs, and its model is distilled.
The truth is the model's score on very many fresh rows. One hold-out for each run would
measure coverage too roughly, so each model is also scored on more samples like its hold-out.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from tempfile import TemporaryDirectory

import click
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special
from scipy.signal import lfilter
from scipy.stats import norm

from benchmarks.measuring import print_table
from hpsearch import InputError
from hpsearch.evaluation.scores import Sample
from hpsearch.evaluation.thresholds import ThresholdRule
from hpsearch.models import load_model
from hpsearch.runs.folder.files import MODEL
from hpsearch.runs.refit_command import refit_run
from hpsearch.runs.request.request import read_request
from hpsearch.runs.request.settings import TaskName
from hpsearch.runs.run import Run

NETWORK = {"neurons": 16, "hidden_layers": 1, "epochs": 40, "learning_rate": 0.01}
FRESH_ROWS = 40_000
SAMPLES_PER_RUN = 12
THRESHOLD_REPEATS = 2000

Rng = np.random.Generator
# Of the shape (tables, rows): all that the features do not explain.
Noise = Callable[[Rng, tuple[int, int]], np.ndarray]


def normal(rng: Rng, shape: tuple[int, int]) -> np.ndarray:
    return rng.normal(size=shape)


def student(rng: Rng, shape: tuple[int, int]) -> np.ndarray:
    return rng.standard_t(3, shape)


def lognormal(rng: Rng, shape: tuple[int, int]) -> np.ndarray:
    return rng.lognormal(size=shape)


def autocorrelated(correlation: float) -> Noise:
    def noise(rng: Rng, shape: tuple[int, int]) -> np.ndarray:
        steps = rng.normal(size=(shape[0], 100 + shape[1])) * np.sqrt(1 - correlation**2)
        return lfilter([1], [1, -correlation], steps)[:, 100:]

    return noise


@dataclass(frozen=True)
class Setting:
    name: str
    n_rows: int
    noise: Noise = normal
    group_size: int = 0  # each group has a level of its own, as large as the noise
    trend: float | None = None  # over the table, whose rows are then in time order
    odds: tuple[float, float] | None = None  # of a class: the intercept and slope of its logit
    flags: dict[str, str] = field(default_factory=dict)

    def tables(self, rng: Rng, count: int, n_rows: int, start: int = 0) -> pd.DataFrame:
        """Independent tables, one below another. In time order, each begins on the day `start`."""
        frame = pd.DataFrame(rng.normal(size=(count * n_rows, 3)), columns=["a", "b", "c"])
        y = (frame.a + 0.5 * frame.b).to_numpy()
        if self.group_size:
            frame["site"] = np.arange(len(frame)) // self.group_size
            y = y + rng.normal(size=frame.site.max() + 1)[frame.site]
        if self.trend is not None:
            days = start + np.tile(np.arange(n_rows), count)
            frame["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
            y = y + self.trend * days / self.n_rows
        if self.odds:
            return frame.assign(
                y=(rng.random(len(y)) < special.expit(self.odds[0] + self.odds[1] * y)) * 1
            )
        return frame.assign(y=y + self.noise(rng, (count, n_rows)).ravel())


BALANCED, RARE, EASY = (0, 2), (-5, 2.5), (0, 30)
SETTINGS = [
    Setting("independent", 30),
    Setting("independent", 300),
    Setting("independent", 3000),
    Setting("heavy tails (t₃)", 300, student),
    Setting("heavy tails (t₃)", 3000, student),
    Setting("skewed errors", 300, lognormal),
    Setting("10 groups", 400, group_size=40),
    Setting("25 groups", 500, group_size=20),
    Setting("200 groups", 1000, group_size=5),
    Setting("a trend", 1000, trend=6),
    Setting("autocorrelation 0.5", 500, autocorrelated(0.5), trend=0),
    Setting("autocorrelation 0.9", 1000, autocorrelated(0.9), trend=0),
    Setting("two classes", 60, odds=BALANCED),
    Setting("two classes, `recall=0.8`", 600, odds=BALANCED, flags={"threshold": "recall=0.8"}),
    Setting(
        "in time order, `recall=0.8`",
        1000,
        trend=0,
        odds=BALANCED,
        flags={"threshold": "recall=0.8"},
    ),
    Setting("accuracy 0.98", 345, odds=EASY),
    Setting("two classes, 25 groups", 500, group_size=20, odds=BALANCED),
    Setting("7% positive, `recall=0.95`", 400, odds=RARE, flags={"threshold": "recall=0.95"}),
    Setting("7% positive, `precision=0.7`", 400, odds=RARE, flags={"threshold": "precision=0.7"}),
]


@dataclass(frozen=True)
class Trial:
    """One run, against the truth."""

    bias: float  # of the hold-out's MAE or log loss, as a share of the truth
    covered: pd.DataFrame  # sample × metric: 1 or 0, or NaN if there was no interval
    predictions_covered: float  # by 90% prediction intervals
    achieved: float  # the recall or precision that the threshold aimed at


def trial(setting: Setting, seed: int, distilled: bool) -> Trial | None:
    """None if the run refuses its threshold."""
    rng = np.random.default_rng([seed, setting.n_rows, *setting.name.encode()])
    table = setting.tables(rng, 1, setting.n_rows)
    flags = {"frame": table, "data": "table", "target": ["y"], "seed": seed, **setting.flags}
    flags |= {"group": "site"} if setting.group_size else {}
    flags |= {"order_by": "day"} if setting.trend is not None else {}
    with TemporaryDirectory() as folder:
        flags |= {"out": folder, "n_jobs": 1, "quiet": True}
        flags |= {"n_iter": 2} if distilled else {"strategy": "grid"}
        task_name: TaskName = "classify" if setting.odds else "regress"
        request = read_request(task_name, flags, None, {} if distilled else NETWORK)
        try:
            run = Run(request).execute()
        except InputError as error:
            if "No threshold" not in str(error):
                raise
            return None
        model, summary = load_model(run / MODEL), run.read_summary().as_dict()
        if "order_by" in flags:  # the saved model has learnt from the hold-out since it was scored
            model = refit_run(run.path, None, None, False, {"data": table}).model
    task, n_held = model.task, summary["n_holdout"]
    fresh = setting.tables(rng, FRESH_ROWS // n_held, n_held, start=summary["n_train"])
    y, outputs, weights = fresh.y.to_numpy(), model.outputs(fresh), np.ones(len(fresh))
    truth = Sample(task, y, weights).values(outputs)

    intervals = [summary["holdout_intervals"]["model"]]
    for rows in np.arange(SAMPLES_PER_RUN * n_held).reshape(-1, n_held):
        sample = Sample.of(task, fresh.iloc[rows], y[rows], weights[rows], copies=None)
        scores = sample.scores(outputs[rows], model.error_profile)
        intervals.append({metric.name: score[1:3] for metric, score in scores.items()})
    low, high = (pd.DataFrame(intervals).map(lambda ends, at=at: ends[at]) for at in (0, 1))
    low, high, true = low.astype(float), high.astype(float), pd.Series(truth)
    covered = ((low <= true) & (true <= high)).astype(float).where(low.notna())

    inside = np.nan
    if not setting.odds:
        least, most = model.interval_around(outputs, fresh, 0.9)
        inside = float(np.mean((least <= y) & (y <= most)))
    loss = "log_loss" if setting.odds else "mae"
    bias = summary["holdout"]["model"][loss] / truth[loss] - 1
    aim = setting.flags.get("threshold", "").partition("=")[0]
    return Trial(bias, covered, inside, truth.get(aim, np.nan))


def table_row(setting: Setting, trials: list[Trial | None]) -> list[object]:
    if not (done := [each for each in trials if each]):
        return [f"{setting.name} (all refused)"]
    covered = pd.concat([each.covered for each in done])
    shares, withheld = covered.mean().dropna(), covered.iloc[:, 0].isna().mean()

    def mean_of(name: str, form: str) -> str:
        values = pd.Series([getattr(each, name) for each in done])
        return "" if values.isna().all() else f"{values.mean():{form}} ± {values.sem():.1%}"

    return [
        setting.name + (f" ({len(trials) - len(done)} refused)" if len(done) < len(trials) else ""),
        f"{setting.n_rows:,}",
        mean_of("bias", "+.1%"),
        f"{shares.iloc[0]:.0%}" if len(shares) else "",
        f"{shares.min():.0%} ({shares.idxmin()})" if len(shares) else "",
        f"{withheld:.0%}",
        mean_of("predictions_covered", ".1%") or mean_of("achieved", ".1%"),
    ]


def threshold_row(rule: str, n_positive: int) -> list[object]:
    """On generated probabilities: one row in twenty is positive, and the ROC AUC is 0.98."""
    rng, achieved, apart = np.random.default_rng(0), [], 3.0
    is_positive = np.arange(20 * n_positive) < n_positive
    for _ in range(THRESHOLD_REPEATS):
        scores = rng.normal(size=len(is_positive)) + apart * is_positive
        try:
            chosen = ThresholdRule.read(rule).choose(
                is_positive, special.expit(scores), np.ones(len(scores))
            )
        except InputError:
            continue
        cut = np.log(chosen / (1 - chosen))
        recall, false_alarms = norm.sf(cut - apart), 19 * norm.sf(cut)
        achieved.append(recall if "recall" in rule else recall / (recall + false_alarms))
    refused = 1 - len(achieved) / THRESHOLD_REPEATS
    return [f"`{rule}`", n_positive, f"{np.mean(achieved):.3f}", f"{refused:.0%}"]


@click.command()
@click.option("--runs", default=40, help="Tables for each setting.")
@click.option("--only", default="", help="Only the settings whose name has this.")
@click.option("--n-jobs", default=-1)
@click.option(
    "--student", "distilled", is_flag=True, help="Judge the distilled model, which is slower."
)
def main(runs: int, only: str, n_jobs: int, distilled: bool) -> None:
    headers = ["Setting", "Rows", "Bias", "95% interval", "Worst metric", "Withheld"]
    with Parallel(n_jobs) as parallel:
        rows = (
            table_row(
                setting, parallel(delayed(trial)(setting, seed, distilled) for seed in range(runs))
            )
            for setting in SETTINGS
            if only in setting.name
        )
        print_table([*headers, "90% prediction interval, or threshold"], rows)
    rules = ("recall=0.8", "recall=0.95", "precision=0.9")
    rows = (threshold_row(rule, n) for rule in rules for n in (10, 20, 200) if only in rule)
    print_table(["Threshold", "Positive rows", "Achieved", "Refused"], rows)


if __name__ == "__main__":
    main()
