"""The steps that bring what an older hpsearch stored up to today's format.

A migration takes plain data and returns plain data. It uses none of today's classes, which may
change, and the code that loads knows today's format only.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from hpsearch.errors import InputError
from hpsearch.migrations import run_folder, search, table_model

FORMAT_VERSION = 3

Migration = Callable[[dict[str, Any]], dict[str, Any]]

# By the version that a step starts from, then by the name of the public class or of the file.
# What a version does not list did not change.
MIGRATIONS: dict[int, dict[str, Migration]] = {
    1: {
        "TableEncoder": table_model.encoder_from_version_1,
        "KerasClassifier": table_model.wrapper_from_version_1,
        "KerasRegressor": table_model.wrapper_from_version_1,
        "run.json": run_folder.run_from_version_1,
        "summary.json": run_folder.summary_from_version_1,
    },
    2: {
        "TableEncoder": table_model.encoder_from_version_2,
        "SearchCV": search.from_version_2,
        "TableModel": table_model.from_version_2,
        "run.json": run_folder.run_from_version_2,
        "details.json": run_folder.details_from_version_2,
    },
}

# The files of arrays that a version did not write, and what rebuilds each from the run's folder.
MISSING_FILES: dict[tuple[int, str], Callable[..., dict[str, np.ndarray]]] = {
    (1, "holdout.npz"): run_folder.holdout_of_version_1,
    (1, "oof.npz"): lambda folder: {},
    (1, "split.npz"): run_folder.recover_split,
    (2, "split.npz"): run_folder.recover_split,
}

# Version 1 saved no checksum with a model.
EARLIER_CHECKSUMS: dict[int, Callable[[Any], int | None]] = {
    1: lambda state: None,
    2: table_model.checksum_of_version_2,
}


def check_format(version: int, subject: str) -> None:
    """Refuse what a later hpsearch wrote."""
    if version > FORMAT_VERSION:
        raise InputError(
            f"{subject} was saved in format {version}, and this hpsearch reads formats up to "
            f"{FORMAT_VERSION}. Upgrade hpsearch."
        )


def migrate(name: str, version: int, content: dict[str, Any]) -> dict[str, Any]:
    """`content` in today's format. `name` is that of a public class, or of a run's file."""
    for step in range(version, FORMAT_VERSION):
        if migration := MIGRATIONS[step].get(name):
            content = migration(content)
    return content
