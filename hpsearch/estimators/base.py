"""What the classifier and the regressor share: checking inputs and keeping results."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from hpsearch.errors import InputError
from hpsearch.estimators.fit.data import Table, checked_inputs, checked_table, checked_weights
from hpsearch.estimators.fit.fitted import Fitted
from hpsearch.estimators.fit.fitting import Fit
from hpsearch.estimators.fit.targets import Labels, Targets
from hpsearch.estimators.open_params import OpenParameters
from hpsearch.estimators.params.config import Settings, read_settings
from hpsearch.estimators.params.dnn import DNN
from hpsearch.estimators.params.options import OPTION_DEFAULTS


class Wrapper(OpenParameters):
    fitted_: Fitted
    history_: dict[str, list[float]]

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        validation_data: Any = None,
        initial_weights: Sequence[Any] | None = None,
        groups: Any = None,
        **fit_arguments: Any,
    ) -> Self:
        """Train the network.

        Parameters
        ----------
        validation_data
            `(X, y)` or `(X, y, sample_weight)`, to watch instead of a share of the rows.
        initial_weights
            Arrays to start from, in the order of Keras's `get_weights()`.
        groups
            A label a row. The inner split keeps each group on one side.
        **fit_arguments
            Arguments of Keras's `fit`, such as `epochs`, `batch_size` and `callbacks`.
        """
        overrides = routed_to_fit(validation_data=validation_data, **fit_arguments)
        return self._fit(overrides, X, y, sample_weight, initial_weights, groups)

    def initialize(self, X: Any, y: Any) -> Self:
        """Build the network for this data without training it."""
        return self.fit(X, y, epochs=0)

    @property
    def model_(self) -> Any:
        """The trained `keras.Model`, which takes the same inputs as `predict`."""
        check_is_fitted(self)
        return self.fitted_.keras_model()

    def to_keras(self) -> Any:
        """Like `model_`, but it gives probabilities even if a builder's model gives logits."""
        check_is_fitted(self)
        return self.fitted_.surrounded_model(self.fitted_.link)

    def stated_params(self) -> dict[str, Any]:
        """The parameters that `fit` reads: ours and the builder's, without a subclass's own."""
        self._unpack()
        names = ("model", "build_fn", "callbacks", *OPTION_DEFAULTS)
        params = {
            name: self.__dict__[name] for name in names if name in self.__dict__
        } | self._extra
        if hasattr(type(self), "_keras_build_fn"):  # how SciKeras's subclasses give a builder
            params["model"] = self._keras_build_fn
        return params

    def _read_targets(self, y: np.ndarray, classes: Any) -> Targets:
        raise NotImplementedError

    def _fit(self, overrides: dict[str, Any], *data: Any, classes: Any = None) -> Self:
        if hasattr(type(self), "target_encoder") or hasattr(type(self), "feature_encoder"):
            raise InputError("SciKeras's encoder hooks are not supported. Use a Pipeline.")
        settings = read_settings(self.stated_params() | overrides, is_classifier(self))
        before = dict(self.__dict__)
        try:
            self._train(settings, classes, *data)
        except BaseException:  # a fit that fails leaves the estimator as it was
            self.__dict__.clear()
            self.__dict__.update(before)
            raise
        return self

    def _train(
        self,
        settings: Settings,
        classes: Any,
        X: Any,
        y: Any,
        sample_weight: Any,
        initial_weights: Sequence[Any] | None = None,
        groups: Any = None,
    ) -> None:
        earlier = self.__dict__.get("fitted_") if settings.options.warm_start else None
        table = checked_table(
            self,
            X,
            y,
            sample_weight,
            groups,
            reset=not earlier,
            any_shape=settings.builder is not DNN,
        )
        targets = earlier.targets if earlier else self._read_targets(table.y, classes)
        if isinstance(targets, Labels) and (class_weight := settings.options.class_weight):
            weight = table.weight * targets.row_weights(table.y, class_weight)
            table = table._replace(weight=checked_weights(weight, len(weight)))

        history = self.history_ if earlier else {}
        done = len(history.get("loss", ()))
        fit = Fit(
            settings, targets, table, self._validation(settings), initial_weights, earlier, done
        )
        self.fitted_, outcome, self.cut_short_ = fit.run()
        self.history_ = history | {
            key: [*history.get(key, ()), *values] for key, values in outcome.history.items()
        }
        self.engine_ = outcome.engine
        self.kept_epoch_ = done + int(outcome.kept_epoch)
        self.n_weights_ = sum(array.size for array in outcome.weights)
        self.__dict__.update(targets.meta())

    def _validation(self, settings: Settings) -> Table | None:
        given = settings.validation_data
        if given is None:
            return None
        if not isinstance(given, tuple | list) or len(given) not in (2, 3):
            raise InputError("validation_data must be (X, y) or (X, y, sample_weight).")
        X, y, weight = (*given, None)[:3]
        return checked_table(
            self, X, y, weight, None, reset=False, any_shape=settings.builder is not DNN
        )

    def _outputs(self, X: Any, arguments: dict[str, Any]) -> np.ndarray:
        check_is_fitted(self)
        if unknown := arguments.keys() - {"batch_size", "verbose"}:
            raise InputError(f"Predicting takes no argument {unknown.pop()!r}.")
        return self.fitted_.predict(checked_inputs(self, X, any_shape=self.fitted_.network is None))

    def __sklearn_is_fitted__(self) -> bool:
        return "fitted_" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = True
        return tags

    def _to_plain(self) -> dict[str, Any]:
        if not self.__sklearn_is_fitted__():
            return super()._to_plain()
        return self._packed_state() | {"fitted_": self.fitted_.to_plain()}

    def _from_plain(self, state: dict[str, Any]) -> None:
        super()._from_plain(state)
        if "fitted_" in state:
            self.fitted_ = Fitted.from_plain(state["fitted_"])


def routed_to_fit(**arguments: Any) -> dict[str, Any]:
    return {f"fit__{name}": value for name, value in arguments.items() if value is not None}
