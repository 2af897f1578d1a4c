"""The wrappers as scikit-learn estimators: what goes in, what comes out, and what is refused."""

import inspect

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer, load_iris, make_friedman1
from sklearn.ensemble import VotingClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.inspection import partial_dependence
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    HalvingRandomSearchCV,
    cross_val_score,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from hpsearch import DNN, InputError, KerasClassifier, KerasRegressor
from hpsearch.cancellation import Cancelled, cancel_when
from hpsearch.errors import Diverged
from hpsearch.estimators import with_task_of

ENGINES = ["compiled", "keras"]
SMALL = {"neurons": [8], "epochs": 30, "learning_rate": 0.03, "random_state": 0}
X = np.random.default_rng(0).normal(size=(120, 3))
VALUES = X[:, 0] * 2 + X[:, 1]
POSITIVE = VALUES > 0

REPEATS_DIFFER = (
    "Repeating a row changes the batches, and Keras divides a batch's loss by its rows."
)
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": REPEATS_DIFFER,
    "check_sample_weight_equivalence_on_sparse_data": REPEATS_DIFFER,
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("wrapper", [KerasClassifier, KerasRegressor])
def test_scikit_learns_estimator_checks(wrapper):
    results = check_estimator(wrapper(), expected_failed_checks=EXPECTED_FAILURES, on_fail=None)
    assert len(results) > 50
    assert {
        each["check_name"]: each["exception"] for each in results if each["status"] == "failed"
    } == {}


def test_no_arguments_train_a_good_model_on_raw_columns():
    assert (
        cross_val_score(
            KerasClassifier(random_state=0), *load_breast_cancer(return_X_y=True), cv=3
        ).mean()
        > 0.95
    )
    inputs, values = make_friedman1(700, noise=0.5, random_state=0)
    assert (
        cross_val_score(KerasRegressor(random_state=0), inputs * 1e3 + 1e6, values, cv=3).mean()
        > 0.85
    )


def test_scikit_learns_tools_know_what_the_wrappers_are():
    classifier = KerasClassifier(**SMALL)
    assert is_classifier(classifier) and is_regressor(KerasRegressor())
    grid = {"kerasclassifier__model__learning_rate": [0, 0.03]}
    search = GridSearchCV(make_pipeline(StandardScaler(), classifier), grid, scoring="roc_auc").fit(
        X, POSITIVE
    )
    assert search.best_index_ == 1 and search.best_score_ > 0.98
    voters = VotingClassifier(
        [("net", classifier), ("linear", LogisticRegression())], voting="soft"
    )
    halving = HalvingRandomSearchCV(
        classifier, {"activation": ["relu", "tanh"]}, n_candidates=2, cv=2, min_resources=60
    )
    for tool in (CalibratedClassifierCV(classifier, cv=2), voters, halving):
        assert tool.fit(X, POSITIVE).score(X, POSITIVE) > 0.9
    (curve,) = partial_dependence(clone(classifier).fit(X, POSITIVE), X, [0], grid_resolution=5)[
        "average"
    ]
    assert (np.diff(curve) > 0).all()


@pytest.mark.parametrize(
    "labels",
    [
        np.where(POSITIVE, "yes", "no"),
        np.where(POSITIVE, "yes", "no").astype(object),
        POSITIVE,
        POSITIVE[:, None] * 5,
        np.digitize(VALUES, [-1, 1]) - 1,
        np.eye(3, dtype="float32")[np.digitize(VALUES, [-1, 1])],
        (X > 0).astype(int),
    ],
    ids=["text", "objects", "booleans", "column", "signs", "one-hot", "multilabel"],
)
def test_labels_come_back_as_given(labels):
    fitted = KerasClassifier(**SMALL).fit(X, labels)
    predicted = fitted.predict(X)
    assert (predicted.shape, predicted.dtype) == (labels.shape, labels.dtype)
    assert (predicted == labels).mean() > 0.9
    assert fitted.predict_proba(X[:1]).shape == (1, len(fitted.classes_))


@pytest.mark.parametrize("engine", ENGINES)
def test_awkward_numbers_do_no_harm_and_inputs_are_not_changed(engine):
    inputs = np.column_stack([X * 100, np.full(120, 7)]).astype("int32")
    labels, weight = np.where(POSITIVE, "b", "a"), np.ones(120)
    for array in (inputs, labels, weight):
        array.flags.writeable = False
    fitted = KerasClassifier(
        engine=engine, scale_inputs=True, class_weight={"b": 2}, **SMALL | {"epochs": 6}
    )
    fitted.fit(inputs, labels, weight)
    assert fitted.score(inputs.astype(float), labels) > 0.9
    np.testing.assert_array_equal(
        fitted.predict_proba(inputs), fitted.predict_proba(inputs.astype("float32"))
    )


def test_a_constant_column_that_rounds_badly_is_not_magnified():
    fitted = KerasRegressor(scale_inputs=True, **SMALL).fit(
        np.column_stack([X, np.full(120, 0.1)]), VALUES
    )
    assert fitted.score(np.column_stack([X, np.full(120, 0.1001)]), VALUES) > 0.95


def test_the_targets_units_make_no_difference():
    small, large = (
        KerasRegressor(**SMALL).fit(X, y).score(X, y) for y in (VALUES, 1e6 * VALUES + 1e9)
    )
    assert small > 0.95 and large == pytest.approx(small, abs=1e-6)


def test_reordered_columns_are_refused():
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    fitted = KerasRegressor(**SMALL).fit(frame, VALUES)
    with pytest.raises(ValueError, match="same order"):
        fitted.predict(frame[["b", "a", "c"]])


@pytest.mark.parametrize("engine", ENGINES)
def test_one_seed_fixes_everything_and_leaves_the_global_generator_alone(engine):
    def predictions(seed):
        settings = {"neurons": [4], "dropout_rate": 0.3, "epochs": 2, "validation_split": 0.2}
        wrapper = KerasRegressor(
            engine=engine, random_state=np.random.RandomState(seed), **settings
        )
        return wrapper.fit(X, VALUES).predict(X).tolist()

    np.random.seed(5)
    assert predictions(1) == predictions(1) != predictions(2)
    assert np.random.random() == np.random.RandomState(5).random()


def test_sorted_and_shuffled_copies_score_alike():
    inputs, labels = load_iris(return_X_y=True)  # sorted by class
    wrapper = KerasClassifier(validation_split=0.35, random_state=0)
    for order in (np.arange(150), np.random.default_rng(0).permutation(150)):
        assert wrapper.fit(inputs[order], labels[order]).score(inputs, labels) > 0.93


@pytest.mark.parametrize("engine", ENGINES)
def test_the_best_weights_are_kept_when_the_epoch_limit_comes_first(engine):
    settings = SMALL | {"epochs": 5, "patience": 50, "scale_target": False}
    fitted = KerasRegressor(engine=engine, **settings).fit(X, VALUES, validation_data=(X, -VALUES))
    losses = fitted.history_["val_loss"]
    assert fitted.cut_short_ and len(losses) == 5
    assert fitted.kept_epoch_ == np.argmin(losses) < 4
    assert np.mean((fitted.predict(X) + VALUES) ** 2) == pytest.approx(min(losses), rel=1e-4)


def test_given_settings_are_literal_and_the_rest_follow_them():
    literal = KerasRegressor(**SMALL).fit(X, VALUES)
    assert list(literal.history_) == ["loss"] and len(literal.history_["loss"]) == 30
    assert (literal.kept_epoch_, literal.cut_short_, literal.n_weights_) == (29, False, 41)
    patient = KerasRegressor(neurons=[8], patience=3, min_delta=0.01, random_state=0).fit(X, VALUES)
    assert len(patient.history_["val_loss"]) == patient.kept_epoch_ + 4 and not patient.cut_short_
    whole, half = (
        KerasRegressor(neurons=[], patience=None, epoch_scale=scale).fit(X, VALUES).history_
        for scale in (1, 0.5)
    )
    assert "val_loss" not in whole
    assert len(whole["loss"]) == pytest.approx(2 * len(half["loss"]), abs=1)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_diverged_fit_stops_at_once_and_a_fit_can_be_cancelled(engine):
    wrapper = KerasRegressor(engine=engine, neurons=[8], optimizer="sgd", epochs=100_000)
    with pytest.raises(Diverged, match=r"epoch [123]\b"):
        clone(wrapper).set_params(learning_rate=1e6).fit(X, VALUES)
    with cancel_when(lambda: True), pytest.raises(Cancelled):
        wrapper.fit(X, VALUES)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_warm_start_and_partial_fit_carry_on_as_one_long_fit(engine):
    settings = SMALL | {"shuffle": False, "scale_inputs": True}
    at_once = KerasRegressor(**settings | {"epochs": 3}).fit(X, VALUES)
    stepwise = KerasRegressor(engine=engine, warm_start=True, **settings | {"epochs": 1})
    stepwise.fit(X, VALUES).fit(X, VALUES).partial_fit(X, VALUES)
    np.testing.assert_allclose(stepwise.history_["loss"], at_once.history_["loss"], atol=1e-5)
    np.testing.assert_allclose(stepwise.predict(X), at_once.predict(X), atol=1e-4)
    assert stepwise.kept_epoch_ == 2


def test_partial_fit_takes_classes_that_the_first_rows_lack():
    wrapper = KerasClassifier(**SMALL).partial_fit(X[:2], ["a", "a"], classes=["c", "a", "b"])
    assert wrapper.partial_fit(X[:2], ["c", "b"]).predict_proba(X).shape == (120, 3)
    with pytest.raises(InputError, match="'d' is not among the classes"):
        wrapper.partial_fit(X[:2], ["a", "d"])


def test_all_bad_names_and_values_are_reported_together():
    wrapper = KerasClassifier(neuron=5, activation="rleu", dropout_rate=1.5, optimizer__beta2=0.9)
    with pytest.raises(InputError) as raised:
        wrapper.fit(X, POSITIVE)
    for part in ("mean 'neurons'", "mean 'relu'", "dropout_rate=1.5", "mean 'optimizer__beta_2'"):
        assert part in str(raised.value)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"neurons": 5, "model__neurons": 6}, "two spellings"),
        ({"learning_rate": 0.1, "optimizer__learning_rate": 0.2}, "two spellings"),
        ({"optimizer": "sgd", "optimizer__beta_2": 0.9}, "'sgd' has no setting"),
        ({"neurons": [4, 4], "activation": ["relu"]}, "2 hidden layers"),
        ({"learning_rate": float("nan")}, "learning_rate=nan"),
        ({"neurons": 100_000}, "limit is 100,000,000"),
        ({"neurons": [5_000_000], "batch_size": -1}, "smaller batch_size"),
        ({"hidden_layers": 10**9}, "0 to 1000"),
        ({"input_dim": 4}, "X has 3 columns"),
        ({"Nout": 3}, "2 classes"),
        ({"activation_out": None}, "needs activation_out='sigmoid'"),
        ({"patience": 3, "validation_split": 0}, "needs a validation set"),
        ({"class_weight": {"yes": 2}}, "names 'yes'"),
        ({"scale_target": True}, "A classifier has no 'scale_target'"),
        ({"model": "nowhere.py:build"}, "does not exist"),
    ],
)
def test_a_bad_setting_is_refused_and_the_earlier_fit_survives(params, message):
    fitted = KerasClassifier(epochs=1).fit(X, POSITIVE)
    before = fitted.predict_proba(X)
    with pytest.raises(InputError, match=message):
        fitted.set_params(**params).fit(X, POSITIVE)
    np.testing.assert_array_equal(fitted.predict_proba(X), before)


def test_a_target_of_the_wrong_kind_names_the_other_wrapper():
    with pytest.raises(InputError, match="Use KerasRegressor"):
        KerasClassifier().fit(X, VALUES)
    with pytest.raises(InputError, match="Use KerasClassifier"):
        KerasRegressor().fit(X, np.where(POSITIVE, "yes", "no"))


def test_signatures_and_docstrings_name_the_declared_parameters():
    classifier, regressor = (
        inspect.signature(each.__init__).parameters for each in (KerasClassifier, KerasRegressor)
    )
    assert classifier["patience"].default == "auto" and "patience : " in KerasClassifier.__doc__
    assert classifier.keys() - regressor.keys() == {"class_weight", "label_smoothing", "multilabel"}
    assert KerasRegressor().get_params().keys() == regressor.keys() - {"self", "params"}
    assert repr(KerasRegressor(epochs=3)) == "KerasRegressor(epochs=3)"
    assert list(inspect.signature(DNN).parameters)[:3] == ["input_dim", "neurons", "hidden_layers"]
    assert "dropout_rate : default=0.0" in DNN.__doc__


def test_dnn_scales_its_inputs_whatever_the_epochs():
    def predictions(inputs, **params):
        return KerasRegressor(**SMALL | params).fit(inputs, VALUES).predict(inputs)

    np.testing.assert_allclose(predictions(X * 1e3 + 1e6), predictions(X), atol=1e-4)
    assert np.abs(predictions(X * 1e3, epochs=0, scale_inputs=False)).mean() > 100


def test_every_fold_of_multilabel_targets_trains_sigmoids():
    labels = np.eye(3, dtype=int)[X.argmax(axis=1)]
    labels[:60, 0] = 1  # the second half alone looks one-hot
    wrapper = KerasClassifier(**SMALL)
    folds = cross_validate(wrapper, X, labels, cv=2, return_estimator=True)["estimator"]
    assert [each.fitted_.network.loss.name for each in folds] == ["binary_crossentropy"] * 2

    told = with_task_of(wrapper, labels).fit(X[60:], labels[60:])
    assert np.ptp(told.predict_proba(X).sum(axis=1)) > 0.1
    assert with_task_of(wrapper, labels[60:]) is wrapper
    one_hot = KerasClassifier(multilabel=False, **SMALL).fit(X[60:], labels[60:])
    assert one_hot.fitted_.network.loss.name == "categorical_crossentropy"
    with pytest.raises(InputError, match="exactly one label"):
        one_hot.fit(X, labels)


@pytest.mark.parametrize("values", [["red", "7"], pd.to_datetime(["2020-01-02", "2021-03-04"])])
def test_a_column_of_text_or_dates_points_to_the_encoder(values):
    table = pd.DataFrame({"size": [1.0, 2.0], "odd": values})
    with pytest.raises(InputError, match=r"column 'odd' of X holds '(red|2020).*TableEncoder"):
        KerasRegressor().fit(table, [0, 1])


def test_the_arguments_of_dnn_complete_with_tab_and_stay_out_of_the_parameters():
    jedi, wrapper = pytest.importorskip("jedi"), KerasRegressor(dropout_rate=0.1)
    names = {"KerasRegressor": KerasRegressor, "wrapper": wrapper}
    for typed, expected in ("KerasRegressor(neur", "neurons="), ("wrapper.neur", "neurons"):
        assert [each.name for each in jedi.Interpreter(typed, [names]).complete()] == [expected]
    assert (wrapper.neurons, wrapper.dropout_rate) == (50, 0.1)
    assert wrapper.get_params()["optimizer"] == "adam"
    assert KerasRegressor(print).get_params()["optimizer"] == "rmsprop"
    assert not {"neurons", "optimizer"} & clone(wrapper).get_params().keys()
    assert not hasattr(KerasRegressor(print), "neurons")
