"""The two scikit-learn estimators."""

from typing import Any, Self, cast

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from hpsearch.errors import InputError
from hpsearch.estimators.base import Wrapper, routed_to_fit
from hpsearch.estimators.fit.targets import Labels, Numbers
from hpsearch.estimators.params.dnn import DNN
from hpsearch.persistence import public


@public
class KerasClassifier(ClassifierMixin, Wrapper):
    """A Keras network as a scikit-learn classifier. With no arguments it trains a good `DNN`.

    `model` is a function that builds the network, a Keras model, or "file.py:function". The
    builder's arguments are parameters too, plain (`neurons`) or as SciKeras spells them
    (`model__neurons`, `optimizer__beta_2`). Training settings left at "auto" follow the size of
    the table; stated ones are taken literally. docs/estimators.md lists them all.

    Fitted, it has `model_`, `history_`, `engine_`, `kept_epoch_`, `cut_short_`, `n_weights_`,
    and scikit-learn's usual attributes.
    """

    def __init__(
        self,
        model: Any = DNN,
        *,
        build_fn: Any = None,
        epochs: int | str = "auto",
        epoch_scale: float = 1.0,
        batch_size: int | str | None = "auto",
        shuffle: bool = True,
        lr_schedule: str = "auto",
        warmup: float | str = "auto",
        patience: int | str | None = "auto",
        min_delta: float = 0.0,
        validation_split: float | str = "auto",
        validation_rows: str = "random",
        scale_inputs: bool | str = "auto",
        class_weight: dict[Any, float] | str | None = None,
        label_smoothing: float = 0.0,
        callbacks: Any = None,
        random_state: int | np.random.RandomState | None = None,
        warm_start: bool = False,
        verbose: int | str = 0,
        engine: str = "auto",
        **params: Any,
    ) -> None:
        self.model = model
        self.build_fn = build_fn
        self.epochs = epochs
        self.epoch_scale = epoch_scale
        self.batch_size = batch_size
        self.shuffle = shuffle
        self.lr_schedule = lr_schedule
        self.warmup = warmup
        self.patience = patience
        self.min_delta = min_delta
        self.validation_split = validation_split
        self.validation_rows = validation_rows
        self.scale_inputs = scale_inputs
        self.class_weight = class_weight
        self.label_smoothing = label_smoothing
        self.callbacks = callbacks
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.engine = engine
        self._extra = params

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, **fit_arguments: Any
    ) -> Self:
        """Train one more epoch. If the first call's `y` lacks a class, give all in `classes`."""
        return self._fit(_one_more_epoch(fit_arguments), X, y, sample_weight, classes=classes)

    def predict_proba(self, X: Any, **arguments: Any) -> np.ndarray:
        """A column a class, in the order of `classes_`."""
        outputs = self._outputs(X, arguments)
        return cast(Labels, self.fitted_.targets).probabilities(outputs)

    def predict(self, X: Any, **arguments: Any) -> np.ndarray:
        """The likeliest labels, in the form that `fit` was given them."""
        probabilities = self.predict_proba(X, **arguments)
        return cast(Labels, self.fitted_.targets).decode(probabilities)

    def _read_targets(self, y: np.ndarray, classes: Any) -> Labels:
        return Labels.of(y, classes)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


@public
class KerasRegressor(RegressorMixin, Wrapper):
    """A Keras network as a scikit-learn regressor, for one target or several.

    It takes the parameters of `KerasClassifier`, less those about classes. `scale_target`
    standardises the targets inside `fit`; "auto" does so for `DNN`, and not for other builders.
    """

    def __init__(
        self,
        model: Any = DNN,
        *,
        build_fn: Any = None,
        epochs: int | str = "auto",
        epoch_scale: float = 1.0,
        batch_size: int | str | None = "auto",
        shuffle: bool = True,
        lr_schedule: str = "auto",
        warmup: float | str = "auto",
        patience: int | str | None = "auto",
        min_delta: float = 0.0,
        validation_split: float | str = "auto",
        validation_rows: str = "random",
        scale_inputs: bool | str = "auto",
        scale_target: bool | str = "auto",
        callbacks: Any = None,
        random_state: int | np.random.RandomState | None = None,
        warm_start: bool = False,
        verbose: int | str = 0,
        engine: str = "auto",
        **params: Any,
    ) -> None:
        self.model = model
        self.build_fn = build_fn
        self.epochs = epochs
        self.epoch_scale = epoch_scale
        self.batch_size = batch_size
        self.shuffle = shuffle
        self.lr_schedule = lr_schedule
        self.warmup = warmup
        self.patience = patience
        self.min_delta = min_delta
        self.validation_split = validation_split
        self.validation_rows = validation_rows
        self.scale_inputs = scale_inputs
        self.scale_target = scale_target
        self.callbacks = callbacks
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.engine = engine
        self._extra = params

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_arguments: Any) -> Self:
        """Train one more epoch."""
        return self._fit(_one_more_epoch(fit_arguments), X, y, sample_weight)

    def predict(self, X: Any, **arguments: Any) -> np.ndarray:
        """Values in the target's units, in the shape that `fit` was given them."""
        return self._outputs(X, arguments).reshape(-1, *self.fitted_.targets.row_shape)

    def _read_targets(self, y: np.ndarray, classes: Any) -> Numbers:
        return Numbers(y.shape[1:])


def _one_more_epoch(fit_arguments: dict[str, Any]) -> dict[str, Any]:
    if "epochs" in fit_arguments:
        raise InputError("partial_fit trains one epoch. For more, use fit with warm_start=True.")
    fixed = {"patience": None, "lr_schedule": "constant", "warm_start": True}
    return fixed | routed_to_fit(epochs=1, **fit_arguments)
