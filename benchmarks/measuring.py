"""Timing whole processes, and printing Markdown tables."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any


@dataclass(frozen=True)
class Usage:
    seconds: float
    megabytes: float  # the peak resident size of the largest process
    cpu_seconds: float


# A process starts with its parent's peak memory as its own, so a small one stands in between.
LAUNCHER = """
import os, subprocess, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=sys.stderr).pid, 0)
print(time.perf_counter() - started, usage.ru_maxrss, usage.ru_utime + usage.ru_stime)
sys.exit(status != 0)
"""


def run_hpsearch(*arguments: object, **environment: str) -> Usage:
    command = [sys.executable, "-m", "hpsearch", *map(str, arguments)]
    launch = [sys.executable, "-c", LAUNCHER, *command]
    done = subprocess.run(launch, capture_output=True, env=os.environ | environment, check=False)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr.decode()}")
    seconds, peak, cpu_seconds = map(float, done.stdout.split())
    return Usage(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10), cpu_seconds)


@contextmanager
def searched(*arguments: object) -> Iterator[tuple[Usage, Path]]:
    """A search from nothing, and its folder, which is then thrown away."""
    with TemporaryDirectory() as folder:
        yield run_hpsearch(*arguments, "--out", folder), Path(folder)


def run_search(*arguments: object) -> tuple[Usage, dict[str, Any]]:
    with searched(*arguments) as (usage, run):
        return usage, read_summary(run)


def read_summary(run: Path) -> dict[str, Any]:
    return json.loads((run / "summary.json").read_bytes())


def holdout_errors(run: Path) -> dict[str, float]:
    """Each model's log loss or RMSE."""
    summary = read_summary(run)
    metric = "log_loss" if summary["task"] == "classify" else "rmse"
    return {model: scores[metric] for model, scores in summary["holdout"].items()}


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Each row is printed as it is measured."""
    print(f"\n| {' | '.join(headers)} |\n|{'---|' * len(headers)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
