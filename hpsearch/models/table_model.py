"""An encoder and a network as one model, from a table's raw columns to its targets."""

from typing import Any, Self

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from hpsearch.errors import InputError
from hpsearch.features import TableEncoder
from hpsearch.models.predictor import Predictor
from hpsearch.persistence import PlainState, public


@public
class TableModel(PlainState, Predictor, Pipeline):
    """A scikit-learn `Pipeline` with the steps "encoder" and "network".

    Parameters
    ----------
    encoder : TableEncoder
    network : estimator
        Usually a `KerasClassifier` or a `KerasRegressor`.
    targets : list of str, optional
        The names of the columns that the model predicts.
    positive_class : label, optional
        Of two classes, the one that scores such as recall are about.

    Examples
    --------
    >>> model = TableModel(TableEncoder(), KerasRegressor(), targets=["price"])
    >>> model.set_params(network__neurons=[32]).fit(houses, prices).predict(new_houses)
    """

    # The options of `Pipeline` that its methods read.
    memory = transform_input = None
    verbose = False

    def __init__(
        self,
        encoder: TableEncoder,
        network: Any,
        *,
        targets: list[str] | None = None,
        positive_class: Any = None,
    ) -> None:
        self.steps = [("encoder", encoder), ("network", network)]
        self.targets = targets
        self.positive_class = positive_class

    @property
    def encoder(self) -> TableEncoder:
        return self.steps[0][1]

    @property
    def network(self) -> Any:
        return self.steps[-1][1]

    @property
    def weighted_members(self) -> list[tuple[float, "TableModel"]]:
        return [(1.0, self)]

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> Self:
        """Fit the encoder, then train the network on the encoded rows.

        Parameters
        ----------
        sample_weight : array-like, optional
            One weight per row, for the network's loss.
        groups : array-like, optional
            One label per row. Target encoding and the validation split keep each group whole.
        **params
            Arguments of a step's `fit`, named as for any `Pipeline`: `network__epochs`.
        """
        routed: dict[str, dict[str, Any]] = {"encoder": {"groups": groups}, "network": {}}
        if sample_weight is not None:
            routed["network"]["sample_weight"] = sample_weight
        if groups is not None and has_fit_parameter(self.network, "groups"):
            routed["network"]["groups"] = groups
        for key, value in params.items():
            step, _, name = key.partition("__")
            if step not in routed or not name:
                raise InputError(f"fit takes no {key!r}. For the network, give network__{key}.")
            routed[step][name] = value
        inputs = self.encoder.fit_transform(X, y, **routed["encoder"])
        self.network.fit(inputs, y, **routed["network"])
        return self

    def __getitem__(self, index: Any) -> Any:
        return Pipeline(self.steps)[index]  # a slice is no longer a table model
