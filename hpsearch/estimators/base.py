"""What the classifier and the regressor share: checking inputs and keeping results."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, cast

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from hpsearch.errors import InputError
from hpsearch.estimators.fit.data import Samples, checked_inputs, checked_samples, checked_weights
from hpsearch.estimators.fit.fitted import FittedNetwork
from hpsearch.estimators.fit.fitting import Fit
from hpsearch.estimators.fit.targets import ClassTargets, Targets
from hpsearch.estimators.lazy_keras import keras_side
from hpsearch.estimators.open_params import OpenParams
from hpsearch.estimators.params.builders import COMPILE_DEFAULTS
from hpsearch.estimators.params.config import FitConfig, is_routed, parse, routed_to_fit
from hpsearch.estimators.params.declaration import EstimatorType, refuse
from hpsearch.estimators.params.dnn import DNN
from hpsearch.estimators.params.dnn_params import DNN_DEFAULTS, DNNParams
from hpsearch.estimators.params.domains import is_list
from hpsearch.estimators.params.options import SHARE, TrainingOptions
from hpsearch.estimators.user_models.encoder_hooks import (
    EncoderAttribute,
    fit_in_scikeras,
    has_encoder_hooks,
)
from hpsearch.estimators.user_models.functions import Arguments, find_callbacks

Returned = TypeVar("Returned")


def _undone_on_failure(method: Callable[..., Returned]) -> Callable[..., Returned]:
    @wraps(method)
    def guarded(self: "Wrapper", *args: Any, **kwargs: Any) -> Returned:
        before = dict(self.__dict__)
        try:
            return method(self, *args, **kwargs)
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise

    return guarded


class Wrapper(OpenParams):
    # Both are set by the decorator `takes_options`.
    _task: ClassVar[EstimatorType]
    _defaults: ClassVar[dict[str, Any]]  # of the keyword arguments that `__init__` names

    fitted_: FittedNetwork
    history_: dict[str, list[float]]

    target_encoder = EncoderAttribute()
    feature_encoder = EncoderAttribute()
    target_encoder_ = EncoderAttribute()
    feature_encoder_ = EncoderAttribute()
    scikeras_: Any  # in place of `fitted_`, if a subclass has one of these hooks

    def __init__(self, model: Any = DNN, **params: Any) -> None:
        if TYPE_CHECKING:  # Jedi follows `**params` into these calls, and completes their names
            DNNParams(**params)
            TrainingOptions(**params)
        named = {name: params.pop(name, default) for name, default in self._defaults.items()}
        self.__dict__.update(model=model, **named, _extra=vars(self).get("_extra", {}) | params)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        validation_data: Any = None,
        initial_weights: Sequence[Any] | None = None,
        groups: Any = None,
        categories: dict[int, int] | None = None,
        snapshots: Sequence[float] = (),
        classes: Any = None,
        **fit_arguments: Any,
    ) -> Self:
        """Train the network.

        Parameters
        ----------
        validation_data
            `(X, y)` or `(X, y, sample_weight)`, in place of a share of the rows.
        initial_weights
            Arrays to start from, in the order of Keras's `get_weights()`.
        groups
            One label per row. The inner split keeps each group on one side.
        categories
            The builder's argument of that name, for this fit. A `TableModel` passes it.
        snapshots
            Values of `stop_at` whose weights to keep, for `snapshot`.
        classes
            A classifier's sorted labels. `y` may then hold their probabilities, a column for each.
        **fit_arguments
            Arguments of Keras's `fit`, such as `epochs`, `batch_size` and `callbacks`.
        """
        if has_encoder_hooks(self):
            ours = {"initial_weights": initial_weights, "categories": categories, "groups": groups}
            ours |= {"snapshots": list(snapshots) or None, "validation_data": validation_data}
            return self._in_scikeras(
                "fit", X, y, sample_weight=sample_weight, **ours, **fit_arguments
            )
        overrides = routed_to_fit(validation_data=validation_data, **fit_arguments)
        if categories:
            overrides["model__categories"] = categories
        if not (is_list(snapshots) and all(map(SHARE.contains, snapshots))):
            raise InputError(
                f"snapshots must list numbers above 0 and at most 1, not {snapshots!r}."
            )
        shares = sorted(map(float, snapshots))
        return self._fit(overrides, X, y, sample_weight, classes, initial_weights, groups, shares)

    def snapshot(self, share: float) -> Self:
        """The estimator as `stop_at=share` would have fitted it, if `fit` took that snapshot.

        Examples
        --------
        >>> model = KerasRegressor(patience=None).fit(X, y, snapshots=[0.25, 0.5])
        >>> model.snapshot(0.5).predict(X)
        """
        if share not in (taken := self._taken_snapshots()):
            raise InputError(f"fit took the snapshots {list(taken)}, and none at {share!r}.")
        weights, n_epochs = taken[share]
        twin: Self = object.__new__(type(self))
        twin.__dict__.update(vars(self), stop_at=min(share, self.stop_at), _snapshots={})
        twin.fitted_, twin.kept_epoch_ = self.fitted_.with_weights(weights), n_epochs - 1
        twin.history_ = {key: values[:n_epochs] for key, values in self.history_.items()}
        return twin

    def snapshot_outputs(self, X: Any) -> list[np.ndarray]:
        """Each snapshot's `predict_proba`, or a regressor's `predict`, from the shortest on.

        It is several times as fast as asking each one, and rounds to float32.
        """
        weight_sets = [weights for weights, _ in self._taken_snapshots().values()]
        outputs = self.fitted_.predict_with(weight_sets, self._checked_inputs(X, {}))
        return [self.fitted_.targets.shaped(each) for each in outputs]

    def _taken_snapshots(self) -> dict[float, tuple[list[np.ndarray], int]]:
        check_is_fitted(self)
        if not (taken := vars(self).get("_snapshots")):
            raise InputError(
                "This fit took no snapshots. Give fit their shares: snapshots=[0.5, 1]."
            )
        return taken

    def initialize(self, X: Any, y: Any) -> Self:
        """Build the network for this data without training it."""
        if has_encoder_hooks(self):
            return self._in_scikeras("initialize", X, y)
        return self.fit(X, y, epochs=0)

    @property
    def model_(self) -> Any:
        """The trained `keras.Model`, which takes the same inputs as `predict`."""
        check_is_fitted(self)
        if has_encoder_hooks(self):
            return self.scikeras_.model_
        return self.fitted_.keras_model(self.history_)

    def to_keras(self) -> Any:
        """Like `model_`, but it gives probabilities even if a builder's model gives logits."""
        check_is_fitted(self)
        if has_encoder_hooks(self):
            return self.model_
        return self.fitted_.in_user_units(self.fitted_.bare_model(), self.fitted_.link)

    @property
    def current_epoch(self) -> int:
        """The number of epochs trained so far."""
        return len(self.__dict__.get("history_", {}).get("loss", ()))

    @property
    def initialized_(self) -> bool:
        """SciKeras's name for being fitted."""
        return self.__sklearn_is_fitted__()

    @property
    def __name__(self) -> str:
        """The name of the class, as in SciKeras."""
        return cast(type, type(self)).__name__

    def parse_params(self, overrides: dict[str, Any], *, in_search: bool = False) -> FitConfig:
        """What `fit` would do with the present parameters, and these in place of some."""
        return parse(self._params_for_fit() | overrides, self._task, in_search=in_search)

    def _params_for_fit(self) -> dict[str, Any]:
        self._unpack()
        names = ("model", *self._defaults, *filter(self._is_read_by_fit, self._named()))
        params = {"model": DNN, **self._defaults} | {
            name: self.__dict__[name] for name in names if name in self.__dict__
        }
        if hasattr(self, "_keras_build_fn"):
            if params["model"] is not None and params["model"] is not DNN:
                raise InputError("Both model and _keras_build_fn give a builder. Keep one.")
            params["model"] = self._keras_build_fn
        return params | self._extra

    def _unnamed_defaults(self) -> dict[str, Any]:
        return COMPILE_DEFAULTS if self._has_own_builder() else DNN_DEFAULTS

    def _has_own_builder(self) -> bool:
        builders = (vars(self).get(name) for name in ("model", "build_fn"))
        is_dnn = all(each is None or each is DNN for each in builders)
        is_own = hasattr(type(self), "_keras_build_fn") or "model" in vars(self).get("_packed", ())
        return is_own or not is_dnn

    def _is_read_by_fit(self, name: str) -> bool:
        """Whether a name beyond our own is routed, or is an argument of the builder."""
        if name in ("model", *self._defaults):
            return False
        # `_keras_build_fn` is how a subclass in SciKeras's style gives its builder.
        given = vars(self).get("build_fn") or vars(self).get("model")
        function = getattr(self, "_keras_build_fn", given)
        return is_routed(name) or (callable(function) and name in Arguments.of(function).defaults)

    def _read_targets(self, y: np.ndarray, classes: Any, config: FitConfig) -> Targets:
        raise NotImplementedError

    def _partial_fit(
        self, X: Any, y: Any, weight: Any, classes: Any, arguments: dict[str, Any]
    ) -> Self:
        if has_encoder_hooks(self):
            return self._in_scikeras(
                "partial_fit", X, y, sample_weight=weight, classes=classes, **arguments
            )
        if arguments.keys() & {"epochs", "initial_epoch"}:
            raise InputError(
                "partial_fit trains one epoch. For more, use fit with warm_start=True."
            )
        fixed = {"patience": None, "lr_schedule": "constant", "warm_start": True}
        return self._fit(fixed | routed_to_fit(epochs=1, **arguments), X, y, weight, classes)

    _in_scikeras = _undone_on_failure(fit_in_scikeras)

    @_undone_on_failure
    def _fit(
        self,
        overrides: dict[str, Any],
        X: Any,
        y: Any,
        sample_weight: Any,
        classes: Any,
        initial_weights: Sequence[Any] | None = None,
        groups: Any = None,
        snapshots: Sequence[float] = (),
    ) -> Self:
        config = self.parse_params(overrides)
        refuse(config.problems)
        earlier = self.__dict__.get("fitted_") if config.options.warm_start else None
        any_shape = not config.builder.is_built_in
        samples = checked_samples(
            self, X, y, sample_weight, groups, reset=not earlier, any_shape=any_shape
        )
        validation = self._validation(config.validation_data, any_shape)
        targets = earlier.targets if earlier else self._read_targets(samples.y, classes, config)
        if isinstance(targets, ClassTargets) and (class_weight := config.options.class_weight):
            weight = samples.weight * targets.row_weights(samples.y, class_weight)
            samples = samples._replace(weight=checked_weights(weight, len(weight)))

        done, history = (self.current_epoch, self.history_) if earlier else (0, {})
        fit = Fit(config, targets, samples, validation, initial_weights, earlier, done, snapshots)
        # A subclass's builder may read these.
        self.__dict__.update(fit.meta())
        self.fitted_, result = fit.run()
        self.history_ = history | {
            key: [*history.get(key, ()), *values] for key, values in result.history.items()
        }
        self.engine_ = result.engine
        self.cut_short_ = result.cut_short
        self.warnings_ = list(result.warnings)
        self.kept_epoch_ = done + int(result.kept_epoch)
        self.n_weights_ = sum(array.size for array in result.weights)
        self._snapshots = {
            share: (weights, done + n_epochs)
            for share, (weights, n_epochs) in result.snapshots.items()
        }
        return self

    def _validation(self, given: Any, any_shape: bool) -> Samples | None:
        if given is None:
            return None
        if not isinstance(given, tuple | list) or len(given) not in (2, 3):
            raise InputError("validation_data must be (X, y) or (X, y, sample_weight).")
        X, y, weight = (*given, None)[:3]
        return checked_samples(self, X, y, weight, None, reset=False, any_shape=any_shape)

    def _outputs(self, method: str, X: Any, arguments: dict[str, Any]) -> np.ndarray:
        """A classifier's probabilities, or a regressor's predictions. `method` names the caller."""
        if has_encoder_hooks(self):
            check_is_fitted(self)
            return getattr(self.scikeras_, method)(X, **arguments)
        X = self._checked_inputs(X, arguments)
        if self._extra.get("predict__callbacks"):
            return self.fitted_.targets.shaped(self._predict_on_keras(X, arguments))
        return self.fitted_.targets.shaped(self.fitted_.predict(X))

    def _predict_on_keras(self, X: np.ndarray, arguments: dict[str, Any]) -> np.ndarray:
        """Callbacks need Keras's own loop."""
        params = self._params_for_fit()
        params["callbacks"] = find_callbacks(params["callbacks"]) or []
        callbacks = keras_side.make_callbacks(params, during="predict")
        size = arguments.get("batch_size", params.get("predict__batch_size"))
        outputs = self.to_keras().predict(X, len(X) if size == -1 else size, 0, callbacks=callbacks)
        return np.asarray(outputs, float).reshape(len(X), -1)

    def _checked_inputs(self, X: Any, arguments: dict[str, Any]) -> np.ndarray:
        check_is_fitted(self)
        if unknown := arguments.keys() - {"batch_size", "verbose"}:
            raise InputError(f"Predicting takes no argument {unknown.pop()!r}.")
        return checked_inputs(self, X, any_shape=self.fitted_.network is None)

    def __sklearn_is_fitted__(self) -> bool:
        return "fitted_" in self.__dict__ or "scikeras_" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = True
        return tags

    def _to_plain(self) -> dict[str, Any]:
        if not self.__sklearn_is_fitted__():
            return super()._to_plain()
        if has_encoder_hooks(self):
            return self._packed_state()
        state = self._packed_state() | {"fitted_": self.fitted_.to_plain()}
        state.pop("_encoders", None)
        return state

    def _from_plain(self, state: dict[str, Any]) -> None:
        # An option that is newer than the pickle has its default.
        absent = self._defaults.keys() - state.keys() - state.get("_packed", {}).keys()
        super()._from_plain({name: self._defaults[name] for name in absent} | state)
        if "fitted_" in state:
            self.fitted_ = FittedNetwork.from_plain(state["fitted_"])
