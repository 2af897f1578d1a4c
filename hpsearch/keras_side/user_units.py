"""A trained model in the user's units: raw columns in, and the target's own values out."""

import keras
import numpy as np
from keras import layers

from hpsearch.keras_side.running import ExactPredict
from hpsearch.keras_side.storing import portable
from hpsearch.keras_side.unsaved import complete_loss_configs

# Each column's mean and standard deviation, and a limit on the standardised values.
Standardising = tuple[np.ndarray, np.ndarray, np.ndarray | None]
# The same two, the offset of a logarithm if one was taken, and whether zero is the lowest value.
TargetStandardising = tuple[np.ndarray, np.ndarray, float | None, bool]


def in_user_units(
    model: keras.Model,
    inputs: Standardising | None,
    target: TargetStandardising | None,
    link: str | None,
    is_chain: bool,
) -> keras.Model:
    """The model between stock layers that standardise its inputs and undo its target's scaling,
    or turn its logits into probabilities. They have no weights, and the model's are shared."""
    if not (inputs or target or link):
        return _ready_to_save(model)
    stack = _input_layers(*inputs) if inputs else []
    if is_chain:
        stack += [each for each in model.layers if type(each) is not layers.InputLayer]
    else:
        stack.append(_ready_to_save(model))
    if target:
        stack += _target_layers(*target)
    if link:
        stack.append(layers.Activation(link, name="probabilities"))

    if hasattr(model, "inputs"):
        shape = model.inputs[0].shape
    else:
        shape = model.get_build_config()["input_shape"]
    whole = keras.Sequential([keras.Input(shape[1:], dtype="float64" if inputs else None), *stack])
    if model.compiled and not link:
        with (
            portable(model) as custom,
            complete_loss_configs(model),
            keras.saving.custom_object_scope(custom),
        ):
            whole.compile_from_config(model.get_compile_config())
    if inputs:
        whole.predict = ExactPredict(whole)
    return _ready_to_save(whole)


def set_history(model: keras.Model, history: dict[str, list[float]]) -> None:
    """Leave in `model.history` what Keras's own `fit` would have."""
    model.history = keras.callbacks.History()
    model.history.history = history
    model.history.epoch = list(range(len(history.get("loss", ()))))


def _input_layers(
    mean: np.ndarray, deviation: np.ndarray, clip: np.ndarray | None
) -> list[keras.Layer]:
    first = {"dtype": "float64", "name": "standardise_inputs"}
    if clip is None:
        return [layers.Rescaling(1 / deviation, -mean / deviation, **first)]
    reach = deviation * clip
    return [  # each column's limits go to 0 and 2, where a capped ReLU holds them, and then back
        layers.Rescaling(1 / reach, 1 - mean / reach, **first),
        layers.ReLU(max_value=2.0, dtype="float64", name="clip_inputs"),
        layers.Rescaling(clip, -clip, dtype="float64", name="restore_deviations"),
    ]


def _target_layers(
    mean: np.ndarray, deviation: np.ndarray, log_offset: float | None, not_negative: bool
) -> list[keras.Layer]:
    stack = [layers.Rescaling(deviation, mean, dtype="float64", name="restore_target")]
    if log_offset is not None:
        stack.append(layers.Activation("exponential", dtype="float64", name="undo_logarithm"))
        stack.append(layers.Rescaling(1.0, -log_offset, dtype="float64", name="undo_offset"))
    if not_negative:
        stack.append(layers.ReLU(dtype="float64", name="not_negative"))
    return stack


def _ready_to_save(model: keras.Model) -> keras.Model:
    """Keras warns when it loads a file whose optimizer had not made its variables."""
    if model.compiled and not model.optimizer.built:
        model.optimizer.build(model.trainable_variables)
    return model
