"""What a search found: a record of each candidate. `cv_results_` is a view of these records."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import BaseEstimator

from hpsearch.estimators import Blueprint, resolve
from hpsearch.search.candidates import Candidate, Params, Status
from hpsearch.search.snapshots import Shares
from hpsearch.search.workers.dataset import SearchData
from hpsearch.search.workers.workload import FoldModel, Scores


@dataclass(eq=False)
class CandidateResult:
    """One row of `cv_results_`. A fit that failed scores `error_score`; one never made, NaN."""

    row: int
    estimator: BaseEstimator = field(repr=False)  # the search's, without these parameters
    params: Params  # as they were listed, and `length`
    length: Params  # the best snapshot's `stop_at`; empty without snapshots
    status: Status
    failure: str
    test_scores: dict[str, np.ndarray]  # by metric, then by fold
    train_scores: dict[str, np.ndarray]  # empty unless they were asked for
    snapshot_scores: np.ndarray  # of the leading metric, by fold and by snapshot
    snapshot: int  # the index of the best, to which the other scores belong
    fit_times: list[float]
    score_times: list[float]
    finished_at: float  # seconds into the search; NaN if it is unfinished
    n_weights: int | None  # of its first fold's network, if it has one
    kept: dict[int, FoldModel] = field(default_factory=dict, repr=False)  # a leader's, by fold

    @classmethod
    def of(
        cls, candidate: Candidate, row: int, blueprint: Blueprint, layout: "ScoreLayout"
    ) -> Self:
        """Rows that are the same work share a `candidate`, and each has its own `blueprint`."""
        outcomes = dict(sorted(candidate.outcomes.items()))
        shape = layout.n_folds, max(1, len(candidate.lengths))

        def table(side: str, metric: str) -> np.ndarray:
            scores = np.full(shape, np.nan)
            for fold, outcome in outcomes.items():
                by_snapshot: list[Scores] = getattr(outcome, side) or [{}]
                scores[fold] = [layout.as_number(each.get(metric)) for each in by_snapshot]
            return scores

        def at_best(side: str) -> dict[str, np.ndarray]:
            return {name: table(side, name)[:, candidate.snapshot] for name in layout.metrics}

        is_over = candidate.status != "unfinished"
        result = cls(
            row=row,
            estimator=layout.estimator,
            params=blueprint.params | candidate.length,
            length=candidate.length,
            status=candidate.status,
            failure=candidate.failure,
            test_scores=at_best("test"),
            train_scores=at_best("train") if layout.with_train else {},
            snapshot_scores=table("test", layout.leading_metric),
            snapshot=candidate.snapshot,
            fit_times=[each.fit_time for each in outcomes.values()] or [np.nan],
            score_times=[each.score_time for each in outcomes.values()] or [np.nan],
            finished_at=max(each.finished_at for each in outcomes.values()) if is_over else np.nan,
            n_weights=next((each.n_weights for each in outcomes.values() if each.n_weights), None),
        )
        result.blueprint = blueprint
        return result

    @cached_property
    def blueprint(self) -> Blueprint:
        """Resolved here only after unpickling, since a search sets this attribute itself."""
        return resolve(self.estimator, self.params)

    @property
    def active_params(self) -> Params:
        """`params`, less those that have no effect beside the others."""
        return self.blueprint.active | self.length

    @property
    def fold_scores(self) -> np.ndarray:
        """On the leading metric."""
        return self.snapshot_scores[:, self.snapshot]

    @property
    def score(self) -> float:
        with np.errstate(invalid="ignore", over="ignore"):
            return float(self.counted(self.fold_scores).mean())

    def counted(self, scores: np.ndarray) -> np.ndarray:
        """The scores, or NaN if the candidate is unfinished, as when its refit had no time."""
        return np.full_like(scores, np.nan) if self.status == "unfinished" else scores

    def build(self, seed: int | None = None) -> Any:
        """An unfitted estimator, which stops at the best snapshot."""
        model = self.blueprint.build(seed)
        return model.set_params(**self.length) if self.length else model

    def fold_models(self) -> list[Any]:
        """The fitted models that the search kept, at the best snapshot."""
        loaded = (each.load() for _, each in sorted(self.kept.items()))
        return [snapshots[self.snapshot] for snapshots in loaded if snapshots]


@dataclass(frozen=True)
class ScoreLayout:
    """What the records of one search have in common."""

    estimator: BaseEstimator
    metrics: list[str]
    leading_metric: str
    n_folds: int
    error_score: float
    with_train: bool

    def as_number(self, score: float | str | None) -> float:
        return score if isinstance(score, float) else self.error_score


@dataclass(frozen=True, eq=False)
class SearchResult:
    """A fitted search's `result_`.

    Attributes
    ----------
    candidates : list of CandidateResult
        In the order of `cv_results_`.
    leading_rows : list of int
        The finished candidates that keep their fold models, best first.
    data : SearchData
        The rows, the arguments of `fit` and the folds. A pickle holds only the folds and groups.
    shares : tuple of float
        Of the training, at which snapshots were taken.
    fits : dict
        How many fits were "trained", were "reused" from the store, or "failed".
    """

    candidates: list[CandidateResult]
    leading_rows: list[int]
    data: SearchData
    data_digest: str
    shares: Shares
    seed: int
    fits: dict[str, int]
    bytes_per_model: int  # of the best candidate

    @property
    def leaders(self) -> list[CandidateResult]:
        return [self.candidates[row] for row in self.leading_rows]

    @property
    def best(self) -> CandidateResult:
        """A failed candidate never wins, whatever `error_score` it has."""
        return next(each for each in self.ranked if each.status == "finished")

    @cached_property
    def ranked(self) -> list[CandidateResult]:
        """All candidates, best first."""
        ranks = _ranks(np.array([each.score for each in self.candidates]))
        return [self.candidates[row] for row in ranks.argsort(kind="stable")]

    def cv_results(self) -> dict[str, Any]:
        """The records, laid out as scikit-learn lays them out."""
        candidates, table = self.candidates, dict[str, Any]()
        for name in ("fit_time", "score_time"):
            times = [getattr(each, f"{name}s") for each in candidates]
            table[f"mean_{name}"] = np.array([np.mean(each) for each in times])
            table[f"std_{name}"] = np.array([np.std(each) for each in times])
        table |= _param_columns([each.params for each in candidates])
        for metric in candidates[0].test_scores:
            test = [each.test_scores[metric] for each in candidates]
            table |= self._score_columns(f"test_{metric}", test)
            table[f"rank_test_{metric}"] = _ranks(table[f"mean_test_{metric}"])
            if candidates[0].train_scores:
                train = [each.train_scores[metric] for each in candidates]
                table |= self._score_columns(f"train_{metric}", train)
        return table

    def _score_columns(self, name: str, scores: list[np.ndarray]) -> dict[str, np.ndarray]:
        columns = {f"split{fold}_{name}": each for fold, each in enumerate(np.transpose(scores))}
        counted = np.array(list(map(CandidateResult.counted, self.candidates, scores)))
        with np.errstate(invalid="ignore", over="ignore"):
            return columns | {f"mean_{name}": counted.mean(1), f"std_{name}": counted.std(1)}

    def to_plain(self) -> dict[str, Any]:
        """Without the rows, which are the user's and may be large."""
        candidates = [
            _fields_of(each) | {"kept": {fold: kept.to_plain() for fold, kept in each.kept.items()}}
            for each in self.candidates
        ]
        data = {"folds": self.data.folds, "groups": self.data.fit_params.get("groups")}
        return _fields_of(self) | {"candidates": candidates, "data": data}

    @classmethod
    def from_plain(cls, state: dict[str, Any]) -> Self:
        candidates = [
            CandidateResult(**each | {"kept": {f: FoldModel(**k) for f, k in each["kept"].items()}})
            for each in state["candidates"]
        ]
        data = SearchData(None, None, {"groups": state["data"]["groups"]}, state["data"]["folds"])
        return replace(cls(**state), candidates=candidates, data=data)


def _fields_of(record: CandidateResult | SearchResult) -> dict[str, Any]:
    return {each.name: getattr(record, each.name) for each in fields(record)}


def _ranks(means: np.ndarray) -> np.ndarray:
    return rankdata(np.where(np.isfinite(means), -means, np.inf), method="min").astype(np.int32)


def _param_columns(listed: list[Params]) -> dict[str, Any]:
    columns = {}
    for name in dict.fromkeys(name for params in listed for name in params):
        values = {row: params[name] for row, params in enumerate(listed) if name in params}
        column = np.ma.masked_all(len(listed), dtype=_column_type(list(values.values())))
        for row, value in values.items():
            column[row] = value
        columns[f"param_{name}"] = column
    return {**columns, "params": listed}


def _column_type(values: list[Any]) -> Any:
    numeric = all(isinstance(value, int | float | np.number | np.bool_) for value in values)
    return np.array(values).dtype if numeric else object
