"""How a network is trained: what Keras's `fit` is told."""

from dataclasses import dataclass

SCHEDULES = ("constant", "cosine")

# The validation loss without the L1 and L2 penalties. Keras has no such key.
VAL_DATA_LOSS = "val_data_loss"


@dataclass(frozen=True)
class EarlyStopping:
    """The rules of Keras's callback. The defaults are hpsearch's own."""

    patience: int
    min_delta: float = 0.0
    monitor: str = VAL_DATA_LOSS  # or a key of the history
    maximize: bool = False
    restore_best_weights: bool = True
    baseline: float | None = None
    start_from_epoch: int = 0


@dataclass(frozen=True)
class Training:
    """`cosine` is Keras's `CosineDecay` to zero over all the batches of all the epochs, after a
    linear rise from zero over the first `int(warmup * batches)` of them."""

    epochs: int
    batch_size: int
    shuffle: bool = True
    schedule: str = "constant"
    warmup: float = 0.0
    stopping: EarlyStopping | None = None
    seed: int = 0  # of the shuffles and the dropout masks
