"""How a network is trained: what Keras's `fit` is told."""

from dataclasses import dataclass

SCHEDULES = ("constant", "cosine")
REGULARIZATION_SCHEDULES = ("constant", "flat_cosine")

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
    """The batches, schedules and stopping rule of one fit.

    The `cosine` schedule of the learning rate is Keras's `CosineDecay` to zero over all the batches
    of all the epochs, after a linear rise from zero over the first `int(warmup * batches)`. Under
    `flat_cosine`, dropout and weight decay stay constant for half the batches, and then follow a
    cosine to zero.
    """

    epochs: int
    batch_size: int
    shuffle: bool = True
    schedule: str = "constant"
    warmup: float = 0.0
    stopping: EarlyStopping | None = None
    seed: int = 0  # of the shuffles and the dropout masks
    regularization_schedule: str = "constant"
    # The result is an exponential moving average of the weights over about this share of the steps.
    weight_averaging: float = 0.0
    stop_at: float = 1.0  # the share of the epochs to train; the schedules still span them all

    def epochs_until(self, share: float) -> int:
        return min(self.epochs, max(1, round(share * self.epochs)))

    def averaged_steps(self, steps_per_epoch: int) -> float:
        """Step t enters the average with the weight `1 / min(t, averaged_steps)`."""
        return max(1.0, self.weight_averaging * self.epochs * steps_per_epoch)
