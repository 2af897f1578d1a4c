"""The files in a run's folder, and reading and writing each."""

import json
import re
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar
from zipfile import ZipFile

import joblib
import numpy as np
import pandas as pd
from pydantic import ValidationError

from hpsearch.errors import InputError
from hpsearch.files import atomic_path
from hpsearch.migrations import FORMAT_VERSION, MISSING_FILES, check_format, migrate
from hpsearch.migrations.run_folder import add_results
from hpsearch.runs.folder.schemas import JsonFile, RunDetails, RunRecord, RunSummary
from hpsearch.tables import FRAME_NAME

RUN = RunRecord.file
SUMMARY = RunSummary.file  # written last, so it marks a finished run
DETAILS = RunDetails.file
HOLDOUT = "holdout.npz"
OUT_OF_FOLD = "oof.npz"
SPLIT = "split.npz"
CV_RESULTS = "cv_results.csv"
INTERRUPTED_RESULTS = "cv_results_interrupted.csv"
MODEL = "model.joblib"
BEST_ESTIMATOR = "best_estimator.joblib"
ENSEMBLE = "ensemble.joblib"
MODEL_PREDICTIONS = "model_predictions.csv"
PREDICTIONS = "holdout_predictions.csv"
OOF_PREDICTIONS = "oof_predictions.csv"
REPORT = "report.html"
STORE = "store"

FOR_USERS = (
    SUMMARY,
    MODEL,
    CV_RESULTS,
    INTERRUPTED_RESULTS,
    BEST_ESTIMATOR,
    ENSEMBLE,
    MODEL_PREDICTIONS,
    PREDICTIONS,
    OOF_PREDICTIONS,
    REPORT,
)
ALL = (*FOR_USERS, DETAILS, HOLDOUT, OUT_OF_FOLD, SPLIT, RUN)
# By their keys in summary.json.
MODELS = {"model": MODEL, "best_estimator": BEST_ESTIMATOR, "ensemble": ENSEMBLE}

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
    def named_after(cls, record: RunRecord, data: str, n_rows: int, digest: str) -> Self:
        """By the table's name. A DataFrame has none, so its target, size and flags stand in."""
        name, longest = Path(data).name.partition(".")[0], 40
        if data == FRAME_NAME:
            told = ("task", "data", "test", "target", "model", "snapshots")
            flags = [f"{key} {value}" for key, value in record.settings.items() if key not in told]
            size = f"{n_rows}x{len(record.identity['features'])}"
            name, longest = " ".join([*record.identity["target"], size, *flags]), 60
        name = re.sub(r"[^\w-]+", "-", name).strip("-")[:longest]
        return cls(Path("results") / f"{name or 'table'}-{digest[:8]}")

    @classmethod
    def finished(cls, path: Path) -> Self:
        if not (path / SUMMARY).is_file():
            remedy = " Run its command again to finish it." if (path / RUN).is_file() else ""
            raise InputError(f"{path} holds no finished run: it has no {SUMMARY}.{remedy}")
        return cls(path)

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    def model_name(self, which: str | None) -> str:
        """The key in summary.json of the model that `--model` names."""
        if which not in (None, "best", "ensemble"):
            raise InputError(f"--model is {which!r}. Give best or ensemble, or leave it out.")
        if which is None:  # `predict` starts sooner without reading the summary
            return "model" if (self / MODEL).is_file() else self.read_summary().main_model
        return "ensemble" if which == "ensemble" else "best_estimator"

    def read_record(self) -> RunRecord:
        return self._read_json(RunRecord)

    def read_summary(self) -> RunSummary:
        return self._read_json(RunSummary)

    def read_details(self) -> RunDetails:
        return self._read_json(RunDetails)

    def read_results(self) -> pd.DataFrame:
        """The content of cv_results.csv."""
        n_candidates = self.read_summary().n_candidates
        try:
            content = (self / CV_RESULTS).read_bytes()
            results = pd.read_csv(BytesIO(content))
            if len(results["status"]) != n_candidates or not content.endswith(b"\n"):
                raise ValueError("the file was cut short")
        except (OSError, ValueError, LookupError) as error:
            raise self._damaged(CV_RESULTS, error) from error
        return results

    def write(self, content: JsonFile) -> None:
        current = content.model_copy(update={"format_version": FORMAT_VERSION})
        with atomic_path(self / content.file) as draft:
            draft.write_bytes(current.as_json() + b"\n")

    def read_holdout(self, model: str = "best_estimator") -> Answers:
        arrays = self.read_arrays(HOLDOUT)
        return Answers(arrays["truth"], arrays[_outputs_key(model)], arrays.get("weights"))

    def read_holdout_rows(self) -> np.ndarray:
        """Their numbers in their file, in its order."""
        try:
            return pd.read_csv(self / PREDICTIONS, usecols=["row"])["row"].to_numpy()
        except (OSError, ValueError) as error:
            raise self._damaged(PREDICTIONS, error) from error

    def write_holdout(self, truth: np.ndarray, weights: np.ndarray, **by_model: np.ndarray) -> None:
        outputs = {_outputs_key(model): each for model, each in by_model.items()}
        self.write_arrays(HOLDOUT, {"truth": truth, "weights": weights} | outputs)

    def read_out_of_fold(self, model: str = "best_estimator") -> Answers | None:
        """None if the run did not keep it."""
        if not (arrays := self.read_arrays(OUT_OF_FOLD)):
            return None
        return Answers(*(arrays[f"{model}_{field}"] for field in Answers._fields))

    def write_out_of_fold(self, by_model: dict[str, Answers]) -> None:
        arrays = {
            f"{model}_{field}": array
            for model, each in by_model.items()
            for field, array in each._asdict().items()
        }
        self.write_arrays(OUT_OF_FOLD, arrays)

    def read_arrays(self, name: str, *tables: object) -> dict[str, np.ndarray]:
        """A file that the run's format lacked is rebuilt, from the folder and from `tables`."""
        rebuild = MISSING_FILES.get((self.read_summary().format_version, name))
        try:
            if rebuild:
                return rebuild(self.path, *tables)
            with ZipFile(self / name) as archive:
                # Each array is read whole, which is when its checksum is verified.
                return {
                    member.removesuffix(".npy"): np.load(BytesIO(archive.read(member)))
                    for member in archive.namelist()
                }
        except Exception as error:  # a damaged archive can raise nearly anything
            raise self._damaged(PREDICTIONS if rebuild else name, error) from error

    def write_arrays(self, name: str, arrays: dict[str, Any]) -> None:
        with atomic_path(self / name) as draft:
            np.savez(draft, **arrays)

    def _read_json(self, schema: type[File]) -> File:
        """The file's content, brought up to today's format."""
        name = schema.file
        try:
            content = json.loads((self / name).read_bytes())
            version = content["format_version"]
            check_format(version, str(self / name))
            add_results(content, self.path)
            return schema.model_validate(migrate(name, version, content))
        except InputError:
            raise
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise self._damaged(name, error) from error

    def _damaged(self, name: str, error: Exception) -> InputError:
        if isinstance(error, OSError) and error.filename:
            fault = f"cannot be read: {error.strerror}"
        elif isinstance(error, ValidationError):
            keys = [".".join(map(str, each["loc"])) or "its entries" for each in error.errors()]
            fault = f"is damaged or not a run's: {', '.join(keys[:3])} missing or wrong"
        elif isinstance(error, KeyError):
            fault = f"is damaged or not a run's: {error} missing"
        else:
            fault = "is damaged or not a run's"
        return InputError(f"{self / name} {fault}. Restore it from a copy, or search again.")


def _outputs_key(model: str) -> str:
    return "outputs" if model == "best_estimator" else model


def save_model(model: Any, path: Path) -> None:
    with atomic_path(path) as draft:
        joblib.dump(model, draft)
