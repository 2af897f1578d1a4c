"""The functions that `resolve` replaces, until their last users have moved."""

from collections.abc import Iterable
from typing import Any

from hpsearch.estimators.blueprint import Params, never_active, resolve


def configure(estimator: Any, params: Params) -> Any:
    return resolve(estimator, params).build()


def active_params(estimator: Any, params: Params) -> dict[str, Any]:
    return resolve(estimator, params).active


def canonical_params(estimator: Any, params: Params) -> dict[str, Any]:
    return resolve(estimator, params).canonical


def check_candidate(estimator: Any, params: Params) -> None:
    resolve(estimator, params).check()


def candidate_problem(estimator: Any, params: Params) -> str | None:
    return resolve(estimator, params).message or None


def unusable_params(estimator: Any, candidates: Iterable[Params]) -> list[str]:
    return never_active(resolve(estimator, params) for params in candidates)


def runs_on_threads(estimator: Any, fit_params: Params | None = None) -> bool:
    return resolve(estimator).runs_on_threads(fit_params)


def relative_cost(estimator: Any) -> float:
    return resolve(estimator).cost
