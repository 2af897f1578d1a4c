"""A run's files as the report's numbers."""

import csv
from io import StringIO
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from hpsearch.errors import InputError
from hpsearch.report.numbers.candidates import Candidates
from hpsearch.report.numbers.predictions import Classified, Regressed
from hpsearch.runs.folder import files
from hpsearch.runs.folder.files import RunFolder
from hpsearch.tables import write_csv

RESULT_COLUMNS = {"mean_fit_time", "mean_train_score", "failure"}


def read_candidates(listed: list[dict[str, Any]], scoring: str) -> Candidates:
    return Candidates(
        params=[each["params"] for each in listed],
        fold_scores=np.array([each["fold_scores"] for each in listed], float),
        status=np.array([each["status"] for each in listed]),
        finished_at=np.array([each["finished_at"] for each in listed], float),
        scoring=scoring,
    )


def read_results(folder: RunFolder) -> pd.DataFrame:
    """What only the table of results has, a row a candidate."""
    path = folder / files.CV_RESULTS
    try:
        return pd.read_csv(path, usecols=lambda name: name in RESULT_COLUMNS)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is missing, damaged or not a run's.") from error


def read_classified(folder: RunFolder, classes: list[Any]) -> Classified:
    table = _predictions(folder, n_text_columns=2, n_number_columns=len(classes))
    positions = {label: at for at, label in enumerate(_as_written(classes))}
    actual = table.column(1).combine_chunks().dictionary_encode()
    present = np.array([positions[label] for label in actual.dictionary.to_pylist()])
    probabilities = np.array([column.to_numpy() for column in table.columns[3:]]).T
    return Classified(list(map(str, classes)), present[actual.indices.to_numpy()], probabilities)


def read_regressed(folder: RunFolder, targets: list[str]) -> list[Regressed]:
    table = _predictions(folder, n_text_columns=0, n_number_columns=2 * len(targets))
    columns = [column.to_numpy() for column in table.columns[1:]]
    return list(map(Regressed, targets, columns[::2], columns[1::2]))


def _predictions(folder: RunFolder, n_text_columns: int, n_number_columns: int) -> pa.Table:
    """Columns go by position and have stated types, so that "NA" and "007" stay labels."""
    types = [pa.int64(), *[pa.string()] * n_text_columns, *[pa.float64()] * n_number_columns]
    typed = {str(at): kind for at, kind in enumerate(types)}
    return arrow_csv.read_csv(
        folder / files.PREDICTIONS,
        arrow_csv.ReadOptions(column_names=list(typed), skip_rows_after_names=1),
        arrow_csv.ParseOptions(newlines_in_values=True),
        arrow_csv.ConvertOptions(column_types=typed),
    )


def _as_written(classes: list[Any]) -> list[str]:
    """Each label as the file spells it, which may be with an apostrophe before it."""
    text = StringIO(newline="")
    write_csv(pd.DataFrame({"label": classes}), text)
    text.seek(0)
    return [row["label"] for row in csv.DictReader(text)]
