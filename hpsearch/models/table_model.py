"""An encoder and a network as one model, from a table's raw columns to its targets."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import has_fit_parameter

from hpsearch.errors import InputError
from hpsearch.features import TableEncoder
from hpsearch.models.predictor import Predictor
from hpsearch.persistence import PlainState, public

if TYPE_CHECKING:
    import keras


@public
class TableModel(PlainState, Predictor, Pipeline):
    """A scikit-learn `Pipeline` with the steps "encoder" and "network".

    It predicts in blocks of rows. Once it has been saved and loaded, it also gives a
    `DataShiftWarning` for each column that is unlike that column in training. A model that was
    just fitted, as in a search's folds, does not: `check` gives the same sentences.

    Parameters
    ----------
    encoder : TableEncoder
    network : estimator
        Usually a `KerasClassifier` or a `KerasRegressor`.
    targets : list of str, optional
        The names of the columns that the model predicts.
    positive_class : label, optional
        Of two classes, the one that scores such as recall are about.
    threshold : float, optional
        The probability from which `predict` gives that class. By default it gives the likeliest.
    scored_by : dict, optional
        A run's `scoring`, and its `weight`, `group` and `order_by` columns, for `evaluate`.

    Examples
    --------
    >>> model = TableModel(TableEncoder(), KerasRegressor(), targets=["price"])
    >>> model.set_params(network__neurons=[32]).fit(houses, prices).predict(new_houses)
    """

    # The options of `Pipeline` that its methods read.
    memory = transform_input = None
    verbose = False

    _is_loaded = False

    def __init__(
        self,
        encoder: TableEncoder,
        network: Any,
        *,
        targets: list[str] | None = None,
        positive_class: Any = None,
        threshold: float | None = None,
        scored_by: dict[str, str | None] | None = None,
    ) -> None:
        self.steps = [("encoder", encoder), ("network", network)]
        self.targets = targets
        self.positive_class = positive_class
        self.threshold = threshold
        self.scored_by = scored_by

    @property
    def encoder(self) -> TableEncoder:
        return self.steps[0][1]

    @property
    def network(self) -> Any:
        return self.steps[-1][1]

    @property
    def weighted_members(self) -> list[tuple[float, Any]]:
        return [(1.0, self)]

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> Self:
        """Fit the encoder, then train the network on the encoded rows.

        Parameters
        ----------
        sample_weight : array-like, optional
            One weight per row, for the network's loss, target encoding and screening.
        groups : array-like, optional
            One label per row. Target encoding and the validation split keep each group whole.
        **params
            Arguments of a step's `fit`, named as for any `Pipeline`: `network__epochs`.
        """
        metadata = {"sample_weight": sample_weight, "groups": groups} | params
        routed: dict[str, dict[str, Any]] = {}
        for step, estimator in self.steps:
            sources = _metadata_sources(estimator)
            wanted = {name: metadata.get(source) for name, source in sources.items()}
            routed[step] = {name: value for name, value in wanted.items() if value is not None}
            params = {key: value for key, value in params.items() if key not in sources.values()}
        for key, value in params.items():
            step, _, name = key.partition("__")
            if step not in routed or not name:
                raise InputError(f"fit takes no {key!r}. For the network, give network__{key}.")
            routed[step][name] = value
        if hasattr(self.encoder, "encodings_"):  # other members of an ensemble may share it
            self.steps = [("encoder", clone(self.encoder)), self.steps[-1]]
        inputs = self.encoder.fit_transform(X, y, **routed["encoder"])
        if categories := self.encoder.schema_.categories:
            if not has_fit_parameter(self.network, "categories"):
                name = type(self.network).__name__
                raise InputError(
                    f"{name} cannot embed categories. Leave max_one_hot at none, and "
                    "numeric_labels at false."
                )
            routed["network"]["categories"] = categories
        self.network.fit(inputs, y, **routed["network"])
        self._is_loaded = False
        # These were learnt from other rows.
        self.lower_bounds = self.calibrations = self.error_profile = self.row_hashes = None
        self.background = None
        return self

    def predict(self, X: Any, **params: Any) -> np.ndarray:
        """Labels, or values in the target's units."""
        if self.threshold is not None:
            return self.task.predictions(self._ask("predict_proba", X, params))
        predicted = self._ask("predict", X, params)
        return predicted if self.lower_bounds is None else self.task.finished(predicted)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> float:
        """The accuracy or the R² of `predict`."""
        if self.threshold is None and self.lower_bounds is None:
            return super().score(X, y, sample_weight, **params)
        return self.task.plain_score(y, self.predict(X), sample_weight=sample_weight)

    @available_if(lambda self: hasattr(self.network, "predict_proba"))
    def predict_proba(self, X: Any, **params: Any) -> np.ndarray:
        """One column per class, in the order of `classes_`."""
        return self._ask("predict_proba", X, params)

    def to_keras(self) -> "keras.Model":
        """A new Keras model from raw columns, as `export` saves it. It can be trained further.

        Examples
        --------
        >>> model.to_keras().summary()
        """
        from hpsearch.models.graphs.keras_model import keras_model  # which starts TensorFlow

        return keras_model(self)

    def __getitem__(self, index: Any) -> Any:
        return Pipeline(self.steps)[index]  # a slice is not a table model

    def _ask(self, method: str, X: Any, params: dict[str, Any]) -> np.ndarray:
        """What a method of the network gives for these rows, in the network's own types."""

        def answer(network: Any, block: np.ndarray) -> np.ndarray:
            return getattr(network, method)(block, **params)

        parsed = self._parse_and_warn(X) if self._is_loaded else self._parse(X)
        return np.concatenate([block for _, _, block in self._answers(X, parsed, answer)])

    def _to_plain(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_is_loaded"}

    def _from_plain(self, state: dict[str, Any]) -> None:
        super()._from_plain(state)
        self._is_loaded = True


def _metadata_sources(step: Any) -> dict[str, str]:
    """The step's names for weights and groups, each with the argument of `fit` that holds it.

    Under scikit-learn's metadata routing, a step may decline either, or ask for another argument.
    """
    names = ["sample_weight", *(["groups"] if has_fit_parameter(step, "groups") else [])]
    requests: dict[str, bool | str | None] = {}
    if get_config()["enable_metadata_routing"]:
        requests = getattr(getattr(get_routing_for_object(step), "fit", None), "requests", {})
    return {
        name: request if isinstance(request, str) else name
        for name in names
        if (request := requests.get(name)) is not False
    }
