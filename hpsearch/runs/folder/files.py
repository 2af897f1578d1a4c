"""The files in a run's folder, and reading and writing each."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar
from zipfile import BadZipFile

import joblib
import numpy as np
from pydantic import ValidationError

from hpsearch.errors import InputError
from hpsearch.files import atomic_path
from hpsearch.migrations import run_folder as version_1
from hpsearch.persistence import FORMAT_VERSION, check_format, migrate
from hpsearch.runs.folder.schemas import JsonFile, RunDetails, RunRecord, RunSummary

RUN = RunRecord.file
SUMMARY = RunSummary.file  # written last, so it marks a finished run
DETAILS = RunDetails.file
HOLDOUT = "holdout.npz"
OUT_OF_FOLD = "oof.npz"
CV_RESULTS = "cv_results.csv"
INTERRUPTED_RESULTS = "cv_results_interrupted.csv"
BEST_ESTIMATOR = "best_estimator.joblib"
ENSEMBLE = "ensemble.joblib"
PREDICTIONS = "holdout_predictions.csv"
OOF_PREDICTIONS = "oof_predictions.csv"
REPORT = "report.html"
STORE = "store"

FOR_USERS = (
    SUMMARY,
    CV_RESULTS,
    INTERRUPTED_RESULTS,
    BEST_ESTIMATOR,
    ENSEMBLE,
    PREDICTIONS,
    OOF_PREDICTIONS,
    REPORT,
)
ALL = (*FOR_USERS, DETAILS, HOLDOUT, OUT_OF_FOLD, RUN)
MODELS = {"best_estimator": BEST_ESTIMATOR, "ensemble": ENSEMBLE}  # by their keys in summary.json

File = TypeVar("File", bound=JsonFile)


class Answers(NamedTuple):
    """A model's answers for rows that it did not train on: the hold-out, or each fold's."""

    truth: np.ndarray  # targets, or each label's position among the classes
    outputs: np.ndarray  # predictions, or the probabilities of the classes
    weights: np.ndarray | None = None


@dataclass(frozen=True)
class RunFolder:
    """The folder of a run. `folder / name` is the path of one of its files."""

    path: Path

    @classmethod
    def named_after(cls, data: str, digest: str) -> Self:
        name = re.sub(r"[^\w-]+", "-", Path(data).name.partition(".")[0]).strip("-")[:40]
        return cls(Path("results") / f"{name or 'table'}-{digest[:8]}")

    @classmethod
    def finished(cls, path: Path) -> Self:
        if not (path / SUMMARY).is_file():
            remedy = " Run its command again to finish it." if (path / RUN).is_file() else ""
            raise InputError(f"{path} holds no finished run: it has no {SUMMARY}.{remedy}")
        return cls(path)

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    def read_record(self) -> RunRecord:
        return self._read_json(RunRecord)

    def read_summary(self) -> RunSummary:
        return self._read_json(RunSummary)

    def read_details(self) -> RunDetails:
        return self._read_json(RunDetails)

    def write(self, content: JsonFile) -> None:
        current = content.model_copy(update={"format_version": FORMAT_VERSION})
        with atomic_path(self / content.file) as draft:
            draft.write_bytes(current.as_json() + b"\n")

    def read_holdout(self) -> Answers:
        """The best estimator's."""
        summary = self.read_summary()
        if summary.format_version > 1:
            return Answers(*self._read_arrays(HOLDOUT, "truth", "outputs", "weights"))
        try:
            return Answers(*version_1.read_holdout(self / PREDICTIONS, summary.classes))
        except (OSError, ValueError, LookupError) as error:
            raise self._damaged(PREDICTIONS, error) from error

    def read_ensemble_holdout(self) -> Answers | None:
        """None for a run of format version 1, which did not keep it."""
        if self.read_summary().format_version == 1:
            return None
        return Answers(*self._read_arrays(HOLDOUT, "truth", "ensemble", "weights"))

    def write_holdout(self, best: Answers, ensemble: np.ndarray | None = None) -> None:
        """`ensemble` is its outputs. By default they are the best estimator's."""
        ensemble = best.outputs if ensemble is None else ensemble
        weights = np.ones(len(best.truth)) if best.weights is None else best.weights
        self._write_arrays(HOLDOUT, **best._replace(weights=weights)._asdict(), ensemble=ensemble)

    def read_out_of_fold(self, model: str = "best_estimator") -> Answers | None:
        """Of "best_estimator" or "ensemble". None for a run of format version 1."""
        if self.read_summary().format_version == 1:
            return None
        keys = (f"{model}_{field}" for field in Answers._fields)
        return Answers(*self._read_arrays(OUT_OF_FOLD, *keys))

    def write_out_of_fold(self, by_model: dict[str, Answers]) -> None:
        arrays = {
            f"{model}_{field}": array
            for model, each in by_model.items()
            for field, array in each._asdict().items()
        }
        self._write_arrays(OUT_OF_FOLD, **arrays)

    def _read_json(self, schema: type[File]) -> File:
        """The file's content, brought up to today's format."""
        name = schema.file
        try:
            content = json.loads((self / name).read_bytes())
            version = content["format_version"]
            check_format(version, str(self / name))
            content = migrate(name, version, content)
            if (name, version) == (DETAILS, 1):
                version_1.add_results(content["candidates"], self / CV_RESULTS)
            return schema.model_validate(content)
        except InputError:
            raise
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise self._damaged(name, error) from error

    def _read_arrays(self, name: str, *keys: str) -> list[np.ndarray]:
        try:
            with (self / name).open("rb") as file, np.load(file) as arrays:
                return [arrays[key] for key in keys]
        except (OSError, ValueError, LookupError, EOFError, BadZipFile) as error:
            raise self._damaged(name, error) from error

    def _write_arrays(self, name: str, /, **arrays: Any) -> None:
        with atomic_path(self / name) as draft:
            np.savez(draft, **arrays)

    def _damaged(self, name: str, error: Exception) -> InputError:
        if isinstance(error, OSError):
            fault = f"cannot be read: {error.strerror}"
        elif isinstance(error, ValidationError):
            keys = [".".join(map(str, each["loc"])) or "its entries" for each in error.errors()]
            fault = f"is damaged or not a run's: {', '.join(keys[:3])} missing or wrong"
        elif isinstance(error, KeyError):
            fault = f"is damaged or not a run's: {error} missing"
        else:
            fault = "is damaged or not a run's"
        return InputError(f"{self / name} {fault}. Restore it from a copy, or search again.")


def save_model(model: Any, path: Path) -> None:
    with atomic_path(path) as draft:
        joblib.dump(model, draft)
