"""Descriptions to Keras models and back, and training on Keras. Importing it starts TensorFlow."""

from hpsearch.keras_side import startup  # before anything imports Keras

# isort: split
from hpsearch.keras_side.building import build_model, keras_layers
from hpsearch.keras_side.fit.callbacks import (
    BetweenEpochs,
    blind_callbacks,
    may_set_rate,
    read_callbacks,
    report_to,
    stops_early,
)
from hpsearch.keras_side.fit.training import train
from hpsearch.keras_side.identity import identity_of
from hpsearch.keras_side.private import names_restarted
from hpsearch.keras_side.reading.models import has_known_loss, read_model
from hpsearch.keras_side.running import (
    copy_trainable,
    count_outputs,
    has_plain_rate,
    layers_of_type,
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
from hpsearch.keras_side.sharing import (
    check_unclaimed,
    claim,
    recording_variables,
    release,
    unshared,
)
from hpsearch.keras_side.storing import (
    check_storable,
    copy_model,
    copy_optimizer,
    custom_objects,
    recipe_for,
    restore_model,
    save_portably,
    store_model,
)
from hpsearch.keras_side.user_units import in_user_units, set_history
