"""Each tool's way through a workload, on two cores. Each returns its best mean accuracy."""

from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from joblib import Parallel, delayed, parallel_config
from sklearn import model_selection
from sklearn.neural_network import MLPClassifier

import hpsearch
from benchmarks.workloads import HIDDEN_LAYERS, VALIDATION_SPLIT, Params, Workload

N_JOBS = 2
# Keras's own remedy for its cost a batch. The loops that are written by hand get it.
STEPS_PER_EXECUTION = 32


def build_model(
    input_dim: int,
    neurons: int = 50,
    activation: str = "relu",
    init_mode: str | None = None,
    dropout_rate: float = 0.0,
    L2_regularizer: bool = False,
    steps_per_execution: int = 1,
) -> Any:
    """The network of `DNN`, as a notebook would build it."""
    import keras

    model = keras.Sequential([keras.Input((input_dim,))])
    for _ in range(HIDDEN_LAYERS):
        layer = keras.layers.Dense(
            neurons,
            activation=activation.lower(),
            kernel_initializer=init_mode or "glorot_uniform",
            kernel_regularizer=keras.regularizers.L2() if L2_regularizer else None,
        )
        model.add(layer)
        if dropout_rate:
            model.add(keras.layers.Dropout(dropout_rate))
    model.add(keras.layers.Dense(1, activation="sigmoid"))
    settings = {"metrics": ["accuracy"], "steps_per_execution": steps_per_execution}
    model.compile("adam", "binary_crossentropy", **settings)
    return model


def _search(kind: Any, estimator: Any, grid: Any, work: Workload) -> float:
    """Every candidate is drawn, so that all tools train the same ones."""

    def accuracy(model: Any, X: np.ndarray, y: np.ndarray) -> float:
        return np.mean(model.predict(X) == y)

    options = {"cv": work.folds, "n_jobs": N_JOBS, "refit": False, "error_score": "raise"}
    search = kind(estimator, grid, n_iter=len(work.candidates), scoring=accuracy, **options)
    return search.fit(work.X, work.y).best_score_


def _wrapped(wrapper: Any, builder: Any, work: Workload, split: float = VALIDATION_SPLIT) -> Any:
    training = {"epochs": work.epochs, "batch_size": work.batch_size, "validation_split": split}
    arguments = {"input_dim": work.X.shape[1], **work.candidates[0]}
    return wrapper(builder, **training, **arguments, verbose=0, random_state=0)


def ours(work: Workload, split: float = VALIDATION_SPLIT) -> float:
    network = _wrapped(hpsearch.KerasClassifier, hpsearch.DNN, work, split)
    network.set_params(scale_inputs=False)  # as in the other tools
    return _search(hpsearch.RandomizedSearchCV, network, work.grid, work)


def ours_with_a_builder(work: Workload, engine: str = "auto") -> float:
    network = _wrapped(hpsearch.KerasClassifier, build_model, work).set_params(engine=engine)
    return _search(hpsearch.RandomizedSearchCV, network, work.grid, work)


def ours_in_scikit_learns_search(work: Workload) -> float:
    network = _wrapped(hpsearch.KerasClassifier, build_model, work)
    with parallel_config(backend="threading"):
        return _search(model_selection.RandomizedSearchCV, network, work.grid, work)


def build_with_hp(hp: Any, candidates: list[Params], input_dim: int) -> Any:
    """One range numbers the candidates, so that all tools train the same ones."""
    return build_model(input_dim, **candidates[hp.Int("number", 0, len(candidates) - 1)])


def ours_with_hp(work: Workload) -> float:
    build = partial(build_with_hp, candidates=work.candidates, input_dim=work.X.shape[1])
    training = {"epochs": work.epochs, "batch_size": work.batch_size, "random_state": 0}
    network = hpsearch.KerasClassifier(build, validation_split=VALIDATION_SPLIT, **training)
    return _search(hpsearch.RandomizedSearchCV, network, None, work)


def scikeras(work: Workload) -> float:
    from scikeras.wrappers import KerasClassifier

    network = _wrapped(KerasClassifier, build_model, work)
    return _search(model_selection.RandomizedSearchCV, network, work.grid, work)


def _keras_accuracy(params: Params, work: Workload, train: np.ndarray, test: np.ndarray) -> float:
    model = build_model(work.X.shape[1], **params, steps_per_execution=STEPS_PER_EXECUTION)
    training = {"epochs": work.epochs, "batch_size": work.batch_size, "verbose": 0}
    model.fit(work.X[train], work.y[train], validation_split=VALIDATION_SPLIT, **training)
    return np.mean((np.ravel(model(work.X[test])) > 0.5) == work.y[test])


def _cross_validate(number: int, work: Workload) -> float:
    """Neither tuner cross-validates by itself. A fold to a process keeps both cores busy."""
    fits = (delayed(_keras_accuracy)(work.candidates[number], work, *fold) for fold in work.folds)
    return float(np.mean(Parallel(N_JOBS)(fits)))


def keras_tuner(work: Workload) -> float:
    import keras_tuner

    class Tuner(keras_tuner.GridSearch):
        def run_trial(self, trial: Any) -> float:
            return -_cross_validate(trial.hyperparameters["number"], work)

    numbers = keras_tuner.HyperParameters()
    numbers.Choice("number", list(range(len(work.candidates))))
    with TemporaryDirectory() as folder:
        tuner = Tuner(hyperparameters=numbers, directory=folder)
        tuner.oracle.verbose = 0
        tuner.search()
        return -tuner.oracle.get_best_trials()[0].score


def optuna_with_keras(work: Workload) -> float:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    numbers = list(range(len(work.candidates)))
    sampler = optuna.samplers.GridSampler({"number": numbers})
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.optimize(
        lambda trial: _cross_validate(trial.suggest_categorical("number", numbers), work)
    )
    return study.best_value


def mlp_classifier(work: Workload) -> float:
    """Its penalty is alpha / 2 over the batch's rows, and it must not stop early."""
    grid = [
        {
            "hidden_layer_sizes": [(each["neurons"],) * HIDDEN_LAYERS],
            "alpha": [0.01 * 2 * work.batch_size * each["L2_regularizer"]],
        }
        for each in work.candidates
    ]
    limits = {"max_iter": work.epochs, "n_iter_no_change": work.epochs}
    network = MLPClassifier(batch_size=work.batch_size, random_state=0, **limits)
    return _search(model_selection.RandomizedSearchCV, network, grid, work)
