"""Optuna's TPE, told results in a fixed order and asked for one point at a time."""

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.trial import TrialState, create_trial

from hpsearch.search.plans.coordinates import QUANTILES, Choice, Coordinates, Point, Quantile

# A proposal's cost grows with the history, so a long one is cut to its best and latest results.
LONGEST_HISTORY = 250
BEST_KEPT = 25
LATEST_KEPT = 125


class Tpe:
    def __init__(self, coordinates: Coordinates, seed: int) -> None:
        self._distributions = {label: _range_of(axis) for label, axis in coordinates.axes.items()}
        self._sampler = optuna.samplers.TPESampler(
            seed=seed, n_startup_trials=0, multivariate=True, constant_liar=False
        )
        self._study = self._new_study()
        self.n_results = 0

    def ask(self) -> Point:
        trial = self._study.ask(self._distributions)
        # The search may try another point instead, so results come as trials of their own.
        self._study.tell(trial, state=TrialState.FAIL)
        return trial.params

    def tell(self, point: Point, score: float) -> None:
        trial = create_trial(params=point, distributions=self._distributions, value=score)
        self._study.add_trial(trial)
        self.n_results += 1
        if self.n_results > LONGEST_HISTORY:
            self._forget()

    def _forget(self) -> None:
        trials = self._study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        best = sorted(trials[:-LATEST_KEPT], key=lambda trial: trial.values)[-BEST_KEPT:]
        self._study = self._new_study()
        self._study.add_trials([*best, *trials[-LATEST_KEPT:]])
        self.n_results = BEST_KEPT + LATEST_KEPT

    def _new_study(self) -> optuna.Study:
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        try:
            return optuna.create_study(direction="maximize", sampler=self._sampler)
        finally:
            optuna.logging.set_verbosity(verbosity)


def _range_of(axis: Choice | Quantile) -> BaseDistribution:
    if isinstance(axis, Choice):
        return CategoricalDistribution(range(len(axis.values)))
    return FloatDistribution(*QUANTILES)
