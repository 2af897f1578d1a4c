"""What a fit leaves behind: enough to predict, to train on, and to make the Keras model."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from hpsearch import engine
from hpsearch.description import Network
from hpsearch.errors import Diverged, InputError
from hpsearch.estimators.fit.data import Scaling, TargetScaling, standardise
from hpsearch.estimators.fit.targets import Targets, targets_from_plain
from hpsearch.estimators.lazy_keras import keras_side


@dataclass
class FittedNetwork:
    network: Network | None  # None if only Keras can run the layers
    weights: list[np.ndarray]
    targets: Targets
    input_scaling: Scaling | None
    target_scaling: TargetScaling | None
    link: str | None  # "sigmoid" or "softmax", if the network gives logits
    seed: int
    optimizer_state: dict[str, Any] | None
    # The Keras model without the scalings. While there is one, its weights are the true ones,
    # so that a user who changes them through `model_` sees the change in the predictions.
    model: Any = None
    described_fully: bool = True  # whether `network` is enough to build that model again
    stored_model: dict[str, Any] | None = None  # if not, that model as plain data

    def __post_init__(self) -> None:
        self._scaled_model: Any = None
        self._predictor: Callable[[np.ndarray], np.ndarray] | None = None

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Probabilities, or values in the target's units: one column per output."""
        X = standardise(X, self.input_scaling)
        if self.network is None:
            outputs = keras_side.predict(self.bare_model(), X)
        elif self.model is None:
            self._predictor = self._predictor or self.network.predictor(self.weights)
            outputs = self._predictor(X)
        else:
            outputs = self.network.predict(self.current_weights(), X)
        return self._linked(outputs)

    def predict_with(self, weight_sets: list[list[np.ndarray]], X: np.ndarray) -> list[np.ndarray]:
        """`predict` for other weights of this network, on the engine where it can be."""
        if self.network is None or engine.unsupported(self.network):
            return [self.with_weights(weights).predict(X) for weights in weight_sets]
        outputs = engine.outputs(self.network, weight_sets, standardise(X, self.input_scaling))
        return [self._linked(each) for each in outputs]

    def on_engine(self) -> "FittedNetwork":
        """A copy whose `predict` runs on the engine."""
        network, weights = self.network, self.current_weights()
        assert network is not None

        def predictor(X: np.ndarray) -> np.ndarray:
            try:
                return engine.outputs(network, [weights], X)[0]
            except Diverged:  # an output beyond float32
                return network.predict(weights, X)

        twin = replace(self, weights=weights, model=None)
        twin._predictor = predictor
        return twin

    def with_weights(self, weights: list[np.ndarray]) -> "FittedNetwork":
        """A copy with other weights, and without an optimizer state."""
        if self.described_fully or (self.model is None and self.network):
            return replace(self, weights=weights, optimizer_state=None, model=None)
        model = keras_side.copy_model(self.bare_model())
        model.set_weights(weights)
        kept = weights if self.network else []
        return replace(self, weights=kept, optimizer_state=None, model=model, stored_model=None)

    def _linked(self, outputs: np.ndarray) -> np.ndarray:
        if self.link:
            return expit(outputs) if self.link == "sigmoid" else softmax(outputs, axis=1)
        return self.target_scaling.restore(outputs) if self.target_scaling else outputs

    def current_weights(self) -> list[np.ndarray]:
        if self.model is None and self.network is not None:
            return self.weights
        return list(self.bare_model().get_weights())

    def keras_model(self, history: dict[str, list[float]]) -> Any:
        """The Keras model, from raw inputs to the target's units."""
        if self._scaled_model is None:
            self._scaled_model = self.in_user_units(self.bare_model())
            keras_side.release(self.model)
            keras_side.set_history(self._scaled_model, history)
        return self._scaled_model

    def in_user_units(self, model: Any, link: str | None = None) -> Any:
        """The Keras model of this network, with the scalings around it."""
        scalings = self.input_scaling, self.target_scaling
        is_chain = bool(self.network and self.network.is_chain)
        return keras_side.in_user_units(model, *scalings, link, is_chain)

    def bare_model(self) -> Any:
        if self.model is None and self.stored_model is not None:
            self.model = keras_side.restore_model(self.stored_model, self.weights)
        elif self.model is None and self.network is not None:
            self.model = keras_side.build_model(_with_stock_optimizer(self.network), self.weights)
        return self.model

    def to_plain(self) -> dict[str, Any]:
        stored = self.stored_model
        if self.model is not None and not self.described_fully:
            # A model that Keras cannot store is later built from its description, if it has one.
            with suppress(InputError) if self.network else nullcontext():
                stored = keras_side.store_model(self.model, with_weights=self.network is None)
        return {
            "network": self.network and self.network.to_plain(),
            "weights": self.current_weights() if self.network else [],
            "targets": asdict(self.targets),
            "input_scaling": self.input_scaling and self.input_scaling._asdict(),
            "target_scaling": self.target_scaling and self.target_scaling._asdict(),
            "link": self.link,
            "seed": self.seed,
            "optimizer_state": self.optimizer_state,
            "stored_model": stored,
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "FittedNetwork":
        return cls(
            network=plain["network"] and Network.from_plain(plain["network"]),
            weights=plain["weights"],
            targets=targets_from_plain(plain["targets"]),
            input_scaling=plain["input_scaling"] and Scaling(**plain["input_scaling"]),
            target_scaling=plain["target_scaling"] and TargetScaling(**plain["target_scaling"]),
            link=plain["link"],
            seed=plain["seed"],
            optimizer_state=plain["optimizer_state"],
            described_fully=plain["stored_model"] is None,
            stored_model=plain["stored_model"],
        )


def _with_stock_optimizer(network: Network) -> Network:
    """Adam in place of SOAP, so that plain Keras loads a model that the user saves."""
    if network.optimizer.rule != "soap":
        return network
    return replace(network, optimizer=replace(network.optimizer, rule="adam"))
