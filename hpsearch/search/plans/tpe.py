"""Optuna's TPE, told results in a fixed order and asked for one point at a time."""

from typing import Any

from hpsearch.search.plans.coordinates import QUANTILES, Choice, Coordinates, Point, Quantile

# A proposal's cost grows with the history, so a long one is cut to its best and latest results.
MAX_HISTORY = 250
BEST_KEPT = 25
LATEST_KEPT = 125


class Tpe:
    """Optuna is imported at the first `ask`, which a short search never reaches."""

    def __init__(self, coordinates: Coordinates, seed: int) -> None:
        self._axes = coordinates.axes
        self._seed = seed
        self._history: list[tuple[Point, float]] = []
        self._sampler: Any = None
        self._study: Any = None
        self._n_in_study = 0

    @property
    def n_results(self) -> int:
        return len(self._history)

    def tell(self, point: Point, score: float) -> None:
        self._history.append((point, score))
        if len(self._history) > MAX_HISTORY:
            best = sorted(self._history[:-LATEST_KEPT], key=lambda result: result[1])[-BEST_KEPT:]
            self._history = [*best, *self._history[-LATEST_KEPT:]]
            self._study, self._n_in_study = None, 0

    def ask(self) -> Point:
        from optuna.trial import TrialState, create_trial

        self._study = self._study or self._new_study()
        ranges = {label: _range_of(axis) for label, axis in self._axes.items()}
        for point, score in self._history[self._n_in_study :]:
            self._study.add_trial(create_trial(params=point, distributions=ranges, value=score))
        self._n_in_study = len(self._history)
        trial = self._study.ask(ranges)
        # The search may try another point instead, so results come as trials of their own.
        self._study.tell(trial, state=TrialState.FAIL)
        return trial.params

    def _new_study(self) -> Any:
        import optuna

        self._sampler = self._sampler or optuna.samplers.TPESampler(
            seed=self._seed, n_startup_trials=0, multivariate=True, constant_liar=False
        )
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        try:
            return optuna.create_study(direction="maximize", sampler=self._sampler)
        finally:
            optuna.logging.set_verbosity(verbosity)


def _range_of(axis: Choice | Quantile) -> Any:
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    if isinstance(axis, Quantile):
        return FloatDistribution(*QUANTILES)
    if axis.ordered:
        return IntDistribution(0, len(axis.values) - 1)
    return CategoricalDistribution(range(len(axis.values)))
