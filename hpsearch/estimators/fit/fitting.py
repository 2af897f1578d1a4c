"""One fit, from checked arrays to a fitted network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from hpsearch import engine
from hpsearch.description import Activation
from hpsearch.errors import InputError
from hpsearch.estimators.fit import small_tables
from hpsearch.estimators.fit.backends import (
    TrainingInputs,
    TrainingResult,
    plan,
    train,
    trains_without_keras,
)
from hpsearch.estimators.fit.data import (
    Samples,
    Scaling,
    TargetScaling,
    log_of,
    split_rows,
    standardise,
    validation_mask,
)
from hpsearch.estimators.fit.fitted import FittedNetwork
from hpsearch.estimators.fit.targets import ClassTargets, Targets
from hpsearch.estimators.lazy_keras import keras_side
from hpsearch.estimators.params.builders import DNNBuilder, InitialNetwork
from hpsearch.estimators.params.config import FitConfig
from hpsearch.estimators.params.domains import is_auto, is_whole
from hpsearch.estimators.params.options import rows_to_visit, validation_share
from hpsearch.estimators.user_models.user_builders import SHARING, NeedsKeras

# What each derived seed is for. A warm start's training adds the epochs already done.
_WEIGHTS, _SPLIT, _TRAINING = range(3)
_SAMPLE = 2**31  # beyond any number of epochs


@dataclass
class Fit:
    config: FitConfig
    targets: Targets
    samples: Samples
    validation: Samples | None
    initial_weights: Sequence[Any] | None
    earlier: FittedNetwork | None  # the fit that a warm start continues
    epochs_done: int
    snapshots: Sequence[float] = ()

    def meta(self) -> dict[str, Any]:
        """What SciKeras tells a builder about the data, and keeps as attributes."""
        X, y = self.samples.X, self.samples.y
        return {
            "n_features_in_": X.shape[1],
            "X_shape_": X.shape,
            "X_dtype_": X.dtype,
            "y_dtype_": y.dtype,
            "y_ndim_": y.ndim,
            "n_outputs_expected_": 1,
            **self.targets.meta(),
        }

    def run(self) -> tuple[FittedNetwork, TrainingResult]:
        seed = self.earlier.seed if self.earlier else _draw_seed(self.config.options.random_state)
        builder, options, shape = self.config.builder, self.config.options, self.targets.shape
        initial = self._untrained(builder_seed(seed))
        if (n_visited := rows_to_visit(options, len(self.samples.X))) < len(self.samples.X):
            self.samples = self.samples.drawn(n_visited, _derive(seed, _SAMPLE))
        scalings = self._input_scaling(initial), self._target_scaling(initial)
        rows = self._scaled(self.samples, initial, *scalings)
        if isinstance(builder, DNNBuilder):
            earlier = self.earlier.network if self.earlier else None
            initial = builder.adapted(initial, options, shape, rows, earlier, builder_seed(seed))
        self._take_given_weights(initial)
        fitted = FittedNetwork(
            initial.network,
            [],
            self.targets,
            *scalings,
            link=initial.link if isinstance(self.targets, ClassTargets) else None,
            seed=seed,
            optimizer_state=self.earlier.optimizer_state if self.earlier else None,
            model=initial.model,
            described_fully=initial.model is None and initial.stored_model is None,
            stored_model=initial.stored_model,
        )
        result = self._train(initial, fitted, rows)
        fitted.weights = result.weights if initial.network else []
        fitted.optimizer_state = result.optimizer_state
        if initial.model is not None:
            initial.model.set_weights(result.weights)
        return fitted, result

    def _untrained(self, seed: int) -> InitialNetwork:
        """A new network; in a search, one that the candidate's folds share, if it can be."""
        config, builder, X, meta = self.config, self.config.builder, self.samples.X, self.meta()
        if isinstance(builder, DNNBuilder):
            return builder.build(config.options, X.shape[1], self.targets.shape, seed)
        if sharing := SHARING.get():
            # A wrapper's own method may read whatever its `fit` has learned from this fold.
            is_method = isinstance(getattr(builder.function, "__self__", None), BaseEstimator)
            if not (is_method or self.earlier or config.options.engine == "keras"):
                describe = partial(builder.describe, X, meta, seed)
                shared = sharing.cache(builder.inputs(meta, seed), describe)
                if shared and trains_without_keras(config, shared.network):
                    return replace(shared, weights=[array.copy() for array in shared.weights])
            if not sharing.allow_keras:
                raise NeedsKeras
        return builder.build(X, meta, seed)

    def _take_given_weights(self, initial: InitialNetwork) -> None:
        if self.initial_weights is not None:
            initial.replace_weights(self.initial_weights, "initial_weights")
        elif self.earlier:
            initial.replace_weights(self.earlier.current_weights(), "The warm start's weights")
            _keep_frozen_layers(self.earlier.model, initial)

    def _is_small_and_automatic(self, initial: InitialNetwork) -> bool:
        """Whether `small_tables` applies: few rows, and no setting that it would overrule."""
        config, options = self.config, self.config.options
        from_scratch = self.earlier is None and self.initial_weights is None
        return (
            config.builder.is_built_in
            and from_scratch
            and initial.model is None
            and not (config.callbacks or config.keras_fit or self.validation)
            and options.stops_early
            and not config.builder.label_columns
            and all(map(is_auto, (options.epochs, options.patience, options.validation_split)))
            and int(np.count_nonzero(self.samples.weight)) < small_tables.MAX_ROWS
        )

    def _input_scaling(self, initial: InitialNetwork) -> Scaling | None:
        if self.earlier:
            return self.earlier.input_scaling
        builder, wanted = self.config.builder, self.config.options.scale_inputs
        if not (
            builder.is_built_in and self.initial_weights is None if is_auto(wanted) else wanted
        ):
            return None
        X = self.samples.X[self._counted]
        scaling = Scaling.of(X).sparing(builder.label_columns)
        if is_auto(wanted) and self._is_small_and_automatic(initial):
            return small_tables.with_clipping(scaling, X, isinstance(self.targets, ClassTargets))
        return scaling

    def _target_scaling(self, initial: InitialNetwork) -> TargetScaling | None:
        if isinstance(self.targets, ClassTargets):
            return None
        options, network = self.config.options, initial.network
        y = self.targets.encode(self.samples.y[self._counted], initial.n_outputs)
        not_negative = bool(y.min() >= 0)
        if self.earlier:
            before = self.earlier.target_scaling
            return before and before._replace(not_negative=before.not_negative and not_negative)

        automatic = is_auto(options.scale_target) and self.config.builder.is_built_in
        offset = float(y.min() == 0) if options.log_target else None
        if offset is not None:
            y = log_of(y, offset)
        if network and network.loss.name == "poisson":
            if y.min() < 0:
                raise InputError(f"A Poisson loss cannot take the negative target {y.min():g}.")
            if automatic or options.scale_target is True:  # not centred, so that 0 stays 0
                mean = y.mean(axis=0)
                return TargetScaling(np.zeros_like(mean), np.where(mean, mean, 1), offset, True)
        if options.scale_target is True or (automatic and _suits_any_units(initial)):
            mean, deviation, _ = Scaling.of(y)
        elif offset is not None:
            mean, deviation = np.zeros(y.shape[1]), np.ones(y.shape[1])
        else:
            return None
        return TargetScaling(mean, deviation, offset, not_negative and (automatic or bool(offset)))

    @property
    def _counted(self) -> Any:
        """An index of the rows that have any weight."""
        return slice(None) if self.samples.weight.all() else self.samples.weight > 0

    def _scaled(
        self,
        samples: Samples,
        initial: InitialNetwork,
        of_inputs: Scaling | None,
        of_target: TargetScaling | None,
    ) -> engine.Rows:
        X, y = standardise(samples.X, of_inputs), self.targets.encode(samples.y, initial.n_outputs)
        return engine.Rows(X, of_target.apply(y) if of_target else y, samples.weight)

    def _train(
        self, initial: InitialNetwork, fitted: FittedNetwork, all_rows: engine.Rows
    ) -> TrainingResult:
        seed = fitted.seed
        if self.validation is None:
            rows, validation = self._split(all_rows, _derive(seed, _SPLIT))
        else:
            scalings = fitted.input_scaling, fitted.target_scaling
            rows, validation = all_rows, self._scaled(self.validation, initial, *scalings)
        training, callbacks = plan(
            self.config,
            initial.model,
            len(rows.X),
            _derive(seed, _TRAINING + self.epochs_done),
            validates=validation is not None,
        )
        inputs = TrainingInputs(
            initial,
            training,
            rows,
            validation,
            callbacks,
            self.targets.kind,
            fitted.optimizer_state,
            self.epochs_done,
            fitted.in_user_units,
            self.snapshots,
        )
        if not self._is_small_and_automatic(initial):
            return train(inputs, self.config)
        strata, groups = self.targets.strata(self.samples.y), self.samples.groups
        return small_tables.train_cross_validated(inputs, self.config, all_rows, strata, groups)

    def _split(self, rows: engine.Rows, seed: int) -> tuple[engine.Rows, engine.Rows | None]:
        options, groups = self.config.options, self.samples.groups
        counted = rows.weight > 0  # a row without weight is of no use in validation
        share = validation_share(options, int(counted.sum()))
        if not share:
            if is_whole(options.patience):
                raise InputError(
                    f"patience={options.patience} needs a validation set, but validation_split is "
                    f"{options.validation_split}. Raise it, give validation_data, or use "
                    "patience=None."
                )
            return rows, None
        held = np.zeros(len(counted), bool)
        held[counted] = validation_mask(
            self.targets.strata(self.samples.y)[counted],
            None if groups is None else groups[counted],
            share,
            options.validation_rows == "last",
            seed,
        )
        return split_rows(rows, held) if held.any() else (rows, None)


def _keep_frozen_layers(earlier: Any, initial: InitialNetwork) -> None:
    """The user may have frozen or thawed layers of `model_` since the last fit."""
    if earlier is None:
        return
    model = initial.model
    if model is None and initial.network is not None:
        model = keras_side.build_model(initial.network)
    if keras_side.copy_trainable(earlier, model):
        initial.model, initial.needs_keras = model, "a layer of model_ was frozen or thawed"


def _suits_any_units(initial: InitialNetwork) -> bool:
    """Whether the target can be scaled: not for an output activation, or a loss such as MAPE."""
    if initial.network is None or isinstance(initial.network.layers[-1], Activation):
        return False
    if initial.model is None:
        return True
    return keras_side.has_known_loss(initial.model)


def builder_seed(random_state: int) -> int:
    """The seed with which a fit calls the builder."""
    return _derive(random_state, _WEIGHTS)


def _draw_seed(random_state: Any) -> int:
    if is_whole(random_state):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


def _derive(seed: int, purpose: int) -> int:
    """Independent seeds, so that changing one use of randomness leaves the others alone."""
    return int(np.random.SeedSequence([seed, purpose]).generate_state(1)[0] >> 1)
