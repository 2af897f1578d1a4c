"""The default searches' first candidates: what each is worth, and a greedy order of them.

How today's lists came about, as far as the project's history records it:

- The first were picked greedily, each for what it added to the ensemble of those before it, across
  23 public tables.
- They were then chosen again on the suite's 21 tables of each task, on another split than the
  accuracy benchmark's. An automatic choice did 1 to 2% worse on tables that were left out of it, so
  the lists were kept varied instead, with the quick candidates first.
- Later changes added SOAP, input dropout and combinations of columns. Runs on the energy and
  power-plant tables also informed them.

The scripts of those choices were not kept, and this one does not reproduce the lists. It repeats
the first method on today's candidates, so that a change to a list can be judged. Each trains once
on split 1 of the suite, and is taken at its best snapshot on that split's test rows.

    python -m benchmarks.starts --task regress [--tables NAME ...] [--count 10]
"""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit

from benchmarks import suite
from benchmarks.measuring import print_table
from hpsearch import GridSearchCV
from hpsearch.runs.model import blank_model, routed
from hpsearch.runs.request.request import Request, read_request
from hpsearch.search import Blender, BlendMember


class Table:
    """Each start's predictions of one split's test rows."""

    def __init__(self, split: suite.Split, request: Request, count: int | None) -> None:
        rows = pd.concat([split.train, split.test], ignore_index=True)
        starts = request.space.with_fixed_in_grids().starts[:count]
        search = GridSearchCV(
            blank_model(request.settings),
            [routed({name: [value] for name, value in start.items()}) for start in starts],
            cv=PredefinedSplit([-1] * len(split.train) + [0] * len(split.test)),
            scoring="neg_log_loss" if split.task == "classify" else "neg_mean_squared_error",
            snapshots=request.settings.snapshots,
            refit=False,
            n_jobs=-1,
        )
        result = search.fit(rows.iloc[:, :-1], rows[split.target]).result_
        blender, self._split = Blender(result), split
        self._classes = np.unique(rows[split.target]) if split.task == "classify" else None
        self.predicted = np.array(
            [blender.out_of_fold({BlendMember.of(c): 1.0}).predictions for c in result.candidates]
        )
        self.seconds = np.array([each.fit_times[0] for each in result.candidates])

    def error(self, positions: list[int]) -> float:
        """Of these starts' plain average."""
        return self._split.error(self.predicted[positions].mean(axis=0), self._classes)


def greedy_order(tables: list[Table]) -> Iterator[list[str]]:
    def relative_error(positions: list[int]) -> float:
        return float(np.exp(np.mean([np.log(t.error(positions) / t.error([0])) for t in tables])))

    chosen: list[int] = []
    left = list(range(len(tables[0].predicted)))
    while left:
        chosen.append(best := min(left, key=lambda position: relative_error([*chosen, position])))
        left.remove(best)
        seconds = np.median([each.seconds[best] / each.seconds[0] for each in tables])
        figures = relative_error([best]), relative_error(chosen), seconds
        yield [str(best + 1), *(f"{each:.3f}" for each in figures)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", choices=["classify", "regress"], default="regress")
    parser.add_argument("--tables", nargs="+", help="by default, all of the task")
    parser.add_argument("--count", type=int, help="of the first starts; by default, all")
    arguments = parser.parse_args()
    index, request = suite.index(), read_request(arguments.task, {})
    names = arguments.tables or index.index[index.task == arguments.task]
    measured = [Table(suite.load_split(name, 1), request, arguments.count) for name in names]
    headers = ["Start", "Error ÷ the first's", "Averaged with those above", "Time ÷ the first's"]
    print_table(headers, greedy_order(measured))
