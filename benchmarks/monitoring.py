"""How often shifts and weak segments are named, rightly and wrongly, on the suite's tables.

    python -m benchmarks.monitoring [SEED]

Each table is cut into random halves. A ridge stands in for the network, and learns from the first.
"""

import sys
from collections import Counter
from time import process_time

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

from benchmarks import suite
from hpsearch import TableEncoder
from hpsearch.evaluation.scores import Sample
from hpsearch.evaluation.segments import weak_segments
from hpsearch.inspection import shifts
from hpsearch.models.tasks import Classification, Regression

MAX_ROWS = 20_000
MAX_CHANGED = 5  # columns of a table, for each kind of change


def changes(column: pd.Series, kind: str, rng: np.random.Generator) -> dict[str, pd.Series]:
    if kind == "number":
        return {"scaled by 1.25": column * 1.25, "set to zero": column * 0}
    shares = column.value_counts(normalize=True)
    if kind != "category" or not 0.4 < shares.max() < 0.7:
        return {}
    is_changed = rng.random(len(column)) < (0.89 - shares.iloc[0]) / (1 - shares.iloc[0])
    return {"label of 40-70% to 89%": column.mask(is_changed, shares.index[0])}


def trials(name: str, task_name: str, rng: np.random.Generator) -> list[tuple[str, bool]]:
    """Each trial's kind, and whether something was named."""
    X = pd.read_csv(suite.folder() / f"{name}.csv.gz").sample(frac=1, random_state=rng)[:MAX_ROWS]
    y, half = X.pop(X.columns[-1]).to_numpy(), len(X) // 2
    task = Regression() if task_name == "regress" else Classification().for_split(y, y)
    encoder, new = TableEncoder(), X[half:]
    ridge = Ridge().fit(encoder.fit_transform(X[:half], y[:half]), task.ideal_outputs(y[:half]))
    outputs = ridge.predict(encoder.transform(new))
    warnings = encoder.check(new) + shifts.of_predictions(task, outputs[::2], outputs[1::2])

    # Real segments do differ. With the columns' rows shuffled, any that is named is false.
    sample = Sample(task, y[half:], np.ones(len(new)))
    columns, started = new[list(encoder.kinds_)[:20]], process_time()
    real = weak_segments(sample, outputs, columns)
    seconds = process_time() - started
    false = weak_segments(sample, outputs, columns.sample(frac=1, random_state=rng))
    print(f"{name}: {len(real)} weak segments in {seconds:.3f} s", *warnings, *false, sep="\n  ")
    found = [("unshifted table", bool(warnings)), ("segments of shuffled columns", bool(false))]
    parsed = encoder.parse(new)
    for column in rng.permutation(list(encoder.kinds_))[:MAX_CHANGED].tolist():
        for change, values in changes(new[column], encoder.kinds_[column], rng).items():
            own = values.to_numpy(float) if encoder.kinds_[column] == "number" else None
            changed = (
                encoder.parse(new.assign(**{column: values})) if own is None else {column: own}
            )
            found.append((change, bool(encoder.check_column(column, parsed | changed))))
    return found


def main() -> None:
    rng = np.random.default_rng(int(sys.argv[1]) if sys.argv[1:] else 0)
    tables = suite.index()["task"].items()
    counts = Counter(each for name, task in tables for each in trials(str(name), task, rng))
    for kind in sorted({kind for kind, _ in counts}):
        print(
            f"{kind}: named in {counts[kind, True]} of {counts[kind, True] + counts[kind, False]}"
        )


if __name__ == "__main__":
    main()
