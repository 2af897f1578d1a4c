"""The early-stopping study over many draws of its noise, and the picture of the first draw."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.measuring import print_table
from hpsearch import KerasRegressor
from hpsearch.runs.request.request import read_request

DRAWS = 50
GRID = np.linspace(0, 5, 200)
TRUTH = GRID * np.sin(GRID)
PICTURE = Path(__file__).parents[1] / "docs" / "images" / "early-stopping.png"

SPACE = read_request("regress", {}, "early-stopping").space
PATIENCES = SPACE.listed()[0]["patience"]


def draw(seed: int) -> tuple[np.ndarray, np.ndarray, list[KerasRegressor]]:
    """Twenty of the thirty points, and a network for each patience, all from the same start."""
    rng = np.random.default_rng(seed)
    x = rng.permutation(np.linspace(0, 5, 30))[:20]
    y = x * np.sin(x) + rng.standard_normal(len(x))
    fixed = {name: value for name, value in SPACE.fixed.items() if name != "scaling"}
    networks = [KerasRegressor(**fixed, patience=each, random_state=seed) for each in PATIENCES]
    return x, y, [network.fit(x[:, None], y) for network in networks]


def save_picture(x: np.ndarray, y: np.ndarray, networks: list[KerasRegressor]) -> None:
    figure = Figure(figsize=(11, 5), layout="constrained")
    columns = figure.subplots(2, len(networks), sharey="row").T
    for network, (losses, curve) in zip(networks, columns, strict=True):
        losses.semilogy(network.history_["loss"], label="training")
        losses.semilogy(network.history_["val_loss"], label="validation")
        losses.axvline(network.kept_epoch_, color="grey", linestyle=":", label="kept")
        losses.set(title=f"patience {network.patience}", xlabel="epoch")
        curve.plot(GRID, TRUTH, "--", color="grey", label="x sin x")
        curve.plot(GRID, network.predict(GRID[:, None]), label="fitted")
        curve.plot(x, y, "k.")
    for axes, label in zip(columns[0], ("loss", "y"), strict=True):
        axes.set_ylabel(label)
        axes.legend(frameon=False)
    figure.savefig(PICTURE, dpi=80)


if __name__ == "__main__":
    draws = [draw(seed) for seed in range(DRAWS)]
    save_picture(*draws[0])
    curves = np.array([[net.predict(GRID[:, None]) for net in nets] for _, _, nets in draws])
    errors = np.sqrt(np.mean((curves - TRUTH) ** 2, axis=-1))
    epochs = np.median(
        [[len(net.history_["loss"]) for net in nets] for _, _, nets in draws], axis=0
    )
    wins = np.bincount(errors.argmin(axis=1), minlength=len(PATIENCES))
    print_table(
        ["Patience", "Median epochs", "Median RMSE from the true curve", f"Best in, of {DRAWS}"],
        zip(PATIENCES, epochs.astype(int), np.median(errors, axis=0).round(2), wins, strict=True),
    )
