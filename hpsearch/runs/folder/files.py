"""A run's folder: its files, and the rule that one run never replaces another."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
from filelock import FileLock, Timeout
from pydantic_core import to_json

from hpsearch.errors import InputError
from hpsearch.files import DRAFT_PREFIX, atomic_path
from hpsearch.persistence import FORMAT_VERSION, check_format

RUN = "run.json"  # what was asked; written first
SUMMARY = "summary.json"  # written last, so it marks a finished run
DETAILS = "details.json"
CV_RESULTS = "cv_results.csv"
INTERRUPTED_RESULTS = "cv_results_interrupted.csv"
BEST_ESTIMATOR = "best_estimator.joblib"
ENSEMBLE = "ensemble.joblib"
PREDICTIONS = "holdout_predictions.csv"
REPORT = "report.html"
STORE = "store"
NEW_RESULTS = ".new-results"
RESULTS = (
    SUMMARY,
    DETAILS,
    CV_RESULTS,
    INTERRUPTED_RESULTS,
    BEST_ESTIMATOR,
    ENSEMBLE,
    PREDICTIONS,
    REPORT,
)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def named_after(cls, data: str, digest: str) -> "RunFolder":
        name = re.sub(r"[^\w-]+", "-", Path(data).name.partition(".")[0]).strip("-")[:40]
        return cls(Path("results") / f"{name or 'table'}-{digest[:8]}")

    @classmethod
    def finished(cls, path: Path) -> "RunFolder":
        if not (path / SUMMARY).is_file():
            remedy = "Run its command again to finish it." if (path / RUN).is_file() else ""
            raise InputError(f"{path} holds no finished run: it has no {SUMMARY}. {remedy}".strip())
        return cls(path)

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    def read_json(self, name: str) -> dict[str, Any]:
        try:
            content: dict[str, Any] = json.loads((self / name).read_bytes())
            version = content["format_version"]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self / name} is missing, damaged or not a run's.") from error
        check_format(version, str(self / name))
        return content

    def write_json(self, name: str, content: dict[str, Any]) -> None:
        text = to_json(
            {"format_version": FORMAT_VERSION, **content},
            indent=None if name == DETAILS else 2,
            inf_nan_mode="null",
            fallback=lambda array: array.tolist(),
        )
        with atomic_path(self / name) as draft:
            draft.write_bytes(text + b"\n")

    def check_spares(self, *inputs: str | None) -> None:
        """Refuse the folder if a run in it would replace an input, or take over a user's folder."""
        written = {(self / name).resolve() for name in (RUN, *RESULTS)}
        for given in filter(None, inputs):
            if Path(given).expanduser().resolve() in written:
                raise InputError(f"The run would replace {given}. Give another --out.")
        if (self / STORE).exists() and not (self / RUN).exists():
            raise InputError(f"{self / STORE} is not a run's. Move it, or give another --out.")

    @contextmanager
    def new_results(self) -> Iterator["RunFolder"]:
        """A folder to write results to. Earlier ones stay whole until all of these are on disk."""
        draft = RunFolder(self / NEW_RESULTS)
        draft.path.mkdir(exist_ok=True)
        try:
            yield draft
            for stale in (SUMMARY, REPORT, INTERRUPTED_RESULTS):
                (self / stale).unlink(missing_ok=True)
            for name in reversed(RESULTS):  # the summary last
                if (draft / name).exists():
                    (draft / name).replace(self / name)
        finally:
            shutil.rmtree(draft.path, ignore_errors=True)

    @contextmanager
    def claimed(self, run: dict[str, Any], overwrite: bool) -> Iterator[None]:
        """Take the folder for this run, alone. `run["identity"]` tells it from other runs."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Give --out a folder.")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self / ".lock").acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another hpsearch command is writing {self.path}. Wait, or give another --out."
            ) from None
        with lock:
            if difference := self._difference(run["identity"]):
                if not overwrite:
                    raise InputError(
                        f"{self.path} holds another run ({difference}). Give another --out, or "
                        "add --overwrite to replace it."
                    )
                self._clear()
            for draft in self.path.glob(f"{DRAFT_PREFIX}*"):
                draft.unlink()
            self.write_json(RUN, run)
            yield

    def _difference(self, identity: dict[str, Any]) -> str | None:
        if not any((self / name).exists() for name in (RUN, STORE, *RESULTS)):
            return None
        try:
            theirs, ours = self.read_json(RUN)["identity"], json.loads(to_json(identity))
        except (InputError, KeyError):
            return f"it has files of a run's names, and no {RUN} that can be read"
        changed = sorted(key for key in theirs | ours if theirs.get(key) != ours.get(key))
        return f"it differs in: {', '.join(changed)}" if changed else None

    def _clear(self) -> None:
        for name in RESULTS:
            (self / name).unlink(missing_ok=True)
        shutil.rmtree(self / STORE, ignore_errors=True)


def save_model(model: Any, path: Path) -> None:
    with atomic_path(path) as draft:
        joblib.dump(model, draft)
