"""Scorers, and which of `fit`'s keyword arguments go to the estimator, splitter and scorer."""

import warnings
from inspect import signature
from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics import check_scoring, get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.validation import has_fit_parameter

from hpsearch.errors import InputError
from hpsearch.estimators import KerasClassifier, KerasRegressor
from hpsearch.features import TableEncoder
from hpsearch.metrics import Metric
from hpsearch.models import TableModel

SOLE_METRIC = "score"


class Routed(NamedTuple):
    """The keyword arguments of a search's `fit`, by where they go."""

    fit: dict[str, Any]
    split: dict[str, Any]
    score: dict[str, Any]


def names_several(scoring: Any) -> bool:
    return isinstance(scoring, list | tuple | set | dict)


def scorers_of(estimator: BaseEstimator, scoring: Any) -> Any:
    """A search's `scorer_`: one scorer, or a dict of them."""
    if not names_several(scoring):
        return check_scoring(estimator, scoring)
    named = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
    return {name: check_scoring(estimator, scorer) for name, scorer in named.items()}


def leading_metric(metrics: list[str], refit: Any) -> str:
    """The metric by which candidates lead, are dropped and win."""
    return refit if isinstance(refit, str) and refit in metrics else metrics[0]


def describe_score(scoring: Any, refit: Any, score: float) -> str:
    """The leading metric's name and value. A scorer with a `describe` method words them itself."""
    name = scoring
    if names_several(scoring):
        name = leading_metric(list(scoring), refit)
        scoring = scoring[name] if isinstance(scoring, dict) else name
    if hasattr(scoring, "describe"):
        return str(scoring.describe(score))
    if not isinstance(name, str):
        name = getattr(scoring, "__name__", SOLE_METRIC)
    metric = Metric(name)
    return f"{metric.label} {metric.sign * score:.5g}"


def uses_predictions_only(scoring: Any) -> bool:
    """Whether the scorer asks a model for nothing but its predictions of the rows to score.

    That holds for scikit-learn's scorers, and for any whose `predictions_only` is True.
    """
    if names_several(scoring):
        scorers = scoring.values() if isinstance(scoring, dict) else scoring
        return all(map(uses_predictions_only, scorers))
    if scoring is None:  # A pipeline's `score` has metadata of its own to route.
        return not get_config()["enable_metadata_routing"]
    return (
        isinstance(scoring, str)
        or type(scoring) is type(get_scorer("r2"))
        or getattr(scoring, "predictions_only", False)
    )


def check_refit(metrics: list[str], refit: Any) -> None:
    if refit is not False and not callable(refit) and refit not in metrics:
        raise InputError(
            f"With several metrics, refit must be one of {metrics}, a callable or False, "
            f"not {refit!r}."
        )


def route(search: BaseEstimator, params: dict[str, Any]) -> Routed:
    if get_config()["enable_metadata_routing"]:
        routed = process_routing(search, "fit", **params)
        return Routed(
            dict(routed.estimator.fit), dict(routed.splitter.split), dict(routed.scorer.score)
        )
    weights, groups = params.get("sample_weight"), params.get("groups")
    is_weighted = weights is not None and _scores_weights(search.estimator, search.scoring)
    score = {"sample_weight": weights} if is_weighted else {}
    return Routed(estimator_params(search, params, groups), {"groups": groups}, score)


def estimator_params(search: BaseEstimator, params: dict[str, Any], groups: Any) -> dict[str, Any]:
    if get_config()["enable_metadata_routing"]:
        return route(search, params).fit
    others = {name: value for name, value in params.items() if name != "groups"}
    return others if groups is None else others | {"groups": groups}


def routed_groups(estimator: Any, params: dict[str, Any]) -> dict[str, Any]:
    """The arguments of this estimator's `fit`, with `groups` sent to the steps that split rows."""
    if "groups" not in params or get_config()["enable_metadata_routing"]:
        return params
    others = {name: value for name, value in params.items() if name != "groups"}
    return dict.fromkeys(_names_for_groups(estimator), params["groups"]) | others


def _names_for_groups(estimator: Any) -> list[str]:
    """The arguments of its `fit` by which groups reach our encoder's and network's inner splits."""
    if isinstance(estimator, KerasClassifier | KerasRegressor | TableEncoder | TableModel):
        return ["groups"] if has_fit_parameter(estimator, "groups") else []
    if isinstance(estimator, Pipeline):
        return [
            f"{step}__{name}" for step, each in estimator.steps for name in _names_for_groups(each)
        ]
    if isinstance(estimator, TransformedTargetRegressor):
        return _names_for_groups(estimator.regressor)
    return []


def _scores_weights(estimator: BaseEstimator, scoring: Any) -> bool:
    if scoring is None:
        scorers = [estimator.score]
    else:
        found = scorers_of(estimator, scoring)
        scorers = list(found.values()) if isinstance(found, dict) else [found]
    unweighted = [scorer for scorer in scorers if not _takes_weights(scorer)]
    for scorer in unweighted:
        warnings.warn(
            f"The scorer {scorer} does not support sample_weight, so its scores are unweighted.",
            stacklevel=2,
        )
    return len(unweighted) < len(scorers)


def _takes_weights(scorer: Any) -> bool:
    # scikit-learn's scorers pass on any keyword, so the function behind them decides.
    if hasattr(scorer, "_score_func"):  # from make_scorer
        scorer = scorer._score_func
    elif hasattr(scorer, "_estimator"):  # from check_scoring
        scorer = scorer._estimator.score
    return "sample_weight" in signature(scorer).parameters
