import pickle

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from hpsearch import KerasRegressor
from hpsearch.estimators import (
    active_params,
    candidate_problem,
    canonical_params,
    configure,
    forget_optimizer_state,
    relative_cost,
    runs_on_threads,
    unusable_params,
    with_seed,
)

X = np.random.default_rng(0).normal(size=(40, 2))


def piped(**params):
    return Pipeline([("scale", StandardScaler()), ("model", KerasRegressor(**params))])


def prefixed(params):
    return {f"model__{name}": value for name, value in params.items()}


def trained(params):
    estimator = configure(piped(epochs=2, random_state=0), prefixed(params))
    return estimator.fit(X, X[:, 0]).predict(X).tolist()


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ({"dropout_rate": False}, {"dropout_rate": 0}, True),
        ({"L2_regularizer": True}, {"L2_regularizer": 0.01}, True),
        ({"L2_regularizer": True}, {"L2_regularizer": 1}, False),
        ({"activation": "ReLU"}, {"model__activation": ["relu"] * 5}, True),
        ({"init_mode": "none"}, {"init_mode": "glorot_uniform"}, True),
        ({"learning_rate": None}, {"optimizer__learning_rate": 0.001}, True),
        ({"neurons": 3, "hidden_layers": 2}, {"neurons": [3, 3], "hidden_layers": 9}, True),
        ({"neurons": 3, "hidden_layers": 2}, {"neurons": 3, "hidden_layers": 1}, False),
        ({"neurons": [], "dropout_rate": 0.5}, {"neurons": [], "init_mode": "he_normal"}, True),
        (
            {"neurons": [], "init_mode": ["normal"]},
            {"neurons": [], "init_mode": ["uniform"]},
            False,
        ),
        ({"leaky_slope": 0.1}, {"leaky_slope": 0.3}, True),
        (
            {"activation": "leaky_relu", "leaky_slope": 0.1},
            {"activation": "leaky_relu", "leaky_slope": 0.3},
            False,
        ),
        ({"optimizer": "sgd", "optimizer__beta_2": 0.9}, {"optimizer": "SGD"}, True),
        ({"epoch_scale": 2, "warmup": 0.5, "min_delta": 1}, {}, True),
    ],
)
def test_candidates_are_equal_exactly_when_they_train_the_same_network(first, second, same):
    estimator = piped(epochs=2)
    one, other = (canonical_params(estimator, prefixed(params)) for params in (first, second))
    assert (one == other) == same == (trained(first) == trained(second))


def test_active_parameters_keep_the_users_spelling_and_other_steps():
    params = {"scale__with_std": False, **prefixed({"activation": "ELU", "leaky_slope": 0.1})}
    assert active_params(piped(), params) == {"scale__with_std": False, "model__activation": "ELU"}


def test_a_parameter_is_unusable_only_if_no_candidate_can_use_it():
    estimator = piped(optimizer__momentum=0.5)
    candidates = [
        prefixed({"optimizer": name, "optimizer__rho": 0.8}) for name in ("adam", "adadelta")
    ]
    assert unusable_params(estimator, candidates) == ["model__optimizer__momentum"]
    assert unusable_params(estimator, [*candidates, prefixed({"optimizer": "sgd"})]) == []


@pytest.mark.parametrize(
    ("params", "problem"),
    [
        ({"model__nuerons": 3}, "Did you mean 'neurons'"),
        ({"model__optimizer__beta2": 0.9}, "Did you mean 'optimizer__beta_2'"),
        ({"model__neurons": 10**5}, "the limit"),
        ({"scale__width": 3}, "Invalid parameter 'width'"),
    ],
)
def test_a_problem_is_found_without_training(params, problem):
    assert problem in candidate_problem(piped(), params)
    assert active_params(piped(), params) == params


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({}, True),
        ({"optimizer__amsgrad": False, "metrics": ["mae"]}, True),
        ({"engine": "keras"}, False),
        ({"model": lambda: None}, False),
        ({"optimizer__clipnorm": 1.0}, False),
        ({"metrics": ["AUC"]}, False),
        ({"activation_out": "softmax", "loss": "mse"}, False),
        ({"activation_out": "softmax", "loss": "categorical_crossentropy"}, True),
    ],
)
def test_only_compiled_dnn_fits_run_on_threads(params, expected):
    assert runs_on_threads(piped(**params)) is expected


def test_a_foreign_estimator_passes_through():
    params = {"alpha": 2}
    assert configure(Ridge(), params).alpha == 2
    assert active_params(Ridge(), params) == canonical_params(Ridge(), params) == params
    assert candidate_problem(Ridge(), params) is None
    assert not runs_on_threads(Ridge()) and relative_cost(Ridge()) == 1


def test_larger_and_longer_fits_cost_more():
    costs = [relative_cost(piped(**params)) for params in ({"neurons": []}, {}, {"epoch_scale": 2})]
    assert costs[0] < costs[1] < costs[2]


def test_with_seed_keeps_a_stated_seed():
    states = (None, np.random.RandomState(0), 3)
    assert [with_seed(piped(random_state=state), 7)[-1].random_state for state in states] == [
        7,
        7,
        3,
    ]


def test_forgetting_the_optimizer_halves_the_pickle_and_keeps_the_predictions():
    fitted = piped(epochs=1).fit(X, X[:, 0])
    before = pickle.dumps(fitted)
    forget_optimizer_state(fitted)
    assert len(pickle.dumps(fitted)) < len(before) / 2
    np.testing.assert_array_equal(fitted.predict(X), pickle.loads(before).predict(X))
