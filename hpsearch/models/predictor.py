"""What a table model and an ensemble have in common: predicting from raw columns, in blocks."""

import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from hpsearch.estimators import class_probabilities
from hpsearch.features import Columns, TableEncoder, count_rows
from hpsearch.persistence import public
from hpsearch.tables import Formats


@public
class DataShiftWarning(UserWarning):
    """A column of the rows to predict is unlike that column in training.

    Examples
    --------
    >>> warnings.simplefilter("error", DataShiftWarning)  # refuse such rows
    """


class Predictor:
    """A weighted average of one or more fitted models: what `predict` and `export` use.

    In a run, every member is a `TableModel`. An ensemble made in Python may hold any estimators,
    and then has only `weighted_members`, `classes`, `check` and `outputs`.
    """

    targets: list[str] | None
    positive_class: Any

    @property
    def weighted_members(self) -> list[tuple[float, Any]]:
        """The models, with weights that sum to 1."""
        raise NotImplementedError

    @property
    def classes(self) -> np.ndarray | None:
        """The labels, in the order of the probabilities. None for a regressor."""
        return getattr(self, "classes_", None)

    @property
    def formats(self) -> Formats:
        """How the training file was written."""
        return self._encoders()[0].formats_

    @property
    def needed_columns(self) -> dict[str, str]:
        """The columns that new rows must have, each with its kind."""
        return {name: kind for each in self._encoders() for name, kind in each.kinds_.items()}

    @property
    def used_columns(self) -> dict[str, str]:
        """The needed columns that affect a prediction: those that screening kept."""
        used = {name for encoder in self._encoders() for name in encoder.encodings_}
        return {name: kind for name, kind in self.needed_columns.items() if name in used}

    def check(self, X: Any) -> list[str]:
        """One sentence for each column of `X` that is unlike that column in training."""
        return _check(_parse(self._encoders(), X))

    def outputs(self, X: Any) -> np.ndarray:
        """The probabilities of `classes`, or a regressor's predictions. It never warns."""
        return self._average(X, _parse(self._encoders(), X))

    def _encoders(self) -> list[TableEncoder]:
        """The members' distinct encoders."""
        found = (encoder_of(member) for _, member in self.weighted_members)
        return list(dict.fromkeys(filter(None, found)))

    def _parse_and_warn(self, X: Any) -> dict[TableEncoder, Columns]:
        parsed = _parse(self._encoders(), X)
        for sentence in _check(parsed):
            warnings.warn(sentence, DataShiftWarning, stacklevel=4)
        return parsed

    def _average(self, X: Any, parsed: dict[TableEncoder, Columns]) -> np.ndarray:
        parts = self._weighted_outputs(X, parsed)
        rows, first = next(parts)
        n_rows = count_rows(next(iter(parsed.values()))) if parsed else len(first)
        average = np.zeros((n_rows, *first.shape[1:]))
        average[rows] = first
        for rows, part in parts:
            average[rows] += part
        if self.classes is not None:
            average /= average.sum(axis=1, keepdims=True)  # members may round in float32
        return average

    def _weighted_outputs(
        self, X: Any, parsed: dict[TableEncoder, Columns]
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Each member's share, by block. Members with one encoder share each encoded block."""
        classes = self.classes
        networks: dict[TableEncoder, list[tuple[float, Any]]] = {encoder: [] for encoder in parsed}
        for weight, member in self.weighted_members:
            if encoder := encoder_of(member):
                networks[encoder].append((weight, member.steps[-1][1]))
            else:
                yield slice(None), weight * model_outputs(member, X, classes)
        for encoder, columns in parsed.items():
            for rows, block in encoder.encode_blocks(columns):
                for weight, network in networks[encoder]:
                    yield rows, weight * model_outputs(network, block, classes)


def encoder_of(model: Any) -> TableEncoder | None:
    """The encoder of a table model, or of any `Pipeline` of a `TableEncoder` and one more step."""
    if isinstance(model, Pipeline) and len(model.steps) == 2:
        encoder = model.steps[0][1]
        return encoder if isinstance(encoder, TableEncoder) else None
    return None


def model_outputs(model: Any, X: Any, classes: np.ndarray | None) -> np.ndarray:
    """Any estimator's predictions, or its probabilities of all `classes`."""
    if classes is None:
        return np.asarray(model.predict(X), dtype=np.float64)
    if not hasattr(model, "predict_proba"):
        return (np.reshape(model.predict(X), (-1, 1)) == classes).astype(np.float64)
    return class_probabilities(model, X, classes)


def _parse(encoders: Iterable[TableEncoder], X: Any) -> dict[TableEncoder, Columns]:
    """Each encoder's columns. Encoders that read a table alike, as a run's all do, share them."""
    parsed: dict[TableEncoder, Columns] = {}
    for encoder in encoders:
        twin = next(filter(encoder.parses_like, parsed), None)
        parsed[encoder] = parsed[twin] if twin else encoder.parse(X)
    return parsed


def _check(parsed: dict[TableEncoder, Columns]) -> list[str]:
    """Each fold saw only some of the training rows, so all that use a column must object to it."""
    sentences = []
    for name in dict.fromkeys(name for encoder in parsed for name in encoder.encodings_):
        verdicts = (
            encoder.check_column(name, columns)
            for encoder, columns in parsed.items()
            if name in encoder.encodings_
        )
        if (sentence := next(verdicts)) and all(verdicts):
            sentences.append(sentence)
    return sentences
