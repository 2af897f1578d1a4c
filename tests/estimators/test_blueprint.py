import pickle

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from hpsearch import InputError, KerasRegressor
from hpsearch.errors import TooLarge
from hpsearch.estimators import ProblemKind, forget_optimizer_state, never_active, resolve

X = np.random.default_rng(0).normal(size=(40, 2))


def piped(**params):
    return Pipeline([("scale", StandardScaler()), ("model", KerasRegressor(**params))])


def prefixed(params):
    return {f"model__{name}": value for name, value in params.items()}


def trained(params):
    estimator = resolve(piped(epochs=2), prefixed(params)).build(seed=0)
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
    one, other = (resolve(estimator, prefixed(params)).canonical for params in (first, second))
    assert (one == other) == same == (trained(first) == trained(second))


def test_active_parameters_keep_the_users_spelling_and_other_steps():
    params = {"scale__with_std": False, **prefixed({"activation": "ELU", "leaky_slope": 0.1})}
    blueprint = resolve(piped(), params)
    assert blueprint.active == {"scale__with_std": False, "model__activation": "ELU"}
    assert blueprint.inactive == {"model__leaky_slope"}


def test_a_parameter_is_never_active_only_if_no_candidate_uses_it():
    adam, adadelta, sgd = (
        resolve(
            piped(optimizer__momentum=0.5), prefixed({"optimizer": name, "optimizer__rho": 0.8})
        )
        for name in ("adam", "adadelta", "sgd")
    )
    assert never_active([adam, adadelta]) == ["model__optimizer__momentum"]
    assert never_active([adam, adadelta, sgd]) == []


@pytest.mark.parametrize(
    ("name", "value", "kind", "message"),
    [
        ("model__nuerons", 3, ProblemKind.UNKNOWN_NAME, "Did you mean 'neurons'"),
        ("model__optimizer__beta2", 0.9, ProblemKind.UNKNOWN_NAME, "mean 'optimizer__beta_2'"),
        ("model__class_weight", None, ProblemKind.UNKNOWN_NAME, "A regressor has no"),
        ("scale__with_sdt", 3, ProblemKind.UNKNOWN_NAME, "mean 'scale__with_std'"),
        ("model__model__dropout_rate", 2, ProblemKind.BAD_VALUE, "from 0 to below 1"),
        ("model__fit__epochs", -1, ProblemKind.BAD_VALUE, "a whole number from 0"),
        ("model__activation", ["relu"], ProblemKind.BAD_COMBINATION, "5 hidden layers"),
        ("model__neurons", 10**5, ProblemKind.TOO_LARGE, "the limit"),
    ],
)
def test_a_problem_has_a_kind_and_names_its_parameter(name, value, kind, message):
    params = {name: value, "model__leaky_slope": 0.1}
    blueprint = resolve(piped(), params)
    (problem,) = blueprint.problems
    assert (problem.kind, problem.names[0], blueprint.active) == (kind, name, params)
    with pytest.raises(InputError, match=message) as raised:
        blueprint.check()
    assert (raised.type is TooLarge) == (kind is ProblemKind.TOO_LARGE)


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({}, True),
        ({"optimizer__amsgrad": False, "metrics": ["mae"]}, True),
        ({"engine": "keras"}, False),
        ({"model": lambda: None}, False),
        ({"optimizer__clipnorm": 1.0}, True),
        ({"metrics": ["AUC"]}, False),
        ({"activation_out": "softmax", "loss": "mse"}, False),
        ({"activation_out": "softmax", "loss": "categorical_crossentropy"}, True),
    ],
)
def test_only_compiled_dnn_fits_run_on_threads(params, expected):
    assert resolve(piped(**params)).runs_on_threads() is expected


def test_arguments_of_fit_can_need_keras():
    blueprint = resolve(piped())
    assert blueprint.runs_on_threads({"model__epochs": 3, "model__sample_weight": np.ones(40)})
    assert not blueprint.runs_on_threads({"model__steps_per_epoch": 2})


def test_a_foreign_estimator_passes_through():
    blueprint = resolve(Ridge(), {"alpha": 2})
    assert blueprint.build().alpha == 2 and blueprint.active == blueprint.canonical == {"alpha": 2}
    assert (blueprint.problems, blueprint.runs_on_threads(), blueprint.cost) == ((), False, 1)


def test_larger_and_longer_fits_cost_more():
    costs = [resolve(piped(**params)).cost for params in ({"neurons": []}, {}, {"epoch_scale": 2})]
    assert costs[0] < costs[1] < costs[2]


def test_a_given_seed_is_kept():
    states = (None, np.random.RandomState(0), 3)
    assert [resolve(piped(random_state=state)).build(7)[-1].random_state for state in states] == [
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
