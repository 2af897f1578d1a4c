"""What "auto" means. Whatever the user gives is taken literally."""

from math import log2

from hpsearch.description import EarlyStopping, Training
from hpsearch.estimators.params.domains import is_auto, is_whole
from hpsearch.estimators.params.options import TrainingOptions

KERAS_BATCH_SIZE = 32
VALIDATION_SPLIT = 0.1
MIN_ROWS_TO_SPLIT = 100
WARMUP = 0.05
FEW_EPOCHS = 4
MAX_EPOCHS = 1000  # when early stopping is to decide


def validation_share(options: TrainingOptions, n_rows: int) -> float:
    """The share of the rows to keep out of training, when no validation data is given."""
    if not is_auto(options.validation_split):
        return float(options.validation_split or 0)
    too_few = is_auto(options.patience) and n_rows < MIN_ROWS_TO_SPLIT
    return VALIDATION_SPLIT if options.stops_early and not too_few else 0.0


def plan_training(
    options: TrainingOptions,
    n_rows: int,
    seed: int = 0,
    *,
    validates: bool = True,
    user_stops: bool = False,
    user_sets_rate: bool = False,
) -> Training:
    """`user_stops` and `user_sets_rate` tell what the user's callbacks or optimizer already do."""
    schedule = options.schedule(user_stops, user_sets_rate)
    warmup = options.warmup
    if is_auto(warmup):
        warmup = WARMUP if is_auto(options.lr_schedule) else 0.0

    if not is_auto(options.epochs):
        epochs = int(options.epochs)
    elif options.trains_until_stopped(user_stops):
        epochs = MAX_EPOCHS
    elif options.row_visits:
        epochs = max(1, round(options.row_visits / n_rows))
    else:
        epochs = max(1, round(_epochs(n_rows) * options.epoch_scale))

    stopping = None
    if validates and is_whole(options.patience):
        stopping = EarlyStopping(int(options.patience or 0), options.min_delta)
    elif validates and options.stops_early and not user_stops:
        # Generous, because a decaying rate makes its gains late.
        stopping = EarlyStopping(max(10, epochs // 2), options.min_delta)

    return Training(
        epochs=epochs,
        batch_size=_batch_size(options, n_rows),
        shuffle=options.shuffle,
        schedule=schedule,
        warmup=float(warmup) if schedule == "cosine" else 0.0,
        stopping=stopping,
        seed=seed,
        regularization_schedule=options.regularization_schedule,
        weight_averaging=0.0 if stopping else options.weight_averaging,
        stop_at=options.stop_at,
    )


def rows_to_visit(options: TrainingOptions, n_rows: int) -> int:
    """Epochs are whole, so a few of them make up `row_visits` by leaving rows out."""
    if not (options.row_visits and options.has_automatic_length):
        return n_rows
    epochs = plan_training(options, n_rows).epochs
    return min(n_rows, options.row_visits // epochs) if epochs <= FEW_EPOCHS else n_rows


def _epochs(n_rows: int) -> float:
    """200 at 700 rows, 30 at 25,000, 4 at a million."""
    return min(max(200 * (n_rows / 700) ** -0.53, 3), 400)


def _batch_size(options: TrainingOptions, n_rows: int) -> int:
    size = options.batch_size
    if is_auto(size) and is_auto(options.epochs):  # a power of two: 32 at 700 rows, 256 at 25,000
        size = min(max(2 ** round(log2(32 * (n_rows / 700) ** 0.58)), 32), 1024)
    elif is_auto(size) or size is None:
        size = KERAS_BATCH_SIZE
    if is_auto(options.batch_size):
        size = max(1, round(int(size) * options.batch_scale))
    return n_rows if size == -1 else min(int(size), n_rows)
