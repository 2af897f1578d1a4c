"""What a search asks about a candidate. Any estimator will do: ours may be nested, or absent."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any

from sklearn.base import clone, is_classifier

from hpsearch.estimators import dnn_arguments, effects
from hpsearch.estimators.base import Wrapper, routed_to_fit
from hpsearch.estimators.params.auto import plan_training
from hpsearch.estimators.params.config import KERAS_FIT, Settings, read_settings
from hpsearch.estimators.params.dnn import DEFAULTS, DNN, describe
from hpsearch.estimators.params.domains import is_list
from hpsearch.estimators.params.optimizers import describe_optimizer, optimizer_problems

Params = Mapping[str, Any]

_TYPICAL_ROWS, _TYPICAL_COLUMNS = 1000, 20


def configure(estimator: Any, params: Params) -> Any:
    """A clone with the parameters set, less the `optimizer__*` ones that its optimizer lacks."""
    configured = _with_params(estimator, params)
    for wrapper in _wrappers(configured).values():
        if settings := effects.sound_settings(wrapper):
            wrapper.unset_params(*effects.lacking_settings(settings))
    return configured


def active_params(estimator: Any, params: Params) -> dict[str, Any]:
    """The parameters less those that have no effect beside the others."""
    return {prefix + name: value for prefix, name, value, _ in _active(estimator, params)}


def canonical_params(estimator: Any, params: Params) -> dict[str, Any]:
    """The active parameters in one spelling: equal for candidates that train the same network."""
    canonical = {}
    for prefix, name, value, settings in _active(estimator, params):
        if settings:
            name, value = effects.canonical_param(settings, name, value)
        canonical[prefix + name] = value
    return dict(sorted(canonical.items()))


def check_candidate(estimator: Any, params: Params) -> None:
    """Refuse wrong names and values, as far as they show without data."""
    for wrapper in _wrappers(configure(estimator, params)).values():
        settings = read_settings(wrapper.stated_params(), is_classifier(wrapper))
        if settings.builder is DNN:  # too large with one input is too large with any number
            describe(DEFAULTS | {"input_dim": 1} | settings.arguments, {})


def candidate_problem(estimator: Any, params: Params) -> str | None:
    try:
        check_candidate(estimator, params)
    except ValueError as error:  # scikit-learn's refusal of a name, or our InputError
        return str(error)
    return None


def unusable_params(estimator: Any, candidates: Iterable[Params]) -> list[str]:
    """The searched parameters, and the fixed `optimizer__*` ones, that no candidate can use."""
    fixed = {
        prefix + name: value
        for prefix, wrapper in _wrappers(estimator).items()
        for name, value in wrapper.get_params().items()
        if name.startswith("optimizer__")
    }
    seen: set[str] = set()
    used: set[str] = set()
    for candidate in candidates:
        params = {**fixed, **candidate}
        seen.update(params)
        if not used.issuperset(params):
            used.update(active_params(estimator, params))
    return sorted(seen - used)


def runs_on_threads(estimator: Any, fit_params: Params | None = None) -> bool:
    """Whether it has wrappers, and all will train on the compiled engine with no Keras model."""
    wrappers = _wrappers(estimator)
    return bool(wrappers) and all(
        _trains_compiled(wrapper, _told_to_keras(prefix, fit_params or {}))
        for prefix, wrapper in wrappers.items()
    )


def relative_cost(estimator: Any) -> float:
    """A rough guess at a fit's time, beside other candidates of one search. 1.0 when unknown."""
    found = [effects.sound_settings(wrapper) for wrapper in _wrappers(estimator).values()]
    return sum(_cost(settings) for settings in found if settings) or 1.0


def forget_optimizer_state(estimator: Any) -> None:
    """Drop what only a warm start needs, which is twice the size of the weights."""
    for wrapper in _wrappers(estimator).values():
        if hasattr(wrapper, "fitted_"):
            wrapper.fitted_.optimizer_state = None


def with_seed(estimator: Any, seed: int) -> Any:
    """A clone in which each wrapper that has no whole-number `random_state` has this one."""
    seeded = clone(estimator)
    for wrapper in _wrappers(seeded).values():
        state = wrapper.random_state
        if state is None or hasattr(state, "randint"):
            wrapper.set_params(random_state=int(seed))
    return seeded


def with_builders_loaded(estimator: Any) -> Any:
    """A clone that holds the function in place of text such as "my_models.py:build"."""
    loaded = clone(estimator)
    for wrapper in _wrappers(loaded).values():
        named = isinstance(wrapper.model, str) or isinstance(wrapper.build_fn, str)
        if named and (settings := effects.sound_settings(wrapper)):
            wrapper.set_params(model=settings.builder, build_fn=None)
    return loaded


def _with_params(estimator: Any, params: Params) -> Any:
    return clone(estimator).set_params(**clone(dict(params), safe=False))


def _wrappers(estimator: Any) -> dict[str, Wrapper]:
    """Our estimators within this one, each by the prefix of its parameters."""
    if isinstance(estimator, Wrapper):
        return {"": estimator}
    nested = estimator.get_params(deep=True).items()
    return {f"{name}__": value for name, value in nested if isinstance(value, Wrapper)}


def _active(estimator: Any, params: Params) -> Iterator[tuple[str, str, Any, Settings | None]]:
    """Each active parameter's prefix, own name and value, and its wrapper's settings if any."""
    try:
        wrappers = _wrappers(_with_params(estimator, params))
    except ValueError:  # a wrong name, which `candidate_problem` reports
        wrappers = {}
    sound = {
        prefix: found
        for prefix, wrapper in wrappers.items()
        if (found := effects.sound_settings(wrapper))
    }
    idle = {prefix: effects.idle_names(settings) for prefix, settings in sound.items()}
    for full_name, value in params.items():
        prefix = next((prefix for prefix in sound if full_name.startswith(prefix)), None)
        if prefix is None:
            yield "", full_name, value, None
        elif (name := full_name.removeprefix(prefix)).removeprefix("model__") not in idle[prefix]:
            yield prefix, name, value, sound[prefix]


def _told_to_keras(prefix: str, fit_params: Params) -> dict[str, Any]:
    """Those arguments of one wrapper's `fit` that only Keras may be able to follow."""
    return routed_to_fit(
        **{name: fit_params.get(prefix + name) for name in ("callbacks", *KERAS_FIT)}
    )


def _trains_compiled(wrapper: Wrapper, overrides: Params) -> bool:
    settings = effects.sound_settings(wrapper, **overrides)
    if not settings or settings.builder is not DNN or settings.options.engine == "keras":
        return False
    if settings.keras_fit or settings.beside_optimizer or not _at_most_stops_early(settings):
        return False
    plain = dnn_arguments.canonical(DEFAULTS | settings.arguments)
    if dnn_arguments.keras_objects(plain) or callable(plain["learning_rate"]):
        return False
    if _may_have_bare_softmax(settings.arguments, is_classifier(wrapper)):
        return False
    lacking = effects.lacking_settings(settings)
    stated = {
        k: v for k, v in settings.optimizer_settings.items() if f"optimizer__{k}" not in lacking
    }
    name = plain["optimizer"]
    return not (optimizer_problems(name, stated) or describe_optimizer(name, stated)[1])


def _at_most_stops_early(settings: Settings) -> bool:
    """Whether there is no callback but Keras's `EarlyStopping`, told without importing Keras."""
    given = settings.callbacks.values()
    kinds = [type(each) for value in given for each in (value if is_list(value) else [value])]
    names = [(kind.__module__.partition(".")[0], kind.__name__) for kind in kinds]
    return names in ([], [("keras", "EarlyStopping")])


def _may_have_bare_softmax(stated: Params, classifies: bool) -> bool:
    """The engine covers a softmax only with its cross-entropy. Several classes bring both."""
    output = stated.get("activation_out", "softmax" if classifies else None)
    loss = stated.get("loss", "categorical_crossentropy" if classifies else "mse")
    is_crossentropy = dnn_arguments.loss_name(loss) in dnn_arguments.OUTPUT_OF_LOSS
    return str(output).lower() == "softmax" and not is_crossentropy


def _cost(settings: Settings) -> float:
    """Epochs times weights, with the optimizer's pass worth about eight rows a batch."""
    arguments = DEFAULTS | (settings.arguments if settings.builder is DNN else {})
    widths = [_TYPICAL_COLUMNS, *dnn_arguments.canonical(arguments)["neurons"], 1]
    weights = sum(inputs * units for inputs, units in pairwise(widths))
    training = plan_training(settings.options, _TYPICAL_ROWS)
    return training.epochs * (weights + 1000) * (1 + 8 / training.batch_size) / 1e6
