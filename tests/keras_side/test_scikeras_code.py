"""Code written for SciKeras, with only the import changed."""

import os
import pickle
import random
from copy import copy
from functools import partial

import cloudpickle
import keras
import numpy as np
import pytest
import scikeras.wrappers
import tensorflow as tf
from keras import layers
from keras.callbacks import EarlyStopping
from sklearn.base import clone
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import RandomizedSearchCV

from hpsearch import DNN, InputError, KerasClassifier, KerasRegressor
from hpsearch.estimators import resolve

X = np.random.default_rng(0).normal(size=(60, 3)).astype("float32")
VALUES = X[:, 0] - X[:, 1]
LABELS = np.array(["a", "b", "c"])[X.argmax(axis=1)]


def uncompiled(width=4, outputs=1, last=None):
    first = layers.Dense(width, "tanh", kernel_initializer=keras.initializers.HeNormal(1))
    final = layers.Dense(outputs, last, kernel_initializer=keras.initializers.HeNormal(2))
    return keras.Sequential([keras.Input((3,)), first, final])


def compiled(width=4):
    model = uncompiled(width)
    model.compile(keras.optimizers.Adam(0.05), "mse", metrics=["mae"])
    return model


def with_meta(meta, compile_kwargs, width):
    assert (meta["n_features_in_"], meta["X_shape_"], meta["target_type_"]) == (
        3,
        (60, 3),
        "multiclass",
    )
    model = uncompiled(width, meta["n_classes_"], "softmax")
    model.compile(compile_kwargs["optimizer"], "sparse_categorical_crossentropy")
    return model


def own_loss(actual, predicted):
    return keras.losses.sparse_categorical_crossentropy(actual, predicted)


def halving(epoch, rate):
    return 0.1 / 2**epoch


def sparing_biases():
    optimizer = keras.optimizers.AdamW(0.1, weight_decay=5)
    optimizer.exclude_from_weight_decay(var_names=["bias"])
    return optimizer


SAME_AS_SCIKERAS = {
    "routed optimizer": (
        "compiled",
        LABELS,
        with_meta,
        {"model__width": 5, "optimizer": "sgd", "optimizer__momentum": 0.5},
    ),
    "classes with settings": (
        "compiled",
        VALUES,
        uncompiled,
        {
            "width": 2,
            "optimizer": keras.optimizers.Adam,
            "optimizer__learning_rate": 0.1,
            "loss": keras.losses.Huber,
            "loss__delta": 0.2,
            "metrics": ["mae"],
            "fit__batch_size": 7,
            "callbacks": {"stop": EarlyStopping},
            "callbacks__stop__monitor": "loss",
            "callbacks__stop__min_delta": 9,
        },
    ),
    "own loss and a scheduler": (
        "keras",
        LABELS,
        uncompiled,
        {
            "outputs": 3,
            "last": "softmax",
            "loss": own_loss,
            "callbacks": [keras.callbacks.LearningRateScheduler],
            "callbacks__0__schedule": halving,
        },
    ),
}


@pytest.mark.parametrize("case", SAME_AS_SCIKERAS)
def test_the_same_call_trains_the_same_model_as_scikeras(case):
    engine, y, build, params = SAME_AS_SCIKERAS[case]
    wrapper = KerasRegressor if y is VALUES else KerasClassifier
    ours, theirs = (
        kind(build, epochs=4, shuffle=False, verbose=0, **params).fit(X, y)
        for kind in (wrapper, getattr(scikeras.wrappers, wrapper.__name__))
    )
    assert ours.engine_ == engine
    np.testing.assert_allclose(ours.history_["loss"], theirs.history_["loss"], atol=1e-4)
    np.testing.assert_allclose(ours.model_(X), theirs.model_(X), atol=1e-4)


@pytest.mark.parametrize(
    "rules",
    [
        {"patience": 2, "min_delta": 0.01},
        {"monitor": "val_mae", "patience": 1, "restore_best_weights": True, "start_from_epoch": 5},
        {
            "monitor": "loss",
            "mode": "max",
            "patience": 3,
            "baseline": 99,
            "restore_best_weights": True,
        },
    ],
)
def test_the_users_early_stopping_keeps_its_own_rules(rules):
    settings = {"epochs": 30, "shuffle": False, "validation_data": (X, VALUES / 2), "verbose": 0}
    ours, theirs, reference = EarlyStopping(**rules), EarlyStopping(**rules), compiled()
    history = reference.fit(X, VALUES, callbacks=[theirs], **settings).history
    fitted = KerasRegressor(compiled, engine="compiled").fit(
        X, VALUES, callbacks=[ours], **settings
    )
    assert len(fitted.history_["loss"]) == len(history["loss"]) < 30
    assert (ours.stopped_epoch, ours.best_epoch) == (theirs.stopped_epoch, theirs.best_epoch)
    np.testing.assert_allclose(fitted.model_(X), reference(X), atol=1e-4)


@pytest.mark.parametrize(
    ("wrapper", "y"),
    [
        (
            KerasRegressor(
                build_fn=DNN, input_dim=3, metrics=None, activation_out=None, loss="mse"
            ),
            VALUES,
        ),
        (
            KerasClassifier(
                build_fn=DNN, input_dim=3, metrics=["accuracy"], loss="binary_crossentropy"
            ),
            VALUES > 0,
        ),
    ],
)
def test_the_classic_notebook_search_runs_compiled(wrapper, y):
    space = {
        "init_mode": [None, "he_normal"],
        "dropout_rate": [False, 0.3],
        "activation": ["Leaky_relu"],
    }
    search = RandomizedSearchCV(wrapper, space, n_iter=3, cv=2, error_score="raise")
    stopping = EarlyStopping(min_delta=1e-3, patience=5)
    search.fit(
        X, y, batch_size=32, validation_data=(X, y), callbacks=[stopping], verbose=0, epochs=1000
    )
    assert search.best_estimator_.engine_ == "compiled"
    assert 5 < len(search.best_estimator_.history_["val_loss"]) < 1000


def test_dnn_works_in_scikerass_own_wrapper():
    arguments = {
        "input_dim": 3,
        "neurons": [8],
        "Nout": 3,
        "activation_out": "softmax",
        "learning_rate": 0.1,
    }
    theirs = scikeras.wrappers.KerasClassifier(
        DNN,
        model__loss="sparse_categorical_crossentropy",
        epochs=8,
        verbose=0,
        random_state=0,
        **arguments,
    )
    assert theirs.fit(X, LABELS).score(X, LABELS) > 0.85


def test_dnn_takes_keras_objects():
    optimizer = keras.optimizers.SGD(0.05)
    named, given = (
        KerasRegressor(neurons=[3], epochs=3, random_state=0, **params).fit(X, VALUES)
        for params in (
            {"optimizer": "sgd", "learning_rate": 0.05, "loss": "mae"},
            {"optimizer": optimizer, "loss": keras.losses.MeanAbsoluteError()},
        )
    )
    assert given.engine_ == "compiled" and not optimizer.built
    np.testing.assert_allclose(given.predict(X), named.predict(X), atol=1e-6)


def test_a_model_instance_is_a_starting_point_and_is_left_as_it_was():
    model = compiled()
    before = model.get_weights()[0]
    of_instance, of_builder = (
        KerasRegressor(each, epochs=3, random_state=0).fit(X, VALUES) for each in (model, compiled)
    )
    assert of_instance.engine_ == "compiled" and of_instance.history_ == of_builder.history_
    np.testing.assert_array_equal(model.get_weights()[0], before)

    model.fit(X, VALUES, verbose=0)
    with pytest.raises(InputError, match="already taken steps"):
        KerasRegressor(model, engine="compiled").fit(X, VALUES)


def test_a_reused_callback_forgets_the_fit_before_and_can_be_read_after():
    class StopAfterTwo(keras.callbacks.Callback):
        def __init__(self):
            super().__init__()
            self.seen = []

        def on_epoch_end(self, epoch, logs):
            self.seen.append(logs["loss"])
            self.model.stop_training = len(self.seen) >= 2

    callback = StopAfterTwo()
    for in_a_worker in (False, False, True):
        callback = cloudpickle.loads(cloudpickle.dumps(callback)) if in_a_worker else callback
        fitted = KerasRegressor(compiled, epochs=9).fit(X, VALUES, callbacks=[callback])
        assert fitted.history_["loss"] == callback.seen and len(callback.seen) == 2


def test_a_subclassed_model_takes_inputs_of_any_shape():
    class Pooled(keras.Model):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.last = layers.Dense(1)

        def call(self, x):
            return self.last(keras.ops.mean(x, axis=1))

    sequences = np.stack([X, X], axis=1)
    params = {"loss": "mse", "optimizer": "sgd", "optimizer__learning_rate": 0.2, "epochs": 8}
    fitted = KerasRegressor(lambda: Pooled(), scale_target=True, **params).fit(sequences, VALUES)
    assert fitted.score(sequences, VALUES) > 0.99
    np.testing.assert_allclose(fitted.model_(sequences)[:, 0], fitted.predict(sequences), atol=1e-5)


def test_a_wrapper_subclass_may_hold_the_builder():
    class MLP(KerasRegressor):
        def __init__(self, width=2, **kwargs):
            super().__init__(**kwargs)
            self.width = width

        def _keras_build_fn(self):
            return compiled(self.width)

    assert clone(MLP(width=6, epochs=1)).fit(X, VALUES).n_weights_ == 31


def test_a_builders_argument_named_like_a_wrapper_parameter_reaches_it():
    def build(optimizer="adam", warmup=1):
        model = uncompiled(warmup)
        model.compile(optimizer, "mse")
        return model

    model = KerasRegressor(build, optimizer="sgd", warmup=7, epochs=1).fit(X, VALUES).model_
    assert type(model.optimizer) is keras.optimizers.SGD and model.layers[0].units == 7


@pytest.mark.parametrize(
    ("build", "params", "message"),
    [
        (compiled, {"optimizer__learning_rate": 0.5}, "would have no effect"),
        (compiled, {"optimizer": "sgd"}, "would have no effect"),
        (compiled, {"optimizer": keras.optimizers.Adam(0.5)}, "would have no effect"),
        (compiled, {"loss": keras.losses.MeanSquaredError("sum")}, "would have no effect"),
        (compiled, {"loss": "mae"}, "would have no effect"),
        (compiled, {"model__widht": 3}, "Did you mean 'width'"),
        (compiled, {"callbacks__0__patience": 3}, "no item '0'"),
        (uncompiled, {}, "no loss"),
        (uncompiled, {"loss": [None]}, "no loss"),
        (uncompiled, {"loss": "mse", "outputs": 2}, "2 outputs"),
        (uncompiled, {"loss": "mse", "metrics": ["mea"]}, "mea"),
        (with_meta, {}, "needs its argument 'width'"),
        (lambda: None, {}, "must return a Keras model"),
    ],
)
def test_a_parameter_that_cannot_take_effect_is_refused(build, params, message):
    with pytest.raises(InputError, match=message):
        KerasRegressor(build, epochs=1, **params).fit(X, VALUES)


def test_repeating_what_the_builder_compiles_is_harmless():
    params = {"optimizer": "adam", "optimizer__learning_rate": 0.05, "loss": "mean_squared_error"}
    assert KerasRegressor(compiled, epochs=20, **params).fit(X, VALUES).score(X, VALUES) > 0.8
    objects = {"optimizer": keras.optimizers.Adam(0.05), "loss": keras.losses.MeanSquaredError()}
    assert KerasRegressor(compiled, epochs=1, **objects).fit(X, VALUES).engine_ == "compiled"


def test_an_optimizer_keeps_a_schedule_of_the_users_own():
    class Steady(keras.optimizers.schedules.LearningRateSchedule):
        def __call__(self, step):
            return keras.ops.convert_to_tensor(0.25)

        def get_config(self):
            return {}

    wrapper = KerasRegressor(uncompiled, loss="mse", optimizer=keras.optimizers.SGD(Steady()))
    assert float(wrapper.initialize(X, VALUES).model_.optimizer.learning_rate) == 0.25


def test_a_loss_that_needs_the_true_zero_gets_the_target_as_given():
    percentage = keras.losses.MeanAbsolutePercentageError()
    wrapper = KerasRegressor(neurons=[], loss=percentage, learning_rate=0.0, epochs=1)
    y = VALUES + 50
    error = 100 * np.mean(np.abs(wrapper.fit(X, y).predict(X) - y) / y)
    assert wrapper.history_["loss"] == pytest.approx([error], rel=1e-4)


def test_the_seed_fixes_an_initializer_that_draws_from_keras_random():
    def noise(shape, dtype):
        return keras.random.normal(shape)

    def build():
        return keras.Sequential([keras.Input((3,)), layers.Dense(1, kernel_initializer=noise)])

    first, again, other = (
        KerasRegressor(build, loss="mse", random_state=seed).initialize(X, VALUES).predict(X)
        for seed in (0, 0, 1)
    )
    assert np.array_equal(first, again) and not np.array_equal(first, other)


class TutorialStyle(KerasRegressor):
    def __init__(self, optimizer="sgd", optimizer__learning_rate=0.25, **kwargs):
        super().__init__(**kwargs)
        self.optimizer = optimizer
        self.optimizer__learning_rate = optimizer__learning_rate
        self.loss = "mae"

    def _keras_build_fn(self):
        assert (self.target_type_, self.X_shape_) == ("continuous", (60, 3))
        return uncompiled()


class Closed(KerasRegressor):
    def __init__(self, width=2):
        super().__init__(uncompiled, epochs=1, loss="mae")
        self.width = width
        self.optimizer = "sgd"


def test_a_subclasss_attributes_are_parameters():
    wrapper = clone(TutorialStyle(epochs=2).set_params(optimizer__learning_rate=0.5)).fit(X, VALUES)
    optimizer = wrapper.model_.optimizer
    assert (type(optimizer), float(optimizer.learning_rate)) == (keras.optimizers.SGD, 0.5)
    assert wrapper.current_epoch == 2 and wrapper.model_.history.history == wrapper.history_
    closed = clone(Closed(width=6)).fit(X, VALUES)
    assert closed.n_weights_ == 31 and type(closed.model_.optimizer) is keras.optimizers.SGD


def test_an_assigned_attribute_is_a_parameter():
    wrapper = KerasRegressor(uncompiled, loss="mse", epochs=1)
    wrapper.optimizer, wrapper.width, wrapper.note = "sgd", 6, "not a parameter"
    fitted = clone(wrapper).fit(X, VALUES)
    assert fitted.n_weights_ == 31 and type(fitted.model_.optimizer) is keras.optimizers.SGD


def test_a_subclasss_scorer_gets_the_score_parameters():
    class Scored(KerasRegressor):
        @staticmethod
        def scorer(y_true, y_pred, factor, **kwargs):
            return factor * mean_absolute_error(y_true, y_pred, **kwargs)

    fitted = Scored(neurons=[], epochs=1, score__factor=-2).fit(X, VALUES)
    assert fitted.score(X, VALUES) == -2 * mean_absolute_error(VALUES, fitted.predict(X))


def test_predict_callbacks_are_called_when_predicting():
    batches = []
    counter = keras.callbacks.LambdaCallback(
        on_predict_batch_end=lambda batch, logs: batches.append(batch)
    )
    fitted = KerasClassifier(neurons=[], epochs=1, predict__callbacks=[counter]).fit(X, LABELS)
    through_keras = fitted.predict_proba(X, batch_size=25)
    assert sorted(batches) == [0, 1, 2]
    direct = fitted.set_params(predict__callbacks=None).predict_proba(X)
    np.testing.assert_allclose(through_keras, direct, atol=1e-5)


class ShiftedStep(keras.Sequential):
    def predict_step(self, data):
        return super().predict_step(data) + 100


class ShiftedPredict(keras.Sequential):
    def predict(self, x, **kwargs):
        return super().predict(x, **kwargs) + 100


@pytest.mark.parametrize("kind", [ShiftedStep, ShiftedPredict])
def test_a_models_own_way_of_predicting_is_used(kind):
    wrapper = KerasRegressor(lambda: kind([keras.Input((3,)), layers.Dense(1)]), loss="mse")
    wrapper.initialize(X, VALUES)
    np.testing.assert_allclose(wrapper.predict(X), wrapper.model_(X)[:, 0] + 100, atol=1e-4)


@pytest.mark.parametrize("params", [{"model": compiled}, {"neurons": [4]}])
def test_a_layer_frozen_before_a_warm_start_stays_as_it_was(params):
    wrapper = KerasRegressor(epochs=1, warm_start=True, **params).fit(X, VALUES)
    next(each for each in wrapper.model_.layers if each.weights).trainable = False
    before = wrapper.model_.get_weights()
    after = wrapper.fit(X, VALUES).model_.get_weights()
    assert list(map(np.array_equal, before, after)) == [True, True, False, False]


def test_exclusion_from_weight_decay_survives_cloning_and_pickling():
    def build():
        model = uncompiled()
        model.compile(sparing_biases(), "mse")
        return model

    settings = {"epochs": 2, "shuffle": False}
    given = KerasRegressor(uncompiled, loss="mse", optimizer=sparing_biases(), **settings)
    copied = pickle.loads(pickle.dumps(clone(given))).fit(X, VALUES)
    assert copied.history_ == KerasRegressor(build, **settings).fit(X, VALUES).history_


def test_callbacks_see_a_model_in_the_users_units(tmp_path):
    class PredictAndStop(keras.callbacks.Callback):
        def on_epoch_end(self, epoch, logs):
            self.predicted = self.model.predict(inputs, verbose=0)[:, 0]
            self.model.stop_training = epoch == 1

    inputs, path, callback = X * 50 + 300, tmp_path / "last.keras", PredictAndStop()
    callbacks = [keras.callbacks.ModelCheckpoint(path), EarlyStopping("mae", patience=9), callback]
    fitted = KerasRegressor(neurons=[4], epochs=9, metrics=["mae"], callbacks=callbacks)
    expected = fitted.fit(inputs, VALUES * 100 + 1000).predict(inputs)
    assert fitted.current_epoch == 2
    np.testing.assert_allclose(callback.predicted, expected, rtol=1e-5)
    np.testing.assert_allclose(keras.saving.load_model(path)(inputs)[:, 0], expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("loss", "n_outputs"),
    [
        (keras.losses.CategoricalCrossentropy(), 2),
        (keras.losses.SparseCategoricalCrossentropy, 2),
        (keras.losses.categorical_crossentropy, 2),
        (keras.losses.BinaryCrossentropy(), 1),
    ],
)
def test_the_output_layer_follows_a_loss_given_as_an_object(loss, n_outputs):
    fitted = KerasClassifier(neurons=[], epochs=1, loss=loss).fit(X, VALUES > 0)
    assert fitted.n_weights_ == 4 * n_outputs and fitted.history_["loss"][0] > 0.05


def test_each_partial_fit_on_keras_draws_new_dropout_masks():
    def build():
        return keras.Sequential([keras.Input((3,)), layers.Dropout(0.5), layers.Dense(1)])

    still = {"optimizer": "sgd", "optimizer__learning_rate": 0.0, "shuffle": False}
    wrapper = KerasRegressor(build, loss="mse", engine="keras", random_state=0, **still)
    for _ in range(3):
        wrapper.partial_fit(X, VALUES)
    assert len(set(wrapper.history_["loss"])) == 3


class Constant(keras.optimizers.schedules.LearningRateSchedule):
    def __call__(self, step):
        return keras.ops.convert_to_tensor(0.05)


class Squares(keras.regularizers.Regularizer):
    def __call__(self, weights):
        return 1e-3 * keras.ops.sum(weights**2)


class Penalised(keras.losses.Loss):
    def __init__(self, penalty):
        super().__init__()
        self.penalty = penalty

    def call(self, actual, predicted):
        return self.penalty * (actual - predicted) ** 2


def test_settings_that_no_config_shows_pass_through_compile_kwargs():
    def build(compile_kwargs):
        model = uncompiled()
        model.compile(**compile_kwargs)
        return model

    wrapper = KerasRegressor(build, loss=Penalised, loss__penalty=2.0).initialize(X, VALUES)
    assert wrapper.model_.loss.penalty == 2


def test_a_loaded_wrapper_scores_though_keras_cannot_rebuild_its_loss():
    fitted = KerasRegressor(uncompiled, loss=Penalised(2.0)).initialize(X, VALUES)
    assert pickle.loads(pickle.dumps(fitted)).score(X, VALUES) == fitted.score(X, VALUES)


class ScaledError(keras.metrics.Mean):
    def __init__(self, factors=(1,), **kwargs):
        super().__init__(**kwargs)
        self.factors = factors

    def update_state(self, actual, predicted, sample_weight=None):
        super().update_state(sum(self.factors) * (actual - predicted) ** 2)


def test_a_loss_and_a_metric_of_the_users_own_keep_their_settings_in_copies():
    given = {"loss": Penalised(2.0), "metrics": [ScaledError([1, 5], name="scaled")]}
    wrapper = KerasRegressor(uncompiled, epochs=1, **given)
    fitted = resolve(KerasRegressor(uncompiled, epochs=1), given).build().fit(X, VALUES)
    assert fitted.history_["scaled"][0] == pytest.approx(3 * fitted.history_["loss"][0], rel=1e-4)
    loaded = [pickle.loads(pickle.dumps(each)) for each in (wrapper, fitted)]
    for twin in clone(wrapper), copy(wrapper), *loaded:
        assert (twin.loss.penalty, twin.metrics[0].factors) == (2, [1, 5])


class Times(keras.Layer):
    factor = 1

    def call(self, inputs):
        return self.factor * inputs


@pytest.mark.parametrize("engine", ["compiled", "keras"])
def test_layers_from_outside_the_builder_carry_no_training_into_the_next_fit(engine):
    pretrained, times = uncompiled(), Times()
    times.factor = 2
    stack = [pretrained] if engine == "compiled" else [pretrained, times]
    wrapper = KerasRegressor(
        lambda: keras.Sequential(stack), loss="mse", epochs=2, random_state=0, batch_size=-1
    )
    untrained = np.ravel(keras.Sequential(stack)(X))
    first, second = (clone(wrapper).fit(X, VALUES) for _ in range(2))
    assert first.engine_ == engine
    assert first.history_ == second.history_
    assert first.history_["loss"][0] == pytest.approx(np.mean((untrained - VALUES) ** 2), rel=1e-4)


def test_a_builder_may_build_on_the_model_of_a_fitted_wrapper():
    pretrained = KerasRegressor(neurons=[2], epochs=1).fit(X, VALUES)
    before = pretrained.predict(X)
    stack = [pretrained.model_, layers.Dense(1)]
    KerasRegressor(lambda: keras.Sequential(stack), loss="mse", epochs=1).fit(X, VALUES)
    np.testing.assert_allclose(pretrained.predict(X), before, atol=1e-5)


def linear(compile=False, **dense):
    model = keras.Sequential([keras.Input((3,)), layers.Dense(1, **dense)])
    if compile:
        model.compile("adam", "mse")
    return model


@pytest.mark.parametrize(
    "params",
    [
        {"optimizer": "sgd", "optimizer__learning_rate": Constant()},
        {"optimizer": keras.optimizers.SGD(Constant())},
        {"model": lambda: linear(kernel_regularizer=Squares())},
        {"model": lambda: linear(kernel_initializer=partial(keras.random.normal, stddev=0.1))},
        {"loss": Penalised, "loss__penalty": 2.0},
        {"model": lambda compile: linear(compile), "compile": True},
    ],
)
def test_parts_that_keras_cannot_describe_still_train_and_pickle(params):
    wrapper = KerasRegressor(**{"model": lambda: linear(), "loss": "mse", "epochs": 2} | params)
    fitted = wrapper.set_params(batch_size=-1, random_state=0).fit(X, VALUES)
    assert fitted.history_["loss"][1] < fitted.history_["loss"][0]
    loaded = cloudpickle.loads(cloudpickle.dumps(fitted))
    np.testing.assert_allclose(loaded.predict(X), fitted.model_(X)[:, 0], atol=1e-5)


def test_validation_data_may_be_one_hot_beside_labels():
    one_hot = (LABELS[:, None] == np.unique(LABELS)).astype(float)
    first, second = (
        KerasClassifier(epochs=1, random_state=0).fit(X, LABELS, validation_data=(X, y)).history_
        for y in (LABELS, one_hot)
    )
    assert first == second
    with pytest.raises(InputError, match="rows of shape"):
        KerasClassifier(epochs=1).fit(X, LABELS, validation_data=(X, one_hot + 1))


def test_a_last_axis_of_length_one_is_dropped_as_in_keras():
    flat, deep = (KerasRegressor(compiled).initialize(each, VALUES) for each in (X, X[:, :, None]))
    np.testing.assert_allclose(deep.predict(X[:, :, None]), flat.predict(X), atol=1e-5)


def test_a_fit_on_keras_leaves_the_global_state_as_it_was():
    def state():
        return random.getstate(), np.random.get_state()[1].tolist(), dict(os.environ)

    before = state()
    KerasRegressor(neurons=[], epochs=1, engine="keras", random_state=0).fit(X, VALUES)
    assert state() == before
    assert tf.random.normal([1]).shape == (1,)  # which op determinism refuses without a seed
