"""Draws activations.png. Run it as `python docs/images/activations.py`."""

from pathlib import Path

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure

from hpsearch import engine
from hpsearch.description import ACTIVATIONS, Activation
from hpsearch.report.figures.style import BLUE, ORANGE
from hpsearch.report.svg import STYLE

x = np.linspace(-4, 4, 801, dtype=np.float32)
with style.context(STYLE):
    figure = Figure((9, 4.2), layout="constrained")
    names = [name for name in ACTIVATIONS if name != "linear"]
    for ax, name in zip(figure.subplots(2, 4, sharex=True, sharey=True).flat, names, strict=True):
        y = engine.predict((Activation(name),), [], x[:, None]).ravel()
        lines = ax.plot(x, y, color=BLUE) + ax.plot(x, np.gradient(y, x), color=ORANGE)
        ax.set(title=name, ylim=(-2, 3), xlim=(-4, 4))
    figure.legend(lines, ["activation", "derivative"], loc="outside lower center", ncols=2)
    figure.savefig(Path(__file__).with_suffix(".png"), dpi=130)
