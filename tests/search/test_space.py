import pytest
from scipy import stats

from hpsearch import InputError, KerasRegressor, TableEncoder
from hpsearch.models import TableModel
from hpsearch.search import check_space, params_without_effect

MODEL = TableModel(TableEncoder(), KerasRegressor())


@pytest.mark.parametrize(
    ("space", "initial", "message"),
    [
        ({"network__dropout_rate": [0.1, 7]}, [], "dropout_rate"),
        ({"network__dropout_rate": stats.uniform(0, 1.001)}, [], "dropout_rate"),
        ({"network__activation": ["relu"] * 40 + ["rleu"]}, [], "rleu"),
        ({"network__epochs": range(-1, 10_000)}, [], "epochs"),
        ({"network__neurons": [4]}, [{"network__neurons": -4}], "neurons"),
        ({"encoder__bins": [0, -1]}, [], "bins is -1"),
        ({"network__random_state": [None]}, [], "could not be repeated"),
    ],
)
def test_a_strict_check_refuses_what_would_be_a_failed_row(space, initial, message):
    assert check_space(MODEL, space, initial)
    with pytest.raises(InputError, match=message):
        check_space(MODEL, space, initial, strict=True)


@pytest.mark.parametrize(
    "space",
    [
        {"network__neurons": [[4], [10**6] * 2]},
        {"network__optimizer": ["adam", "sgd"], "network__optimizer__momentum": [0.5, 0.9]},
        {"network__epochs": stats.randint(1, 5), "encoder__screen": [True, False]},
    ],
)
def test_a_value_that_suits_some_candidate_or_is_only_too_large_passes(space):
    assert check_space(MODEL, space, strict=True)


def test_a_misspelt_setting_of_the_encoder_is_recognised():
    with pytest.raises(InputError, match="Did you mean 'bins'"):
        check_space(MODEL, {"network__bin": [4]})


def test_parameters_without_effect():
    space = {"activation": ["relu", "tanh"], "leaky_slope": [0.1]}
    assert params_without_effect(KerasRegressor(), space) == ["leaky_slope"]
    initial = [{"activation": "leaky_relu", "leaky_slope": 0.2}]
    assert params_without_effect(KerasRegressor(), space, initial) == []


def test_a_strict_check_finds_a_wrong_value_beside_right_ones_of_other_parameters():
    space = {"network__neurons": [4, 8, 16], "network__dropout_rate": [0.1, 7, 0.2, 0.3]}
    with pytest.raises(InputError, match="dropout_rate=7"):
        check_space(MODEL, space, strict=True)


def test_a_parameter_that_matters_only_in_a_drawn_candidate_has_an_effect():
    # The probes pair the nth values, and so never give leaky_relu a hidden layer.
    space = {"activation": ["leaky_relu", "relu"], "hidden_layers": [0, 1], "leaky_slope": [0.1]}
    assert params_without_effect(KerasRegressor(), space, n_draws=0) == ["leaky_slope"]
    assert params_without_effect(KerasRegressor(), space) == []
