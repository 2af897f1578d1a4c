"""Builders make a fit's untrained network. `DNN` is one kind, and a user's function the other."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

import numpy as np

from hpsearch import engine
from hpsearch.description import LINKS, Cosine, Network
from hpsearch.description.embeddings import NUMBER_EMBEDDING_SIZE
from hpsearch.errors import InputError
from hpsearch.estimators.lazy_keras import keras_side
from hpsearch.estimators.params.declaration import (
    ParamProblem,
    bad_combination,
    refuse,
    without_prefix,
)
from hpsearch.estimators.params.dnn import describe, size_problems
from hpsearch.estimators.params.dnn_params import (
    EMBEDDINGS,
    FROM_DATA,
    DNNParams,
    output_activation_of,
)
from hpsearch.estimators.params.domains import builtin
from hpsearch.estimators.params.input_layers import (
    InputStatistics,
    statistics_in,
    statistics_of,
)
from hpsearch.estimators.params.optimizers import (
    OPTIMIZERS,
    lacks,
    optimizer_name,
    optimizer_problems,
)
from hpsearch.estimators.params.options import TrainingOptions
from hpsearch.estimators.user_models.functions import Arguments

# As in SciKeras, for a model that its builder leaves uncompiled.
COMPILE_DEFAULTS = {"optimizer": "rmsprop", "loss": None, "metrics": None}
COMPILE_PARTS = tuple(COMPILE_DEFAULTS)
# The time that a row, a unit and an embedded column take, in units of one Dense weight's.
ROW_WORK, UNIT_WORK, PIECEWISE_LINEAR_WORK, COSINE_WORK = 1000, 15, 150, 350
SOAP_FACTOR = 2  # its rotations cost about as much as a batch's own products


class TargetShape(NamedTuple):
    """What a builder needs to know of the targets."""

    kind: str  # "numbers", "labels", "one-hot" or "multilabel"
    width: int  # the number of classes, or of columns of numbers


@dataclass
class InitialNetwork:
    """A network before training: described where it can be, and built in Keras where needed."""

    weights: list[np.ndarray]
    n_outputs: int
    network: Network | None  # None if only Keras can run the layers
    model: Any = None  # a compiled Keras model, unless the description is complete
    needs_keras: str | None = None  # why the compiled engine cannot train that model
    link: str | None = None  # "sigmoid" or "softmax", if the outputs are logits
    stored_model: dict[str, Any] | None = None  # in place of `model`, to rebuild it when needed

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.weights)

    def replace_weights(self, weights: Sequence[Any], source: str) -> None:
        arrays = [np.array(array) for array in weights]
        given, needed = ([array.shape for array in each] for each in (arrays, self.weights))
        if given != needed:
            raise InputError(f"{source} have the shapes {given}, but the network needs {needed}.")
        self.weights = [
            new.astype(old.dtype) for new, old in zip(arrays, self.weights, strict=True)
        ]


@dataclass
class Builder(ABC):
    """A function that builds a network, with the parameters that are routed to it."""

    function: Any
    params: Mapping[str, Any]  # all of the wrapper's, as given
    arguments: dict[str, Any] = field(default_factory=dict)  # the function's
    compiling: dict[str, Any] = field(default_factory=dict)  # `loss`, `optimizer__beta_1`, ...

    # Whether "auto" may scale the data and calibrate the outputs. A user's model is left as it is.
    is_built_in: ClassVar[bool]

    @cached_property
    def signature(self) -> Arguments:
        return Arguments.of(self.function)

    @property
    def optimizer_settings(self) -> dict[str, Any]:
        return without_prefix("optimizer__", self.compiling)

    def drop_foreign_settings(self) -> set[str]:
        """Forget the `optimizer__*` settings that only other optimizers have, and name them."""
        name = self.optimizer_name
        foreign = {
            f"optimizer__{each}" for each in self.optimizer_settings if name and lacks(name, each)
        }
        self.compiling = {key: each for key, each in self.compiling.items() if key not in foreign}
        return foreign

    def problems(self, options: TrainingOptions) -> Iterator[ParamProblem]:
        """The problems that show without data. The other methods assume that there are none."""
        if name := self.optimizer_name:
            yield from optimizer_problems(name, self.optimizer_settings)

    def inactive(self) -> set[str]:
        return set()

    def canonical(self, name: str, value: Any) -> tuple[str, Any]:
        return name, builtin(value)

    def work_per_row(self, n_columns: int) -> float:
        """A guess at one row's time, in units of one Dense weight's."""
        return _work_per_row(DNNParams(input_dim=n_columns))

    @property
    def label_columns(self) -> list[int]:
        """The columns that hold a category's labels, and so must not be scaled."""
        return []

    @property
    @abstractmethod
    def optimizer_name(self) -> str | None:
        """The optimizer that the `optimizer__*` settings go to, if it is a known one."""

    @abstractmethod
    def take_compile_param(self, name: str, value: Any) -> None:
        """Route `loss`, `optimizer__beta_1` or the like."""


class DNNBuilder(Builder):
    """Describes the network directly, so that most fits never import Keras."""

    is_built_in = True

    @cached_property
    def dnn(self) -> DNNParams:
        """Without the arguments that follow from the data."""
        return DNNParams.of({"input_dim": 1} | self.arguments)

    @property
    def optimizer_name(self) -> str | None:
        return optimizer_name(self.arguments.get("optimizer", DNNParams.optimizer))

    def take_compile_param(self, name: str, value: Any) -> None:
        if name in COMPILE_PARTS:
            if value is not None or name == "metrics":
                self.arguments[name] = value
        elif is_compile_setting(name, value):
            self.compiling[name] = value

    def problems(self, options: TrainingOptions) -> Iterator[ParamProblem]:
        yield from super().problems(options)
        problems = DNNParams.value_problems(self.arguments)
        problems = problems or list(self.dnn.hidden_layer_problems())
        # A network that is too large with one input is too large with any number.
        yield from problems or size_problems(describe(self.dnn, {})[0])
        rate = self.arguments.get("learning_rate")
        if rate is not None and self.optimizer_settings.get("learning_rate", rate) != rate:
            yield bad_combination(
                *("learning_rate", "optimizer__learning_rate"),
                message="learning_rate and optimizer__learning_rate are two spellings of one "
                "rate. Keep one.",
            )

    def inactive(self) -> set[str]:
        return self.dnn.inactive()

    def canonical(self, name: str, value: Any) -> tuple[str, Any]:
        if name in ("learning_rate", "optimizer__learning_rate"):
            known = OPTIMIZERS.get(self.optimizer_name or "")
            rates = (self.dnn.learning_rate, self.optimizer_settings.get("learning_rate"))
            default = known and known.learning_rate
            return "learning_rate", builtin(next((r for r in rates if r is not None), default))
        if name in DNNParams.declarations():
            return self.dnn.canonical(name)
        return super().canonical(name, value)

    def work_per_row(self, n_columns: int) -> float:
        return _work_per_row(replace(self.dnn, input_dim=n_columns))

    @property
    def label_columns(self) -> list[int]:
        return list(self.dnn.categories or ())

    def preview(self, options: TrainingOptions, classifies: bool) -> Network | None:
        """The network for typical data, if a fit would need no Keras model to make it."""
        n_classes = max(self.arguments.get("Nout", 3), 2)
        target = TargetShape("labels", n_classes) if classifies else TargetShape("numbers", 1)
        network, keras_only = self._describe(self._for_data(options, 1, target), options)
        return None if keras_only else network

    def build(
        self, options: TrainingOptions, n_inputs: int, target: TargetShape, seed: int
    ) -> InitialNetwork:
        """The untrained network, before it has seen the rows."""
        dnn = self._for_data(options, n_inputs, target)
        refuse([*dnn.input_and_output_problems(), *_misfits(dnn, options, n_inputs, target)])
        return self._initial_network(dnn, options, InputStatistics({}), seed)

    def adapted(
        self,
        initial: InitialNetwork,
        options: TrainingOptions,
        target: TargetShape,
        rows: engine.Rows,
        earlier: Network | None,
        seed: int,
    ) -> InitialNetwork:
        """The network, with whatever depends on the scaled rows. A warm start has an `earlier`."""
        if not (self.dnn.needs_statistics or self.dnn.init_mode == FROM_DATA):
            return initial
        if not rows.weight.all():
            rows = engine.Rows(*(part[rows.weight > 0] for part in rows))
        dnn = self._for_data(options, rows.X.shape[1], target)
        if dnn.needs_statistics:
            statistics = statistics_of(earlier) if earlier else statistics_in(rows.X, dnn)
            initial = self._initial_network(dnn, options, statistics, seed)
        if dnn.init_mode == FROM_DATA and initial.network:
            initial.weights = engine.standardized_weights(
                initial.network, initial.weights, rows, seed
            )
        return initial

    def _initial_network(
        self, dnn: DNNParams, options: TrainingOptions, statistics: InputStatistics, seed: int
    ) -> InitialNetwork:
        network, keras_only = self._describe(dnn, options, statistics)
        refuse(size_problems(network))
        initial = InitialNetwork(engine.initial_weights(network, seed), dnn.Nout, network)
        if keras_only:
            with keras_side.seeded(seed):
                initial.model = keras_side.build_model(network, overrides=keras_only)
            read, initial.needs_keras = keras_side.read_model(initial.model)
            if read:  # the optimizer, loss and metrics that the Keras objects stand for
                initial.network = replace(read, layers=network.layers, sources=network.sources)
        return initial

    def _for_data(self, options: TrainingOptions, n_inputs: int, target: TargetShape) -> DNNParams:
        defaults = {"input_dim": n_inputs} | self._output_defaults(options, target)
        return DNNParams.of(defaults | self.arguments)

    def _output_defaults(self, options: TrainingOptions, target: TargetShape) -> dict[str, Any]:
        if target.kind == "numbers":
            output = "exponential" if self.dnn.loss == "poisson" else None
            return {"Nout": target.width, "activation_out": output, "loss": "mse", "metrics": None}
        is_binary = target == ("labels", 2)
        if "activation_out" in self.arguments and self.dnn.activation_out in ("sigmoid", "softmax"):
            softmax = self.dnn.activation_out == "softmax"
        elif expected := output_activation_of(self.arguments.get("loss")):
            softmax = expected == "softmax"
        elif target.kind == "labels":
            softmax = not is_binary or self.dnn.Nout == 2
        else:
            # One fold of multilabel targets may look one-hot, so the rows must not decide this.
            softmax = options.multilabel is False
        return {
            "Nout": 1 if is_binary and not softmax else target.width,
            "activation_out": "softmax" if softmax else "sigmoid",
            "loss": "categorical_crossentropy" if softmax else "binary_crossentropy",
            "metrics": None if target.kind == "multilabel" else ["accuracy"],
        }

    def _describe(
        self, dnn: DNNParams, options: TrainingOptions, statistics: InputStatistics | None = None
    ) -> tuple[Network, dict[str, Any]]:
        network, keras_only = describe(
            dnn, self.optimizer_settings, options.label_smoothing, statistics
        )
        others = {k: v for k, v in self.compiling.items() if not k.startswith("optimizer__")}
        return network, keras_only | others


def _work_per_row(dnn: DNNParams) -> float:
    embeddings = EMBEDDINGS[dnn.embedding]
    n_columns = dnn.input_dim + min(dnn.n_combinations, dnn.input_dim - 1)
    n_inputs = n_columns * (1 + NUMBER_EMBEDDING_SIZE * len(embeddings))
    products = sum(inputs * units for inputs, units in pairwise([n_inputs, *dnn.widths, 1]))
    if dnn.optimizer == "soap":
        products *= SOAP_FACTOR
    of_columns = sum(
        COSINE_WORK if kind is Cosine else PIECEWISE_LINEAR_WORK for kind in embeddings
    )
    return products + UNIT_WORK * sum(dnn.widths) + of_columns * n_columns + ROW_WORK


def _misfits(
    dnn: DNNParams, options: TrainingOptions, n_inputs: int, target: TargetShape
) -> Iterator[ParamProblem]:
    """Where the given arguments do not suit the data."""
    if dnn.input_dim != n_inputs:
        message = f"input_dim={dnn.input_dim}, but X has {n_inputs} columns. Leave it out."
        yield bad_combination("input_dim", message=message)
    if target.kind != "numbers" and (output := dnn.activation_out) not in ("sigmoid", "softmax"):
        message = f"A classifier's activation_out is 'sigmoid' or 'softmax', not {output!r}."
        yield bad_combination("activation_out", message=message)
    if options.label_smoothing and not (isinstance(dnn.loss, str) and dnn.loss in LINKS):
        message = f"label_smoothing needs a cross-entropy by name, not loss={dnn.loss!r}."
        yield bad_combination("label_smoothing", "loss", message=message)


def is_compile_setting(name: str, value: Any) -> bool:
    """None and False are SciKeras's defaults for `loss`, `run_eagerly` and the like."""
    return "__" in name or (value is not None and value is not False)
