"""What "auto" means. Whatever the user states is taken literally."""

from math import log2

from hpsearch.description import EarlyStopping, Training
from hpsearch.estimators.params.domains import is_auto
from hpsearch.estimators.params.options import Options

KERAS_BATCH_SIZE = 32
VALIDATION_SPLIT = 0.1
MIN_ROWS_TO_SPLIT = 100
WARMUP = 0.05
EPOCH_LIMIT = 1000  # when early stopping is to decide


def _batch_size(n_rows: int) -> int:
    """A power of two: 32 at 700 rows, 256 at 25,000."""
    return min(max(2 ** round(log2(32 * (n_rows / 700) ** 0.58)), 32), 1024)


def _epochs(n_rows: int) -> float:
    """200 at 700 rows, 30 at 25,000, 4 at a million."""
    return min(max(200 * (n_rows / 700) ** -0.53, 3), 400)


def _patience(epochs: int) -> int:
    """Generous, because a decaying rate makes its gains late."""
    return max(10, epochs // 2)


def validation_share(options: Options, n_rows: int) -> float:
    """The share of the rows to keep out of training, when no validation data is given."""
    if not is_auto(options.validation_split):
        return float(options.validation_split or 0)
    if is_auto(options.patience):
        wanted = is_auto(options.epochs) and n_rows >= MIN_ROWS_TO_SPLIT
    else:
        wanted = options.patience is not None
    return VALIDATION_SPLIT if wanted else 0.0


def plan_training(
    options: Options,
    n_rows: int,
    seed: int = 0,
    *,
    validates: bool = True,
    user_stops: bool = False,
    user_sets_rate: bool = False,
) -> Training:
    """`user_stops` and `user_sets_rate` tell what the user's callbacks or optimizer already do."""
    automatic = is_auto(options.epochs)
    patience_stated = options.patience is not None and not is_auto(options.patience)
    until_stopped = automatic and (patience_stated or user_stops)

    schedule = options.lr_schedule
    if is_auto(schedule):
        schedule = "cosine" if automatic and not (until_stopped or user_sets_rate) else "constant"
    warmup = options.warmup
    if is_auto(warmup):
        warmup = WARMUP if is_auto(options.lr_schedule) else 0.0

    if not automatic:
        epochs = int(options.epochs)
    elif until_stopped and schedule == "constant":
        epochs = EPOCH_LIMIT
    else:
        epochs = max(1, round(_epochs(n_rows) * options.epoch_scale))

    stopping = None
    if validates and patience_stated:
        stopping = EarlyStopping(int(options.patience), float(options.min_delta))
    elif validates and automatic and is_auto(options.patience) and not user_stops:
        stopping = EarlyStopping(_patience(epochs), float(options.min_delta))

    return Training(
        epochs=epochs,
        batch_size=_rows_a_batch(options, n_rows),
        shuffle=bool(options.shuffle),
        schedule=schedule,
        warmup=float(warmup) if schedule == "cosine" else 0.0,
        stopping=stopping,
        seed=seed,
    )


def _rows_a_batch(options: Options, n_rows: int) -> int:
    size = options.batch_size
    if is_auto(size) and is_auto(options.epochs):
        size = _batch_size(n_rows)
    elif is_auto(size) or size is None:
        size = KERAS_BATCH_SIZE
    return n_rows if size == -1 else min(int(size), n_rows)
