"""Draws activations.png. Run it as `python docs/images/activations.py`."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from hpsearch.description import Activation
from hpsearch.report.chart import BLUE, ORANGE

NAMES = ("sigmoid", "tanh", "relu", "leaky_relu", "elu", "selu", "gelu", "silu")

x = np.linspace(-4, 4, 801)
figure = Figure((9, 4.2), layout="constrained")
for ax, name in zip(figure.subplots(2, 4, sharex=True, sharey=True).flat, NAMES, strict=True):
    y = Activation(name)([], x)
    lines = ax.plot(x, y, color=BLUE) + ax.plot(x, np.gradient(y, x), color=ORANGE)
    ax.set(title=name, ylim=(-2, 3), xlim=(-4, 4))
    ax.grid(alpha=0.3)
figure.legend(lines, ["activation", "derivative"], loc="outside lower center", ncols=2)
figure.savefig(Path(__file__).with_suffix(".png"), dpi=130)
