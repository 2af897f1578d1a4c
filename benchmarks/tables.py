"""The public tables of the benchmarks, in the folder that HPSEARCH_DATA names."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from hpsearch import read_table


@dataclass(frozen=True)
class BenchmarkTable:
    file: str
    task: Literal["classify", "regress"]
    target: str
    leaks: tuple[str, ...] = ()  # columns that leak the target

    @property
    def path(self) -> Path:
        path = Path(os.environ.get("HPSEARCH_DATA", "")) / self.file
        if not path.is_file():
            sys.exit(f"Put {self.file} in a folder, and name that folder in HPSEARCH_DATA.")
        return path.resolve()

    def read(self) -> pd.DataFrame:
        """Without the columns that leak, and with the target last."""
        frame = read_table(self.path).drop(columns=list(self.leaks))
        return frame[[*frame.columns.drop(self.target), self.target]]

    @property
    def settings(self) -> dict[str, Any]:
        return {"data": str(self.path), "target": self.target, "drop": self.leaks}


TABLES = {
    "concrete": BenchmarkTable("concrete_data.csv", "regress", "Strength"),
    "energy": BenchmarkTable("ENB2012_data.xlsx", "regress", "Y1", ("Y2",)),
    "power-plant": BenchmarkTable("Folds5x2_pp.csv", "regress", "EP"),
    "auto-mpg": BenchmarkTable("auto-mpg.csv", "regress", "mpg"),
    "housing": BenchmarkTable("housing.csv", "regress", "VALUE"),
    "insurance": BenchmarkTable("insurance.csv", "regress", "charges"),
    "adult": BenchmarkTable("adult-train.csv", "classify", "column_15"),
    # A call's duration is known only once its outcome is.
    "bank": BenchmarkTable("bank.csv", "classify", "y", ("duration",)),
    "energy-levels": BenchmarkTable(
        "Building_Heating_Load.csv", "classify", "Multi-Classes", ("Heating Load", "Binary Classes")
    ),
    "glass": BenchmarkTable("glass.csv", "classify", "column_10"),
    "penguins": BenchmarkTable("penguins.csv", "classify", "species"),
    "pima": BenchmarkTable("pima-indians-diabetes.csv", "classify", "column_9"),
    "titanic": BenchmarkTable("titanic_train.csv", "classify", "Survived"),
}
