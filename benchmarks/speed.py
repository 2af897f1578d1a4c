"""hpsearch beside other tools, on equal work, in one run.

This process imports Keras and runs each tool for one epoch before it is timed. Worker processes
start afresh for each timed search, and their start counts. With --warm, joblib's workers stay as
that first epoch left them, with Keras imported. hpsearch's own, which only its Keras engine needs,
always start afresh. --epochs 1 shows the time outside the training itself.

    python -m benchmarks.speed --work small --tools dnn builder scikeras --warm
"""

import argparse
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from statistics import median
from time import perf_counter

import numpy as np
from joblib.externals.loky import get_reusable_executor
from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks import contenders
from benchmarks.measuring import print_table
from benchmarks.workloads import PLAIN, VALIDATION_SPLIT, WORKLOADS, Workload

Contender = Callable[[Workload], float]

# By their names on the command line: the row's label, and the function.
ON_KERAS_NETWORKS: dict[str, tuple[str, Contender]] = {
    "dnn": ("hpsearch, `DNN`", contenders.ours),
    "builder": ("hpsearch, a hand-written builder", contenders.ours_with_a_builder),
    "hp": ("hpsearch, `build(hp)`", contenders.ours_with_hp),
    "sklearn-search": (
        "hpsearch, that builder in scikit-learn's search on threads",
        contenders.ours_in_scikit_learns_search,
    ),
    "keras-engine": (
        "hpsearch, the Keras engine",
        partial(contenders.ours_with_a_builder, engine="keras"),
    ),
    "scikeras": ("SciKeras + `RandomizedSearchCV`", contenders.scikeras),
    "kerastuner": ("KerasTuner", contenders.keras_tuner),
    "optuna": ("Optuna + Keras", contenders.optuna_with_keras),
}
ON_PLAIN_NETWORKS: dict[str, tuple[str, Contender]] = {
    "plain": ("hpsearch, plain `relu` networks", partial(contenders.ours, split=0)),
    "mlp": ("`MLPClassifier`, the same", contenders.mlp_classifier),
}
SECONDS_WORTH_REPEATING = 5


def sgemm_rate() -> float:
    """GFLOP/s of one core on a large product, at its best."""
    matrix, times = np.ones((2048, 2048), np.float32), []
    with threadpool_limits(1):
        for _ in range(5):
            started = perf_counter()
            matrix @ matrix
            times.append(perf_counter() - started)
    return 2 * len(matrix) ** 3 / min(times) / 1e9


def timed(contender: Contender, work: Workload, warm: bool) -> tuple[float, float]:
    """The median seconds of as many runs as fill a few seconds, and the best accuracy."""
    narrow = [each | {"neurons": 2 + at} for at, each in enumerate(work.candidates[:2])]
    contender(replace(work, X=work.X[:200], y=work.y[:200], candidates=narrow, epochs=1))
    times: list[float] = []
    while sum(times) < SECONDS_WORTH_REPEATING:
        if not warm:
            get_reusable_executor().shutdown()  # joblib would keep its workers
        started = perf_counter()
        accuracy = contender(work)
        times.append(perf_counter() - started)
    return median(times), accuracy


def rows(name: str, arguments: argparse.Namespace) -> Iterator[list[str]]:
    work = WORKLOADS[name]()
    work = replace(work, epochs=arguments.epochs or work.epochs)
    plain = replace(work, candidates=[each | PLAIN for each in work.candidates])
    distinct = list({repr(each): each for each in plain.candidates}.values())
    heats = [
        (ON_KERAS_NETWORKS, work, VALIDATION_SPLIT),
        (ON_PLAIN_NETWORKS, replace(plain, candidates=distinct), 0.0),
    ]
    for tools, heat, split in heats:
        ours = None
        for tool, contender in (tools[key] for key in tools if key in arguments.tools):
            seconds, accuracy = timed(contender, heat, arguments.warm)
            ours, rate = ours or seconds, heat.flop(split) / seconds / contenders.N_JOBS / 1e9
            yield [
                name,
                tool,
                f"{seconds:.3f}",
                f"{seconds / ours:.1f}",
                f"{rate:.1f}",
                f"{accuracy:.3f}",
            ]


def parse_arguments() -> argparse.Namespace:
    parser, tools = (
        argparse.ArgumentParser(description=__doc__),
        [*ON_KERAS_NETWORKS, *ON_PLAIN_NETWORKS],
    )
    parser.add_argument("--work", nargs="+", choices=list(WORKLOADS), default=list(WORKLOADS))
    parser.add_argument("--tools", nargs="+", choices=tools, default=tools)
    parser.add_argument("--warm", action="store_true", help="keep joblib's worker processes")
    parser.add_argument("--epochs", type=int, help="in place of each workload's own")
    return parser.parse_args()


if __name__ == "__main__":
    arguments = parse_arguments()
    os.environ |= {"TF_CPP_MIN_LOG_LEVEL": "3", "PYTHONWARNINGS": "ignore"}
    import_module("hpsearch.keras_side")
    kernels = {pool.get("architecture") for pool in threadpool_info()} - {None}
    print(f"sgemm: {sgemm_rate():.0f} GFLOP/s a core, with the BLAS kernels {kernels}")
    headers = ["Work", "Tool", "Seconds", "÷ the first", "GFLOP/s a core", "Best accuracy"]
    print_table(headers, (row for name in arguments.work for row in rows(name, arguments)))
