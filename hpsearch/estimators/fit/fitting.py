"""One fit, from checked arrays to a fitted network."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from hpsearch import engine
from hpsearch.description import Activation
from hpsearch.errors import InputError
from hpsearch.estimators.fit.backends import Job, Outcome, train
from hpsearch.estimators.fit.data import Table
from hpsearch.estimators.fit.fitted import Fitted
from hpsearch.estimators.fit.targets import Labels, Targets
from hpsearch.estimators.params import auto as recipe
from hpsearch.estimators.params.config import Settings
from hpsearch.estimators.params.dnn import DNN
from hpsearch.estimators.params.domains import is_auto, is_whole
from hpsearch.estimators.params.options import Options
from hpsearch.estimators.scaling import Scaling, standardise
from hpsearch.estimators.splitting import validation_mask
from hpsearch.estimators.starting import Start, start_network


@dataclass
class Fit:
    settings: Settings
    targets: Targets
    table: Table
    validation: Table | None
    initial_weights: Sequence[Any] | None
    earlier: Fitted | None  # the fit that a warm start continues
    epochs_done: int

    def run(self) -> tuple[Fitted, Outcome, bool]:
        """The fitted network, how training went, and whether the epoch limit cut it short."""
        seed = self.earlier.seed if self.earlier else _draw_seed(self.settings.options.random_state)
        start = self._start(_derive(seed, 0))
        scalings = self._scalings(start)
        rows = self._rows(self.table, start, scalings)
        if self.validation is None:
            rows, watched = self._split(rows, _derive(seed, 1))
        else:
            watched = self._rows(self.validation, start, scalings)

        job, stops = self._job(start, rows, watched, _derive(seed, 2 + self.epochs_done))
        outcome = train(job, self.settings)
        if outcome.model is not None:
            outcome.model.set_weights(outcome.weights)
        fitted = Fitted(
            start.network,
            outcome.weights if start.network else [],
            self.targets,
            *scalings,
            link=start.link if isinstance(self.targets, Labels) else None,
            seed=seed,
            optimizer_state=outcome.optimizer_state,
            model=outcome.model,
            described_fully=outcome.model is None,
        )
        cut_short = stops and job.training.schedule == "constant" and not outcome.stopped_early
        return fitted, outcome, cut_short

    def _start(self, seed: int) -> Start:
        start = start_network(self.settings, self.table.X, self.table.y, self.targets, seed)
        if self.initial_weights is not None:
            start.replace_weights(self.initial_weights, "initial_weights")
        elif self.earlier:
            start.replace_weights(self.earlier.current_weights(), "The warm start's weights")
        return start

    def _scalings(self, start: Start) -> tuple[Scaling | None, Scaling | None]:
        if self.earlier:
            return self.earlier.input_scaling, self.earlier.target_scaling
        options, is_dnn = self.settings.options, self.settings.builder is DNN
        inputs, target = options.scale_inputs, options.scale_target
        if is_auto(inputs):
            inputs = is_dnn and is_auto(options.epochs) and self.initial_weights is None
        if isinstance(self.targets, Labels):
            target = False
        elif is_auto(target):
            target = is_dnn and _suits_any_units(start)
        X, y, weight, _ = self.table
        counted = slice(None) if weight.all() else weight > 0
        return (
            Scaling.of(X[counted]) if inputs else None,
            Scaling.of(self.targets.encode(y[counted], start.n_outputs)) if target else None,
        )

    def _rows(self, table: Table, start: Start, scalings: Sequence[Scaling | None]) -> engine.Rows:
        y = self.targets.encode(table.y, start.n_outputs)
        return engine.Rows(
            standardise(table.X, scalings[0]), standardise(y, scalings[1]), table.weight
        )

    def _split(self, rows: engine.Rows, seed: int) -> tuple[engine.Rows, engine.Rows | None]:
        options, groups = self.settings.options, self.table.groups
        counted = rows.weight > 0  # a row without weight would tell nothing in validation
        share = recipe.validation_share(options, int(counted.sum()))
        if not share:
            _check_nothing_to_watch(options)
            return rows, None
        held = np.zeros(len(counted), bool)
        held[counted] = validation_mask(
            self.targets.strata(self.table.y)[counted],
            None if groups is None else groups[counted],
            share,
            options.validation_rows == "last",
            seed,
        )
        if not held.any():
            return rows, None
        trained, watched = (engine.Rows(*(part[side] for part in rows)) for side in (~held, held))
        return trained, watched

    def _job(
        self, start: Start, rows: engine.Rows, watched: engine.Rows | None, seed: int
    ) -> tuple[Job, bool]:
        """What to train, and whether anything may stop it early."""
        callbacks, user_stops, user_sets_rate = [], False, False
        if self.settings.callbacks or start.model is not None:
            from hpsearch import keras_side

            callbacks = keras_side.make_callbacks(self.settings.callbacks)
            user_stops = keras_side.stops_early(callbacks)
            user_sets_rate = keras_side.may_set_rate(start.model, callbacks)
        training = recipe.plan_training(
            self.settings.options,
            len(rows.X),
            seed,
            validates=watched is not None,
            user_stops=user_stops,
            user_sets_rate=user_sets_rate,
        )
        state = self.earlier.optimizer_state if self.earlier else None
        # Epoch by epoch, a callback such as a rate scheduler needs the count to go on.
        first_epoch = self.epochs_done if training.epochs == 1 else 0
        job = Job(start, training, rows, watched, callbacks, state, self.targets, first_epoch)
        return job, user_stops or training.stopping is not None


def _suits_any_units(start: Start) -> bool:
    """An output activation has a range, and a loss such as a percentage needs the true zero."""
    if start.network is None or isinstance(start.network.layers[-1], Activation):
        return False
    if start.model is None:
        return True
    from hpsearch import keras_side

    return keras_side.has_known_loss(start.model)


def _check_nothing_to_watch(options: Options) -> None:
    if is_whole(options.patience):
        raise InputError(
            f"patience={options.patience} needs rows to watch, but validation_split is "
            f"{options.validation_split}. Raise it, give validation_data, or use patience=None."
        )


def _draw_seed(random_state: Any) -> int:
    if is_whole(random_state):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


def _derive(seed: int, purpose: int) -> int:
    """Independent seeds, so that changing one use of randomness leaves the others alone."""
    return int(np.random.SeedSequence([seed, purpose]).generate_state(1)[0] >> 1)
