"""The two scikit-learn estimators."""

from collections.abc import Callable
from inspect import Parameter, Signature, cleandoc
from typing import Any, Self, TypeVar, cast

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags

from hpsearch.estimators.base import Wrapper
from hpsearch.estimators.fit.targets import ClassTargets, RegressionTargets
from hpsearch.estimators.params.config import FitConfig
from hpsearch.estimators.params.declaration import EstimatorType, without_prefix
from hpsearch.estimators.params.dnn import DNN
from hpsearch.estimators.params.dnn_params import DNN_DEFAULTS, DNNParams
from hpsearch.estimators.params.options import TrainingOptions
from hpsearch.estimators.user_models.encoder_hooks import has_encoder_hooks
from hpsearch.persistence import public

WrapperType = TypeVar("WrapperType", bound=type[Wrapper])

_SHARED_DOC = """\
Parameters
----------
model, build_fn : default=DNN
    A function that builds the network, a Keras model, or text such as "file.py:function".
callbacks : default=None
    Keras callbacks.
{options}
**params
    The builder's arguments, plain (`neurons`) or as SciKeras spells them (`model__neurons`,
    `optimizer__beta_2`).

Attributes
----------
model_ : keras.Model
    The trained network, from raw inputs to the target's units.
history_ : dict
    The loss and the metrics of each epoch.
engine_ : str
    "compiled" or "keras".
kept_epoch_ : int
    The epoch whose weights were kept, counted from 0.
cut_short_ : bool
    Whether the epoch limit came before early stopping, at a constant rate.
warnings_ : list of str
    A sentence for each callback that watched a figure which was not measured.
n_weights_ : int
    The number of weights."""


class _ShownSignature:
    """A wrapper's signature for `help` and Tab completion, with `DNN`'s arguments as well.

    `__init__` leaves them unnamed, so that only those that are given become parameters.
    """

    def __init__(self, wrapper_type: type, of_init: Signature) -> None:
        _, *named, others = of_init.parameters.values()
        of_dnn = DNNParams.signature_parameters(DNN_DEFAULTS, Parameter.KEYWORD_ONLY)
        of_dnn = [each.replace(default=DNN_DEFAULTS[each.name]) for each in of_dnn]
        self._wrapper_type = wrapper_type
        self._signature = Signature([*named, *of_dnn, others])

    def __get__(self, instance: object, owner: type) -> Signature | None:
        return self._signature if owner is self._wrapper_type else None  # a subclass has its own


def takes_options(estimator_type: EstimatorType) -> Callable[[WrapperType], WrapperType]:
    """Name the declared training options in a wrapper's signature and docstring.

    scikit-learn and `help` both read an estimator's parameters from that signature.
    """
    names = TrainingOptions.names_for(estimator_type)
    keywords = [
        Parameter("build_fn", Parameter.KEYWORD_ONLY, default=None),
        Parameter("callbacks", Parameter.KEYWORD_ONLY, default=None),
        *TrainingOptions.signature_parameters(names, Parameter.KEYWORD_ONLY),
    ]
    signature = Signature(
        [
            Parameter("self", Parameter.POSITIONAL_OR_KEYWORD),
            Parameter("model", Parameter.POSITIONAL_OR_KEYWORD, default=DNN),
            *keywords,
            Parameter("params", Parameter.VAR_KEYWORD),
        ]
    )

    def decorate(cls: WrapperType) -> WrapperType:
        def __init__(self: Wrapper, model: Any = DNN, **params: Any) -> None:
            Wrapper.__init__(self, model, **params)

        vars(__init__)["__signature__"] = signature
        cls.__init__ = __init__  # type: ignore[method-assign]
        cls.__signature__ = _ShownSignature(cls, signature)
        cls._task = estimator_type
        cls._defaults = {each.name: each.default for each in keywords}
        shared = _SHARED_DOC.format(options=TrainingOptions.numpydoc(names))
        cls.__doc__ = cleandoc(cls.__doc__ or "").format(shared=shared)
        return cls

    return decorate


@public
@takes_options("classifier")
class KerasClassifier(ClassifierMixin, Wrapper):
    """A Keras network as a scikit-learn classifier. With no arguments it trains a good `DNN`.

    Options left at "auto" follow the table. Those that are given are taken literally.

    {shared}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> KerasClassifier(neurons=[32, 32], random_state=0).fit(X, y).predict(X[:2])
    array([0, 0])
    """

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, **fit_arguments: Any
    ) -> Self:
        """Train one more epoch. If the first call's `y` lacks a class, give all in `classes`."""
        return self._partial_fit(X, y, sample_weight, classes, fit_arguments)

    def predict_proba(self, X: Any, **arguments: Any) -> np.ndarray:
        """One column per class, in the order of `classes_`."""
        return self._outputs("predict_proba", X, arguments)

    def predict(self, X: Any, **arguments: Any) -> np.ndarray:
        """The likeliest labels, in the form that `fit` was given them."""
        if has_encoder_hooks(self):
            return self._outputs("predict", X, arguments)
        probabilities = self.predict_proba(X, **arguments)
        return cast(ClassTargets, self.fitted_.targets).decode(probabilities)

    scorer = staticmethod(accuracy_score)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, unless a subclass has a `scorer` of its own."""
        return _score(self, X, y, sample_weight)

    def _read_targets(self, y: np.ndarray, classes: Any, config: FitConfig) -> ClassTargets:
        return ClassTargets.of(y, classes, config.options.multilabel)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        tags.classifier_tags.poor_score = self._has_own_builder()
        return tags


@public
@takes_options("regressor")
class KerasRegressor(RegressorMixin, Wrapper):
    """A Keras network as a scikit-learn regressor, for one target or several.

    Options left at "auto" follow the table. Those that are given are taken literally.

    {shared}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> KerasRegressor(neurons=[32, 32], random_state=0).fit(X, y).predict(X).shape
    (442,)
    """

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_arguments: Any) -> Self:
        """Train one more epoch."""
        return self._partial_fit(X, y, sample_weight, None, fit_arguments)

    def predict(self, X: Any, **arguments: Any) -> np.ndarray:
        """Values in the target's units, in the shape that `fit` was given them."""
        return self._outputs("predict", X, arguments)

    scorer = staticmethod(r2_score)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², unless a subclass has a `scorer` of its own."""
        return _score(self, X, y, sample_weight)

    def _read_targets(self, y: np.ndarray, classes: Any, config: FitConfig) -> RegressionTargets:
        return RegressionTargets(y.shape[1:])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = self._has_own_builder()
        return tags


def _score(wrapper: KerasClassifier | KerasRegressor, X: Any, y: Any, sample_weight: Any) -> float:
    arguments = without_prefix("score__", wrapper.get_params())
    return wrapper.scorer(y, wrapper.predict(X), sample_weight=sample_weight, **arguments)
