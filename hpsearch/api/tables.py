"""The tables that `evaluate` and `compare` print."""

import pandas as pd

from hpsearch.api.outcome import cell, table_text
from hpsearch.evaluation.segments import WATCHED
from hpsearch.metrics import Metric
from hpsearch.runs.comparing import PAIRED
from hpsearch.runs.evaluating import Evaluation
from hpsearch.wording import printable, shortened


def of_evaluation(result: Evaluation) -> str:
    """All scores, and then a few for each segment."""
    labels = dict(zip(result.scores.index, map(printable, result.labels), strict=True))
    rows = [["", "value", "95% interval", "hold-out"]]
    for name, (value, low, high, holdout) in result.scores.iterrows():
        rows.append([labels[name], cell(value), _interval(low, high), cell(holdout)])
    if result.by_segment is None:
        return table_text(rows)
    shown = [name for at, name in enumerate(labels) if at == 0 or name in WATCHED]
    segments = [
        [shortened(result.by_segment.index.names[0]), "rows", *(labels[name] for name in shown)]
    ]
    for segment, own in result.by_segment.groupby(level=0, sort=False):
        own = own.droplevel(0).loc[shown]
        segments.append(
            [shortened(segment), f"{own['n_rows'].iloc[0]:,}", *map(cell, own["value"])]
        )
        segments.append(["", "", *map(_interval, own["low"], own["high"])])
    return f"{table_text(rows)}\n\nBy segment, with 95% intervals:\n{table_text(segments)}"


def of_comparison(table: pd.DataFrame) -> str:
    """One column per run. The leads are left to the sentences that follow."""
    rows = [["", *map(printable, table.index)]]
    for name, values in table.drop(columns=["low", "high", *PAIRED]).items():
        if values.dtype == float:
            rows.append([Metric(str(name)).label, *map(cell, values)])
        else:
            rows.append(list(map(printable, [name, *values])))
    rows.insert(2, ["  95% interval", *map(_interval, table["low"], table["high"])])
    return table_text(rows)


def _interval(low: float, high: float) -> str:
    return "-" if pd.isna(low) else f"{cell(low)} to {cell(high)}"
