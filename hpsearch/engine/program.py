"""A description as NumPy records: run-time values, so one compiled loop trains every network."""

from collections.abc import Iterable
from dataclasses import fields
from enum import IntEnum
from itertools import accumulate
from math import inf, prod
from typing import Any

import numpy as np

from hpsearch.cancellation import raise_if_cancelled
from hpsearch.description import (
    CLIPPING,
    INPUT,
    LAYERS,
    LOSSES,
    METRICS,
    REGULARIZATION_SCHEDULES,
    SCHEDULES,
    UPDATE_RULES,
    VAL_DATA_LOSS,
    Activation,
    Dense,
    Dropout,
    EarlyStopping,
    Network,
    Node,
    Training,
)
from hpsearch.description.activations import FUNCTIONS
from hpsearch.description.layers import Trainable
from hpsearch.description.network import settings_of
from hpsearch.description.soap import rotated_sides

# Each layer's outputs start on a cache line, where the widest vectors load fastest.
FLOATS_PER_LINE = 16
BLOCK_CELLS, MIN_BLOCK_ROWS = 500_000, 1000

TRAINING, VALIDATION = 0, 1
NOWHERE = -1


def _codes(title: str, names: Iterable[str]) -> Any:
    """The description's names as integers, which is all that compiled code can switch on."""
    return IntEnum(title, [name.upper() for name in names], start=0, module=__name__)


Kind = _codes("Kind", LAYERS)
Function = _codes("Function", FUNCTIONS)
UpdateRule = _codes("UpdateRule", UPDATE_RULES)
Objective = _codes("Objective", LOSSES)
Schedule = _codes("Schedule", dict.fromkeys(SCHEDULES + REGULARIZATION_SCHEDULES))
Measure = _codes("Measure", ("loss", "data_loss", *METRICS))  # the columns of the history


def record_type(ints: str, float32s: str = "", float64s: str = "") -> np.dtype:
    groups = [(ints, np.int64), (float64s, np.float64), (float32s, np.float32)]
    return np.dtype([(name, kind) for names, kind in groups for name in names.split()], align=True)


def _layer_settings(*types: type) -> str:
    """The names of the fields of these types, in any kind of layer."""
    found = (field for layer in LAYERS.values() for field in fields(layer))  # type: ignore[arg-type]
    return " ".join(sorted({field.name for field in found if field.type in types}))


# A block of the batch's columns, which the loop copies from the rows into the activations.
LOAD = record_type(ints="first_column width outputs_at")
# `*_at` are offsets in the workspace's flat arrays, and `*delta` are rows of its `deltas`. A merge
# has a second input. Where an input feeds several layers, its delta is added to `*_total`.
LAYER = record_type(
    ints="kind number function n_inputs n_second n_outputs n_weights weights_at counts_at "
    "inputs_at second_at outputs_at delta input_delta second_delta input_total second_total "
    f"propagates {_layer_settings(int, bool)}",
    float32s=_layer_settings(float),
)
# One of the arrays that the optimizer moves, as a matrix. A vector is one column. SOAP has a
# square covariance and basis for each side that it rotates, at `squares_at` in the slots.
ARRAY = record_type(
    ints="layer start n_rows n_columns row_side column_side squares_at", float32s="max_norm"
)
SETTINGS = record_type(
    ints="rule nesterov holds_gradients objective logits_layer measures batch_size shuffle seed "
    "schedule regularization_schedule warmup_steps total_steps "
    "stops_early monitored_side monitored_measure patience start_from_epoch",
    float64s="learning_rate weight_decay beta_1 beta_2 epsilon rho momentum label_smoothing delta "
    "clipnorm clipvalue global_clipnorm averaged_steps monitored_sign min_delta baseline",
)


def unsupported(network: Network) -> str | None:
    """Why the engine cannot train this network, if it cannot."""
    fixed = fixed_nodes(network)
    if not any(isinstance(layer, Trainable) for layer in network.layers):
        return "it has no weights to train"
    for node in network.nodes[: network.logits]:
        layer = node.layer
        if isinstance(layer, Activation) and layer.name == "softmax":
            return "softmax is supported only as the last layer, with its cross-entropy"
        if isinstance(layer, Dropout) and layer.rate == 1:  # Keras then skips the layers before it
            return "a Dropout layer has rate=1"
        if (layer.is_fixed or layer.is_embedding) and not fixed.issuperset(node.sources):
            return f"a {type(layer).__name__} layer does not read the data"
    return None


def fixed_nodes(network: Network) -> set[int]:
    """The input, and the layers that are computed from it once, before the loop."""
    fixed = {INPUT}
    for node in network.nodes:
        if node.layer.is_fixed and fixed.issuperset(node.sources):
            fixed.add(node.number)
    return fixed


class Program:
    """A network laid out in flat arrays, for batches of a given size."""

    def __init__(self, network: Network, batch_size: int) -> None:
        self.network = network
        self._fixed = fixed_nodes(network)
        self.nodes = [node for node in network.nodes if node.number not in self._fixed]
        self._loaded = sorted({s for node in self.nodes for s in node.sources} & self._fixed)
        self._widths = network.widths
        held = [*self._loaded, *(node.number for node in self.nodes)]
        sizes = [activations_size(self._widths[number], batch_size) for number in held]
        self._places = dict(zip(held, accumulate(sizes, initial=0), strict=False))
        self.n_activations, self.delta_size = sum(sizes), max(sizes)
        self.widest = max(self._widths[number] for number in held)
        self.counts: list[int] = []
        self.loads = self._encode_loads()
        self.layers = np.zeros(len(self.nodes), LAYER)
        weights_at = list(accumulate((node.n_weights for node in network.nodes), initial=0))
        for record, node in zip(self.layers, self.nodes, strict=True):
            self._encode_layer(record, node, weights_at[node.number - 1])
        self._rotates = network.optimizer.rule == "soap"
        clips = any(getattr(network.optimizer, name) for name in CLIPPING)
        self.holds_gradients = clips or self._rotates
        self.arrays = self._encode_arrays()
        self.logits_layer = [node.number for node in self.nodes].index(network.logits)
        self.n_deltas = self._assign_deltas()

    def inputs(self, X: np.ndarray) -> np.ndarray:
        """What the loop reads of each row: the outputs of fixed nodes, side by side."""
        if self._loaded == [INPUT]:
            return X
        matrix = np.empty((len(X), self.loads["width"].sum()), np.float32)
        step = max(MIN_BLOCK_ROWS, BLOCK_CELLS // matrix.shape[1])
        for start in range(0, len(X), step):  # in blocks, since the layers compute in float64
            raise_if_cancelled()
            values = {INPUT: X[start : start + step]}
            for node in self.network.nodes:
                if node.number in self._fixed:
                    values[node.number] = node.layer([], *[values[each] for each in node.sources])
            loaded = [values[number] for number in self._loaded]
            np.concatenate(loaded, axis=1, out=matrix[start : start + step])
        return matrix

    def _encode_loads(self) -> np.ndarray:
        loads = np.zeros(len(self._loaded), LOAD)
        loads["width"] = [self._widths[number] for number in self._loaded]
        loads["first_column"] = loads["width"].cumsum() - loads["width"]
        loads["outputs_at"] = [self._places[number] for number in self._loaded]
        return loads

    def _encode_layer(self, record: np.void, node: Node, weights_at: int) -> None:
        settings, first, second = settings_of(node.layer), node.sources[0], node.sources[-1]
        settings.pop("initializer", None)
        if "name" in settings:
            settings["function"] = Function[settings.pop("name").upper()]
        if "counts" in settings:
            settings["counts_at"] = len(self.counts)
            self.counts += settings.pop("counts")
        _fill(record, **settings, kind=Kind[type(node.layer).__name__.upper()], number=node.number)
        _fill(record, n_inputs=node.n_inputs, n_second=self._widths[second], n_outputs=node.width)
        _fill(record, inputs_at=self._places[first], second_at=self._places[second])
        _fill(record, outputs_at=self._places[node.number], propagates=first not in self._fixed)
        _fill(record, weights_at=weights_at, n_weights=node.n_weights)

    def _encode_arrays(self) -> np.ndarray:
        """Those whose gradient is held until the step's end, or whose norm is limited."""
        arrays, squares_at = [], self.network.n_weights
        for at, (record, node) in enumerate(zip(self.layers, self.nodes, strict=True)):
            limits = [record["max_norm"], record["bias_max_norm"]]
            if not (isinstance(node.layer, Trainable) and (self.holds_gradients or any(limits))):
                continue
            start = record["weights_at"]
            for shape in node.layer.trained_shapes(node.n_inputs):
                limit = limits.pop(0) if limits else 0
                is_kernel = isinstance(node.layer, Dense) and len(shape) == 2
                sides = rotated_sides(*shape) if self._rotates and is_kernel else (0, 0)
                arrays.append((at, start, shape[0], prod(shape[1:]), *sides, squares_at, limit))
                start += prod(shape)
                squares_at += sum(side**2 for side in sides)
        return np.array(arrays, ARRAY)

    def _assign_deltas(self) -> int:
        """Give each gradient a row of the deltas while it is needed: a chain takes turns on two."""
        rows, n_rows = {self.network.logits: 0}, 1
        free: list[int] = []
        for at in range(self.logits_layer, -1, -1):
            record, node = self.layers[at], self.nodes[at]
            spent = [rows.pop(node.number)]
            _fill(record, delta=spent[0], input_total=NOWHERE, second_total=NOWHERE)
            for side, source in zip(("input", "second"), node.sources, strict=False):
                if not free:
                    free, n_rows = [n_rows], n_rows + 1
                record[f"{side}_delta"] = row = free.pop()
                if source in rows:
                    record[f"{side}_total"] = rows[source]
                if source in rows or source in self._fixed:
                    spent.append(row)
                else:
                    rows[source] = row
            free += spent
        return n_rows


def activations_size(width: int, batch_size: int) -> int:
    """Room for a layer's values, and for the row of ones that carries the next layer's bias."""
    return -(-(width + 1) * batch_size // FLOATS_PER_LINE) * FLOATS_PER_LINE


def encode_settings(program: Program, training: Training, steps_per_epoch: int) -> np.void:
    network, settings = program.network, np.zeros(1, SETTINGS)[0]
    optimizer, loss = dict(vars(network.optimizer)), dict(vars(network.loss))
    del optimizer["initial_accumulator_value"]  # it goes into the slots
    del optimizer["schedule"]  # it goes into the rates
    _fill(settings, rule=UpdateRule[optimizer.pop("rule").upper()], **optimizer)
    _fill(settings, objective=Objective[loss.pop("name").upper()], **loss)
    _fill(settings, logits_layer=program.logits_layer, holds_gradients=program.holds_gradients)
    _fill(settings, measures=sum({1 << measure for measure in _measures(network).values()}))
    _fill(settings, **_training_settings(training, steps_per_epoch))
    if training.stopping is not None:
        _fill(settings, **_stopping_settings(training.stopping, network))
    return settings


def history_columns(network: Network) -> dict[str, tuple[int, int]]:
    """The side and the measure at which the loop keeps each of its keys of Keras's history."""
    return {
        prefix + key: (side, measure)
        for prefix, side in (("", TRAINING), ("val_", VALIDATION))
        for key, measure in {"loss": Measure.LOSS, **_measures(network)}.items()
    }


def _measures(network: Network) -> dict[str, int]:
    summed = (metric for metric in network.metrics if metric.name in METRICS)
    return {metric.key: Measure[metric.name.upper()] for metric in summed}


def _training_settings(training: Training, steps_per_epoch: int) -> dict[str, Any]:
    settings = dict(vars(training))
    del settings["stopping"], settings["stop_at"]  # the caller tells the loop when to pause
    settings["total_steps"] = settings.pop("epochs") * steps_per_epoch
    settings["warmup_steps"] = int(settings.pop("warmup") * settings["total_steps"])
    if settings.pop("weight_averaging"):
        settings["averaged_steps"] = training.averaged_steps(steps_per_epoch)
    for name in ("schedule", "regularization_schedule"):
        settings[name] = Schedule[settings[name].upper()]
    return settings


def _stopping_settings(stopping: EarlyStopping, network: Network) -> dict[str, Any]:
    settings = dict(vars(stopping))
    del settings["restore_best_weights"]  # the loop keeps both sets of weights
    columns = {**history_columns(network), VAL_DATA_LOSS: (VALIDATION, Measure.DATA_LOSS)}
    settings["monitored_side"], settings["monitored_measure"] = columns[settings.pop("monitor")]
    sign = -1 if settings.pop("maximize") else 1  # the loop only minimizes
    return settings | {
        "stops_early": True,
        "monitored_sign": sign,
        "min_delta": abs(stopping.min_delta),
        "baseline": inf if stopping.baseline is None else sign * stopping.baseline,
    }


def _fill(record: np.void, **values: Any) -> None:
    """NumPy refuses a name that the record lacks, so no setting is lost in silence."""
    for name, value in values.items():
        record[name] = value
