"""The end of a run: choosing its model, scoring the hold-out, and writing the results."""

import logging
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from joblib import effective_n_jobs

from hpsearch.evaluation.baselines import Baselines
from hpsearch.models import Predictor
from hpsearch.runs import details, searching, summary
from hpsearch.runs.details import Finished
from hpsearch.runs.folder import files
from hpsearch.runs.folder.files import Answers, RunFolder
from hpsearch.runs.folder.schemas import ModelDetails, ModelRecord
from hpsearch.runs.jobs import job_pool
from hpsearch.runs.main_model import MainModel, checked_student, train_again, without_student
from hpsearch.runs.predicting import predictions_frame
from hpsearch.runs.request.request import Request
from hpsearch.runs.scoring import constant_outputs
from hpsearch.tables import write_csv
from hpsearch.wording import MODEL_NAMES, one_line

log = logging.getLogger("hpsearch")

Result = TypeVar("Result")


class Publisher:
    """Writes a run's files to an empty folder, the models first.

    The student trains on another core while the other two models are examined.
    """

    def __init__(
        self, folder: RunFolder, run: Finished, request: Request, warnings: list[str]
    ) -> None:
        self._folder, self._run, self._request = folder, run, request
        self._warnings = warnings
        self._student_seconds = run.budget.for_student(len(run.problem.train))
        if run.problem.n_validation and run.budget.left() < self._student_seconds:
            self._student_seconds = 0.0  # with one validation set, no time is reserved for it
        self._inspected: dict[str, ModelDetails] = {}

    def publish(self, baselines: Future[Baselines], command: str) -> None:
        folder, run, request = self._folder, self._run, self._request
        problem, others = run.problem, run.final.by_name
        for name, model in others.items():
            files.save_model(model, folder / files.MODELS[name])
        student, is_retrained = (self._student_seconds, run.seed), request.settings.holds_out_latest
        main = without_student(run.final, problem, not request.is_default, self._student_seconds)
        with job_pool(min(2, effective_n_jobs(request.settings.n_jobs))) as start:
            if not main:
                checking = start(checked_student, run.final, problem, *student)
                if is_retrained:  # most students pass, so this does not wait for the check
                    retraining = start(self._train_on_all_rows, run.final.ensemble, student)
            write_csv(searching.results_frame(run.result, problem.task), folder / files.CV_RESULTS)
            folder.write_arrays(files.SPLIT, problem.split_arrays())
            for name, model in others.items():
                self._examine(name, model)
            main = main or checking.result()
            self._examine("model", main.model)
            retrained = retraining.result() if is_retrained and main.source == "student" else None
        if is_retrained and main.source != "student":
            retrained = self._train_on_all_rows(main.model)
        record = self._save(main, retrained)
        self._write_predictions()
        folder.write(details.describe(run, self._inspected, self._optional))
        constant = constant_outputs(problem.task, problem.train, len(problem.test))
        rivals = self._optional("the baselines", baselines.result) or Baselines(
            {"constant": constant}, []
        )
        folder.write(summary.summarise(run, record, request, rivals, self._warnings, command))

    def _optional(self, subject: str, work: Callable[[], Result]) -> Result | None:
        """No fault in what only informs may cost the user the models."""
        try:
            return work()
        except Exception as error:
            self._warnings.append(
                f"The run lacks {subject} ({one_line(error)}). Its models are whole."
            )
            return None

    def _examine(self, name: str, model: Predictor) -> None:
        """Predict the hold-out, and work out what the report shows of the model."""
        run, inspected = self._run, self._inspected
        if twin := next((other for other, each in run.models.items() if each is model), None):
            run.outputs[name], inspected[name] = run.outputs[twin], inspected[twin]
        run.models[name] = model
        if not twin:
            run.outputs[name] = run.problem.task.outputs(model, run.problem.test.X)
            subject = f"the figures of the {MODEL_NAMES[name]}'s columns"
            found = self._optional(subject, lambda: details.inspect(name, run))
            inspected[name] = found or ModelDetails(importance={})

    def _train_on_all_rows(
        self, model: Predictor, student: tuple[float, int] | None = None
    ) -> Predictor | str:
        """In time order, the model learns from the hold-out too. A string says why it could not."""
        problem = self._run.problem
        try:
            found = train_again(model, problem, problem.train.followed_by(problem.test), student)
        except Exception as error:  # as from a class or a sign that only the hold-out has
            return one_line(error)
        return found[0] if found else "it collapsed"

    def _save(self, main: MainModel, retrained: Predictor | str | None) -> ModelRecord:
        problem, model, n_rows = self._run.problem, main.model, len(self._run.problem.train)
        if isinstance(retrained, Predictor):
            model, n_rows = retrained, n_rows + len(problem.test)
        elif main.source != "student":  # without time for a refit, it lacks the validation set
            n_rows = max(member.network.X_shape_[0] for _, member in model.weighted_members)
        if isinstance(retrained, str):
            self._warnings.append(
                "The model lacks the hold-out's rows, as training on all rows failed "
                f"({retrained})."
            )
        files.save_model(model, self._folder / files.MODEL)
        return ModelRecord(
            source=main.source,
            reason=main.reason,
            description=model.describe(),
            threshold=model.threshold,
            n_rows=n_rows,
            student_seconds=self._student_seconds,
        )

    def _write_predictions(self) -> None:
        """As tables for the user, and as exact numbers for the report."""
        folder, run = self._folder, self._run
        task, test, held_out = run.problem.task, run.problem.test, run.final.held_out
        for file, name, (rows, outputs) in (
            (files.MODEL_PREDICTIONS, "model", (test, run.outputs["model"])),
            (files.PREDICTIONS, "best_estimator", (test, run.outputs["best_estimator"])),
            (files.OOF_PREDICTIONS, "best_estimator", held_out["best_estimator"]),
        ):
            deciding = task.deciding_at(run.models[name].threshold)
            write_csv(predictions_frame(deciding, rows.X.index, outputs, rows.y), folder / file)
        folder.write_holdout(task.as_numbers(test.y), test.weights, **run.outputs)
        # A student has no folds of its own. It is calibrated by its teacher's.
        is_best = run.models["model"] is run.models["best_estimator"]
        held_out = held_out | {"model": held_out["best_estimator" if is_best else "ensemble"]}
        folder.write_out_of_fold(
            {
                name: Answers(task.as_numbers(rows.y), outputs, rows.weights)
                for name, (rows, outputs) in held_out.items()
            }
        )
