"""How a search's candidates compare, and which of their parameters mattered."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc, stdtrit
from scipy.stats import rankdata

from hpsearch.metrics import Metric
from hpsearch.runs.folder.schemas import CandidateRecord
from hpsearch.wording import setting

CONFIDENCE = 0.95
NEAREST_RIVALS = 10
MIN_CANDIDATES = 6  # for the importance of parameters
SIGNIFICANCE = 0.05  # divided by the number of parameters tested (Bonferroni)


class ParamImportance(NamedTuple):
    name: str
    share: float  # of the variance in rank, beyond what chance would explain
    clear: bool  # whether chance is an unlikely cause


class Ranking:
    """Candidates, scored by `metric` in `n_repeats` cross-validations. Each array has a row for
    each, and in a score higher is better."""

    def __init__(
        self, candidates: list[CandidateRecord], metric: Metric, n_repeats: int = 1
    ) -> None:
        self.candidates, self.metric, self.n_repeats = candidates, metric, n_repeats
        self.params = [each.params for each in candidates]
        self.status = np.array([each.status for each in candidates])
        self.fold_scores = np.array([each.fold_scores for each in candidates])
        self.finished = (self.status == "finished") & np.isfinite(self.fold_scores).all(axis=1)
        self.means = np.where(self.finished[:, None], self.fold_scores, np.nan).mean(axis=1)
        self.order = np.argsort(-self.means, kind="stable")[: self.finished.sum()]
        self.best = int(self.order[0])

    @cached_property
    def estimates(self) -> np.ndarray:
        """The means, with an estimate for each candidate that was stopped after some folds.

        Those are mostly the poor ones, so leaving them out would hide what makes a candidate poor.
        """
        # A fold can be easier or harder than the others, for every candidate.
        offsets = np.median((self.fold_scores - self.means[:, None])[self.finished], axis=0)
        partial = np.ma.masked_invalid(self.fold_scores - offsets).mean(axis=1).filled(np.nan)
        return np.select([self.finished, self.status != "failed"], [self.means, partial], np.nan)

    @cached_property
    def within_noise(self) -> np.ndarray:
        """For each candidate: whether a paired one-sided t-test cannot tell it from the best."""
        leads = self.fold_scores[self.best] - self.fold_scores[self.order]
        close = np.zeros(len(self.status), bool)
        close[self.order] = leads.mean(axis=1) <= _noise(leads, self.n_repeats)
        return close

    @cached_property
    def varied(self) -> list[str]:
        """The parameters that differ between candidates."""
        names = dict.fromkeys(name for params in self.params for name in params)
        return [name for name in names if self._varies(name)]

    def values_of(self, name: str) -> tuple[np.ndarray, list[Any]]:
        """The candidates that have the parameter, and its value in each."""
        rows = [row for row, params in enumerate(self.params) if name in params]
        return np.array(rows, int), [self.params[row][name] for row in rows]

    def rank(self, row: int) -> int:
        return 1 + int(np.sum(self.means > self.means[row]))

    def standing(self, row: int) -> str:
        if not self.finished[row]:
            return str(self.status[row])
        if row == self.best:
            return "best"
        return "within noise" if self.within_noise[row] else "behind"

    def labels(self, rows: Iterable[int]) -> Iterator[str]:
        """Each one's rank, and its value if the search varied one parameter alone."""
        for row in rows:
            if len(self.varied) == 1 and (name := self.varied[0]) in self.params[row]:
                yield f"rank {self.rank(row)}: {name} {setting(self.params[row][name])}"
            else:
                yield f"rank {self.rank(row)}"

    def bars(self, n_rows: int) -> np.ndarray:
        """The first rows' lowest fold, mean and highest fold, from 0 to 100 along one scale.

        The scale spans the better three quarters, so that a wild candidate cannot squeeze it.
        """
        folds = self.metric.sign * self.fold_scores[:n_rows]
        better = folds[: max(1, round(0.75 * self.finished[:n_rows].sum()))]
        points = np.column_stack([folds.min(axis=1), folds.mean(axis=1), folds.max(axis=1)])
        return np.interp(points, (better.min(), better.max()), (0, 100)).round(1)

    def _varies(self, name: str) -> bool:
        rows, values = self.values_of(name)
        return len(rows) < len(self.params) or len(set(map(repr, values))) > 1


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number) and not isinstance(value, bool)


def is_range(values: list[Any], most_choices: int) -> bool:
    return all(map(is_number, values)) and len(set(values)) > most_choices


def choices(values: list[Any]) -> tuple[list[str], np.ndarray]:
    """The distinct values in words, numbers in order, and each value's position among them."""
    distinct = {repr(value): value for value in values}
    order = sorted(distinct, key=lambda key: _place(distinct[key]))
    positions = {key: at for at, key in enumerate(order)}
    return [setting(distinct[key]) for key in order], np.array([positions[repr(v)] for v in values])


def _place(value: Any) -> tuple[bool, float, str]:
    return (True, value, "") if is_number(value) else (False, 0, setting(value))


def _noise(leads: np.ndarray, n_repeats: int) -> np.ndarray | float:
    """The largest mean lead that luck explains. `leads` is candidate × fold, best first."""
    n_folds = leads.shape[1]
    if n_folds <= n_repeats:
        return 0.0
    spread = leads.std(axis=1, ddof=1)
    # One very bad fold raises the spread as much as the lead, so that the test would miss it.
    # The spread is therefore capped by that of the best's nearest rivals.
    if len(usual := spread[spread > 0][:NEAREST_RIVALS]):
        spread = np.minimum(spread, 2 * np.median(usual))
    # Folds share training rows; this is Nadeau and Bengio's allowance for that.
    scored_per_trained = 1 / (n_folds / n_repeats - 1)
    return stdtrit(n_folds - 1, CONFIDENCE) * spread * np.sqrt(1 / n_folds + scored_per_trained)


def param_importance(ranking: Ranking) -> list[ParamImportance]:
    """By the Kruskal–Wallis test, the most important first. Empty if there are too few candidates.

    Ranks keep one diverged candidate from deciding everything, and with no model to fit there is
    nothing to overfit on twenty candidates.
    """
    scores = np.where(ranking.status == "failed", -np.inf, ranking.estimates)
    if np.sum(~np.isnan(scores)) < MIN_CANDIDATES:
        return []
    found = []
    for name in ranking.varied:
        rows, values = ranking.values_of(name)
        known = ~np.isnan(scores[rows])
        share, p_value = _explained(rankdata(scores[rows][known]), _groups(values)[known])
        found.append(ParamImportance(name, share, p_value < SIGNIFICANCE / len(ranking.varied)))
    return sorted(found, key=lambda each: -each.share)


def _groups(values: list[Any]) -> np.ndarray:
    """Each choice is a group. A range is cut into bands of equal count."""
    n_bands = int(np.clip(len(values) // 6, 2, 6))
    if is_range(values, most_choices=int(np.clip(len(values) // 3, 2, 10))):
        return ((rankdata(values) - 0.5) * n_bands // len(values)).astype(int)
    return choices(values)[1]


def _explained(ranks: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    n, n_groups = len(ranks), len(set(groups))
    if not 1 < n_groups < n or ranks.var() == 0:
        return 0.0, 1.0
    group_means = np.bincount(groups, ranks)[groups] / np.bincount(groups)[groups]
    statistic = (n - 1) * group_means.var() / ranks.var()
    share = (statistic - (n_groups - 1)) / (n - n_groups)
    return float(max(share, 0.0)), float(chdtrc(n_groups - 1, statistic))
