"""Sizes past which a network is refused, before anything is allocated for it."""

from hpsearch.description import Network
from hpsearch.errors import TooLarge

MAX_LAYERS = 1000
MAX_WEIGHTS = 100_000_000
MAX_BATCH_VALUES = 500_000_000  # the outputs of all layers for one batch


def check_weights(network: Network) -> None:
    if (count := network.n_weights) > MAX_WEIGHTS:
        raise TooLarge(
            f"The network has {count:,} weights, and the limit is {MAX_WEIGHTS:,}. "
            "Use fewer neurons or layers."
        )


def check_batch(network: Network, batch_size: int) -> None:
    if (count := batch_size * sum(network.widths)) > MAX_BATCH_VALUES:
        raise TooLarge(
            f"A batch of {batch_size:,} rows takes {count:,} values in this network, and the "
            f"limit is {MAX_BATCH_VALUES:,}. Use a smaller batch_size."
        )
