"""Any fitted model, as what a file needs to know of it, and as operations of a graph."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, reduce
from operator import add
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.pipeline import Pipeline

from hpsearch.errors import InputError
from hpsearch.estimators import KerasClassifier, KerasRegressor
from hpsearch.estimators.user_models.encoder_hooks import has_encoder_hooks
from hpsearch.features import KINDS, TableEncoder
from hpsearch.models.ensemble import Ensemble
from hpsearch.models.graphs.encoders import RawColumns
from hpsearch.models.graphs.networks import trace_wrapper
from hpsearch.models.predictor import Predictor, encoder_of
from hpsearch.tables import ColumnFormat, positional_name

NEVER_FITTED = "This model was never fitted. Fit it before exporting it."


class Member(NamedTuple):
    share: float
    encoder: TableEncoder | None  # None if the network takes the columns as they are
    network: KerasClassifier | KerasRegressor

    @classmethod
    def of(cls, share: float, model: Any) -> Self:
        encoder = encoder_of(model)
        steps = [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]
        *others, network = steps[1:] if encoder else steps
        if others or not isinstance(network, KerasClassifier | KerasRegressor):
            raise InputError(
                f"This model holds a {type([*others, network][0]).__name__}, which cannot be "
                "exported: only a KerasClassifier or a KerasRegressor can, alone or after a "
                "TableEncoder. Use it from its joblib file."
            )
        if _predicts_in_its_own_way(network):
            raise InputError(
                f"{type(network).__name__} has an encoder or a predict of its own, which no file "
                "can hold. Use it from its joblib file, or save its model_ with Keras."
            )
        if not network.initialized_:
            raise InputError(NEVER_FITTED)
        return cls(share, encoder, network)

    @property
    def kinds(self) -> dict[str, str]:
        if self.encoder:
            return self.encoder.kinds_
        unnamed = map(positional_name, range(self.network.n_features_in_))
        return dict.fromkeys(getattr(self.network, "feature_names_in_", unnamed), "number")


@dataclass(frozen=True)
class Exportable:
    """A weighted average of networks, from raw columns to probabilities or predictions."""

    members: list[Member]
    kinds: dict[str, str]  # of the columns that the file takes
    classes: np.ndarray | None
    targets: list[str] | None
    positive: int | None  # of two classes, the position of the one that `threshold` is about
    threshold: float | None
    lower_bounds: np.ndarray | None

    @classmethod
    def of(cls, model: Any) -> Self:
        model = getattr(model, "best_estimator_", model)
        if isinstance(model, Ensemble) and not hasattr(model, "weights_"):
            raise InputError(NEVER_FITTED)
        weighted = model.weighted_members if isinstance(model, Predictor) else [(1.0, model)]
        members = [Member.of(*pair) for pair in weighted]
        classes, positive = getattr(model, "classes_", None), None
        if classes is not None and len(classes) == 2:
            positive = 0 if getattr(model, "positive_class", None) == classes[0] else 1
        targets, threshold, lower_bounds = (
            getattr(model, name, None) for name in ("targets", "threshold", "lower_bounds")
        )
        if threshold is not None:
            if positive is None:
                raise InputError("A threshold needs two classes. Set the model's to None.")
            threshold = float(threshold)
        return cls(members, _kinds(members), classes, targets, positive, threshold, lower_bounds)

    @property
    def encoders(self) -> list[TableEncoder]:
        return list(dict.fromkeys(member.encoder for member in self.members if member.encoder))

    @property
    def formats(self) -> dict[str, ColumnFormat]:
        """How each column was written in the training file."""
        forms = (form for encoder in self.encoders for form in encoder.formats_["columns"])
        return {form["name"]: form for form in forms if form["name"] in self.kinds}

    @property
    def target_kind(self) -> str:
        """One of "numbers", "labels", "one-hot" and "multilabel"."""
        return self.members[0].network.fitted_.targets.kind

    @property
    def n_outputs(self) -> int:
        if self.classes is not None:
            return len(self.classes)
        return self.members[0].network.n_outputs_

    def trace_columns(self, inputs: Mapping[str, Any]) -> Any:
        """The probabilities or the predictions, from one array per column."""
        labels = {name: inputs[name] for name, kind in self.kinds.items() if KINDS[kind].is_string}
        numbers = [inputs[name] for name in self.kinds if name not in labels]
        return self.trace(np.concatenate(numbers, axis=1) if numbers else None, labels)

    def trace(self, numbers: Any, labels: Mapping[str, Any]) -> Any:
        """The same, from one matrix of all numbers and dates, and the categories' strings."""
        columns = RawColumns(self.kinds, numbers, labels, self.encoders)
        encode = cache(columns.encode)
        shares = []
        for member in self.members:
            inputs = encode(member.encoder) if member.encoder else columns.take(member.kinds)
            shares.append(self._share(member, trace_wrapper(member.network, inputs)))
        average = reduce(add, shares)
        return average if self.lower_bounds is None else np.maximum(average, self.lower_bounds)

    def _share(self, member: Member, outputs: Any) -> Any:
        if self.classes is None or len(known := member.network.classes_) == len(self.classes):
            return outputs * member.share
        is_known = np.isin(self.classes, known)  # its training rows lacked the others
        sources = np.where(is_known, np.searchsorted(known, self.classes), 0)
        return outputs.take(sources, axis=1) * (member.share * is_known)


def _predicts_in_its_own_way(wrapper: KerasClassifier | KerasRegressor) -> bool:
    ours = KerasClassifier if isinstance(wrapper, KerasClassifier) else KerasRegressor
    methods = vars(ours).keys() & {"predict", "predict_proba"}
    is_overridden = any(getattr(type(wrapper), name) is not getattr(ours, name) for name in methods)
    return is_overridden or has_encoder_hooks(wrapper)


def _kinds(members: list[Member]) -> dict[str, str]:
    kinds: dict[str, str] = {}
    for member in members:
        for name, kind in member.kinds.items():
            if kinds.setdefault(name, kind) != kind:
                raise InputError(
                    f"One member of this ensemble reads {name!r} as a {kinds[name]}, and another "
                    f"as a {kind}. Give its kind with TableEncoder(kinds=...), and search again."
                )
    return kinds
