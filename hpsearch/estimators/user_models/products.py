"""What the user's functions make for a candidate, which tells more than their source does.

A builder may read files, globals and helpers. Whatever it read, the model shows it.
"""

from collections.abc import Callable
from inspect import isfunction
from typing import Any, NamedTuple, NoReturn

from sklearn.base import clone

from hpsearch.estimators.blueprint import find_wrappers
from hpsearch.estimators.fit.fitting import builder_seed
from hpsearch.estimators.lazy_keras import keras_side
from hpsearch.estimators.user_models.functions import is_keras_model
from hpsearch.estimators.user_models.user_builders import BuildCache, UserBuilder, blank_rows

FitOnFold = Callable[[Any], object]  # trains a clone of an estimator on some of a search's rows


class Products(NamedTuple):
    functions: list[object]  # the builders, and the functions that return callbacks
    made: list[object] | None  # their models and callbacks; None if those could not be made

    def check_storable(self) -> None:
        """Refuse a model that, once fitted, could not be saved and loaded."""
        for model in filter(is_keras_model, self.made or ()):
            keras_side.check_storable(model)


def products_of(estimator: Any, fit: FitOnFold, builds: BuildCache) -> Products:
    """Of a seeded estimator. Its fits will find the model in `builds`, if they can share it."""
    wrappers = find_wrappers(estimator)
    configs = {prefix: each.parse_params({}, in_search=True) for prefix, each in wrappers.items()}
    functions: list[object] = []
    for config in configs.values():
        functions += [] if config.builder.is_built_in else [config.builder.function]
        functions += filter(isfunction, config.callbacks.values())
    made: list[object] = []
    try:
        for prefix, config in configs.items():
            if config.callbacks:
                made += keras_side.make_callbacks(config.callbacks)
            if isinstance(config.builder, UserBuilder):
                if len(configs) > 1:  # reaching this network would train those before it
                    return Products(functions, None)
                meta, seed = meta_of(estimator, prefix, fit), wrappers[prefix].random_state
                made.append(_model(config.builder, meta, builder_seed(seed), builds))
    except Exception:  # which the fits will meet again, and report
        return Products(functions, None)
    return Products(functions, made)


def _model(builder: UserBuilder, meta: dict[str, Any], seed: int, builds: BuildCache) -> object:
    rows = blank_rows(meta)
    initial = builds(builder.inputs(meta, seed), lambda: builder.describe(rows, meta, seed))
    initial = initial or builder.inspect(rows, meta, seed)
    if initial.network is None:
        return initial.model
    return initial.network.to_plain(), initial.weights, initial.link


class _Found(BaseException):
    """Ends a fit once it has told its builder about the data."""


def meta_of(estimator: Any, prefix: str, fit: FitOnFold) -> dict[str, Any]:
    """The `meta` of one wrapper's builder. Only a fit shows what earlier steps make of the rows."""

    def spy(meta: dict[str, Any], **arguments: Any) -> NoReturn:
        raise _Found(meta)

    try:
        fit(clone(estimator).set_params(**{f"{prefix}model": spy, f"{prefix}build_fn": None}))
    except _Found as found:
        return {k: v for k, v in found.args[0].items() if not k.endswith("_encoder_")}
    return {}
