"""A search's candidates, and how they compare."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import stdtrit

from hpsearch.metrics import Metric
from hpsearch.runs.folder.schemas import CandidateRecord
from hpsearch.wording import setting

CONFIDENCE = 0.95
NEAREST_RIVALS = 10


@dataclass(frozen=True)
class Candidates:
    params: list[dict[str, Any]]  # without those that had no effect
    fold_scores: np.ndarray  # candidate × fold; higher is better, NaN where there is none
    status: np.ndarray  # "finished", "dropped", "unfinished" or "failed"
    finished_at: np.ndarray | None  # seconds into the search, if it kept them
    metric: Metric
    n_repeats: int = 1  # of the cross-validation

    @classmethod
    def from_records(cls, listed: list[CandidateRecord], metric: Metric, n_repeats: int) -> Self:
        return cls(
            params=[each.params for each in listed],
            fold_scores=np.array([each.fold_scores for each in listed], float),
            status=np.array([each.status for each in listed]),
            finished_at=np.array([each.finished_at for each in listed], float),
            metric=metric,
            n_repeats=n_repeats,
        )

    @cached_property
    def finished(self) -> np.ndarray:
        return (self.status == "finished") & np.isfinite(self.fold_scores).all(axis=1)

    @cached_property
    def means(self) -> np.ndarray:
        """NaN for a candidate that did not finish."""
        return np.where(self.finished[:, None], self.fold_scores, np.nan).mean(axis=1)

    @cached_property
    def best(self) -> int:
        return int(np.nanargmax(self.means))

    @cached_property
    def estimates(self) -> np.ndarray:
        """The means, with an estimate for each candidate that was stopped after some folds.

        Those are mostly the poor ones, so leaving them out would hide what makes a candidate poor.
        """
        ease = np.median((self.fold_scores - self.means[:, None])[self.finished], axis=0)
        partial = np.ma.masked_invalid(self.fold_scores - ease).mean(axis=1).filled(np.nan)
        return np.select([self.finished, self.status != "failed"], [self.means, partial], np.nan)

    @cached_property
    def within_noise(self) -> np.ndarray:
        """Whom a one-sided t-test, paired over the folds, cannot put behind the best."""
        order = np.argsort(-self.means, kind="stable")[: self.finished.sum()]
        leads = self.fold_scores[self.best] - self.fold_scores[order]
        close = np.zeros(len(self.status), bool)
        close[order] = leads.mean(axis=1) <= _noise(leads, self.n_repeats)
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

    def label(self, row: int) -> str:
        """A candidate's rank, and its value if the search varied one parameter alone."""
        rank, params = 1 + np.sum(self.means > self.means[row]), self.params[row]
        if len(self.varied) == 1 and (name := self.varied[0]) in params:
            return f"rank {rank}: {name} {setting(params[name])}"
        return f"rank {rank}"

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
    """The mean lead that luck could open. `leads` is candidate × fold, best first."""
    n_folds = leads.shape[1]
    if n_folds <= n_repeats:
        return 0.0
    spread = leads.std(axis=1, ddof=1)
    # One disastrous fold widens the spread as much as the lead, and would excuse itself.
    if len(usual := spread[spread > 0][:NEAREST_RIVALS]):
        spread = np.minimum(spread, 2 * np.median(usual))
    # Folds share training rows; this is Nadeau and Bengio's allowance for that.
    scored_per_trained = 1 / (n_folds / n_repeats - 1)
    return stdtrit(n_folds - 1, CONFIDENCE) * spread * np.sqrt(1 / n_folds + scored_per_trained)
