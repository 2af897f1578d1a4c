"""How columns of numbers become a network's inputs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ColumnScaling:
    """The inputs made from one column x, in this order. A gap in x first becomes `fill`.

    1. z = (x - centre) / spread; with a `clip` of c, z / sqrt(1 + (z / c)²).
    2. If `flag_gaps`: 1 where x was a gap, else 0.
    3. For each two neighbouring `knots`, a ramp from 0 at the first to 1 at the second, less its
       entry in `ramp_means`.
    """

    fill: float
    centre: float
    spread: float
    clip: float | None
    flag_gaps: bool
    knots: tuple[float, ...]
    ramp_means: tuple[float, ...]


@dataclass(frozen=True)
class InputScaling:
    """The scaling of each named column, in the order of the network's inputs; None if unused."""

    names: tuple[str, ...]
    columns: tuple[ColumnScaling | None, ...]
