"""SOAP (Vyas et al., 2024): Adam on a kernel's gradient in the eigenbases of its covariances.

Correlated inputs slow Adam down, and a table's columns and their embeddings are correlated. Each
side of a kernel keeps a running covariance of the gradient, and a basis that follows its
eigenvectors by power iteration. Both engines take the algorithm's constants from here.
"""

MIN_UNITS = 16  # a narrower kernel, like any other array, gets plain Adam
MAX_SIDE = 256  # a longer side is not rotated: that would cost more than the batch
COVARIANCE_DECAY = 0.9
STEPS_PER_COVARIANCE = 4
STEPS_PER_BASIS = 20
# Directions that the gradient hardly takes would otherwise be set by rounding errors.
DAMPING = 0.03  # as a share of the mean eigenvalue
RELATIVE_EPSILON = 0.01  # as a share of the gradient's root mean square
MIN_VARIANCE = 1e-30


def rotated_sides(n_inputs: int, units: int) -> tuple[int, int]:
    """The size of the basis for a Dense kernel's rows, and for its columns. 0 is none."""
    if units < MIN_UNITS:
        return 0, 0
    return n_inputs if n_inputs <= MAX_SIDE else 0, units if units <= MAX_SIDE else 0
