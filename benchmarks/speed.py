"""hpsearch beside other tools, on equal work, in one run. Name workloads to run only those.

Imports and the start of worker processes are left out: each tool first runs a search of one epoch.
"""

import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from statistics import median
from time import perf_counter

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks import contenders
from benchmarks.measuring import print_table
from benchmarks.workloads import PLAIN, VALIDATION_SPLIT, WORKLOADS, Workload

Contender = Callable[[Workload], float]

ON_KERAS_NETWORKS: dict[str, Contender] = {
    "hpsearch, `DNN`": contenders.ours,
    "hpsearch, a hand-written builder": contenders.ours_with_a_builder,
    "SciKeras + `RandomizedSearchCV`": contenders.scikeras,
    "KerasTuner": contenders.keras_tuner,
    "Optuna + Keras": contenders.optuna_with_keras,
}
ON_PLAIN_NETWORKS: dict[str, Contender] = {
    "hpsearch, plain `relu` networks": partial(contenders.ours, split=0),
    "`MLPClassifier`, the same": contenders.mlp_classifier,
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


def timed(contender: Contender, work: Workload) -> tuple[float, float]:
    """The median seconds of as many runs as fill a few seconds, and the best accuracy."""
    narrow = [each | {"neurons": 2 + at} for at, each in enumerate(work.candidates[:2])]
    contender(replace(work, X=work.X[:200], y=work.y[:200], candidates=narrow, epochs=1))
    times: list[float] = []
    while sum(times) < SECONDS_WORTH_REPEATING:
        started = perf_counter()
        accuracy = contender(work)
        times.append(perf_counter() - started)
    return median(times), accuracy


def rows(name: str) -> Iterator[list[str]]:
    work = WORKLOADS[name]()
    plain = replace(work, candidates=[each | PLAIN for each in work.candidates])
    distinct = list({repr(each): each for each in plain.candidates}.values())
    heats = [
        (ON_KERAS_NETWORKS, work, VALIDATION_SPLIT),
        (ON_PLAIN_NETWORKS, replace(plain, candidates=distinct), 0.0),
    ]
    for tools, heat, split in heats:
        ours = None
        for tool, contender in tools.items():
            seconds, accuracy = timed(contender, heat)
            ours, rate = ours or seconds, heat.flop(split) / seconds / contenders.N_JOBS / 1e9
            yield [
                name,
                tool,
                f"{seconds:.2f}",
                f"{seconds / ours:.1f}",
                f"{rate:.1f}",
                f"{accuracy:.3f}",
            ]


if __name__ == "__main__":
    os.environ |= {"TF_CPP_MIN_LOG_LEVEL": "3", "PYTHONWARNINGS": "ignore"}
    kernels = {pool.get("architecture") for pool in threadpool_info()} - {None}
    print(f"sgemm: {sgemm_rate():.0f} GFLOP/s a core, with the BLAS kernels {kernels}")
    headers = ["Work", "Tool", "Seconds", "÷ hpsearch", "GFLOP/s a core", "Best accuracy"]
    print_table(headers, (row for name in sys.argv[1:] or WORKLOADS for row in rows(name)))
