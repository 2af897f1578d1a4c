"""Descriptions to Keras models and back, and training on Keras. Importing it starts TensorFlow."""

from hpsearch.keras_side import startup  # noqa: F401  # before anything imports Keras

# isort: split
from hpsearch.keras_side.building import build_model, compile_model
from hpsearch.keras_side.fit.between_epochs import BetweenEpochs
from hpsearch.keras_side.fit.callbacks import may_set_rate, read_callbacks, report_to, stops_early
from hpsearch.keras_side.fit.training import train
from hpsearch.keras_side.identity import identity_of
from hpsearch.keras_side.outside_layers import (
    NewParts,
    check_unclaimed,
    claim_layers,
    recording_new_parts,
    release_layers,
)
from hpsearch.keras_side.reading.models import has_known_loss, read_model
from hpsearch.keras_side.running import (
    copy_trainable,
    count_outputs,
    has_plain_rate,
    link_of,
    predict,
    seeded,
    takes_class_numbers,
)
from hpsearch.keras_side.scikeras_compat import (
    compile_kwargs,
    ensure_compiled,
    make_callbacks,
    stock_encoders,
)
from hpsearch.keras_side.storing import (
    copy_model,
    copy_optimizer,
    portable,
    recipe_for,
    restore_model,
    store_model,
)
from hpsearch.keras_side.user_units import in_user_units, set_history

__all__ = [
    "BetweenEpochs",
    "NewParts",
    "build_model",
    "check_unclaimed",
    "claim_layers",
    "compile_kwargs",
    "compile_model",
    "copy_model",
    "copy_optimizer",
    "copy_trainable",
    "count_outputs",
    "ensure_compiled",
    "has_known_loss",
    "has_plain_rate",
    "identity_of",
    "in_user_units",
    "link_of",
    "make_callbacks",
    "may_set_rate",
    "portable",
    "predict",
    "read_callbacks",
    "read_model",
    "recipe_for",
    "recording_new_parts",
    "release_layers",
    "report_to",
    "restore_model",
    "seeded",
    "set_history",
    "stock_encoders",
    "stops_early",
    "store_model",
    "takes_class_numbers",
    "train",
]
