"""Timing whole processes, and printing Markdown tables."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from time import perf_counter
from typing import Any


@dataclass(frozen=True)
class Usage:
    seconds: float
    megabytes: float  # the peak resident size of the largest process
    cpu_seconds: float


def run_hpsearch(*arguments: object, **environment: str) -> Usage:
    command = [sys.executable, "-m", "hpsearch", *map(str, arguments)]
    with TemporaryFile() as output:
        started = perf_counter()
        child = subprocess.Popen(
            command, stdout=output, stderr=output, env=os.environ | environment
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds = perf_counter() - started
        if status:
            output.seek(0)
            raise RuntimeError(f"{command} failed:\n{output.read().decode()}")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Usage(seconds, megabytes, usage.ru_utime + usage.ru_stime)


def run_search(*arguments: object) -> tuple[Usage, dict[str, Any]]:
    """A search from nothing, in a folder that is thrown away, and its summary."""
    with TemporaryDirectory() as folder:
        usage = run_hpsearch(*arguments, "--out", folder)
        return usage, json.loads((Path(folder) / "summary.json").read_bytes())


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Each row is printed as it is measured."""
    print(f"\n| {' | '.join(headers)} |\n|{'---|' * len(headers)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
