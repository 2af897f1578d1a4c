"""A finished run's summary.json."""

import platform
from importlib.metadata import version

import numpy as np

from hpsearch import __version__
from hpsearch.evaluation.baselines import Baselines
from hpsearch.evaluation.thresholds import ThresholdRule
from hpsearch.features import count_shared_rows
from hpsearch.runs import decisions
from hpsearch.runs.data.overview import holdout_method
from hpsearch.runs.details import Finished
from hpsearch.runs.folder.files import MODELS
from hpsearch.runs.folder.schemas import CellReading, Costs, Features, Fits, ModelRecord, RunSummary
from hpsearch.runs.model import plain
from hpsearch.runs.request.request import Request
from hpsearch.runs.scoring import score_holdout

LIBRARIES = ("keras", "numba", "numpy", "optuna", "pandas", "scikit-learn", "scipy")


def summarise(
    run: Finished,
    record: ModelRecord,
    request: Request,
    baselines: Baselines,
    warnings: list[str],
    command: str,
) -> RunSummary:
    settings, problem, final = request.settings, run.problem, run.final
    task, train, test, columns = problem.task, problem.train, problem.test, problem.columns
    models, metric = {name: run.models[name] for name in MODELS}, task.metric
    winner, used = run.result.ranked[final.best.rank - 1], final.best.model.used_columns
    thresholds = {name: model.threshold for name, model in models.items()}
    coverage = {
        name: found
        for name, model in models.items()
        if (found := decisions.coverage(model, test, run.outputs[name]))
    }
    warnings = warnings + decisions.coverage_warnings(coverage, len(test))
    shifts = final.ensemble.check(test.X) if settings.test else []
    in_test_file = [f"In {settings.test}: {shift}" for shift in shifts]
    features = list(columns.used)
    return RunSummary(
        task=settings.task,
        data=settings.data,
        targets=task.targets,
        **task.summarise(np.concatenate([train.y, test.y])),
        n_rows=problem.n_rows,
        n_rows_without_target=problem.n_without_target,
        n_train=len(train),
        n_validation=problem.n_validation,
        n_repeats=problem.n_repeats,
        n_holdout=len(test),
        n_holdout_rows_also_in_train=count_shared_rows(train.X[features], test.X[features]),
        holdout_method=holdout_method(settings, problem.roles.group),
        features=Features(
            used=used,
            screened_out={name: kind for name, kind in columns.used.items() if name not in used},
            dropped=columns.dropped,
            examples={name: CellReading(**each) for name, each in problem.examples.items()},
        ),
        notes=problem.notes,
        threshold_rule=settings.threshold,
        threshold=thresholds["best_estimator"],
        ensemble_threshold=thresholds["ensemble"],
        strategy=settings.strategy,
        n_candidates=len(run.result.candidates),
        n_folds=len(problem.folds),
        fits=Fits(**run.result.fits),
        fixed_params=request.space.fixed,
        best_params=plain(winner.active_params),
        best_rank=final.best.rank,
        scoring=metric.scoring,
        metric=metric.name,
        cv_value=metric.sign * winner.score,
        cv_score=winner.score,
        cv_score_std=float(np.std(winner.fold_scores)),
        model=record,
        ensemble_size=len(final.ensemble.members_),
        ensemble_parts=len(final.blend),
        **score_holdout(
            {name: run.outputs[name] for name in models} | baselines.outputs, problem, models
        ),
        holdout_coverage=coverage,
        holdout_costs=_costs(run, decisions.read_threshold(settings.threshold, problem)),
        warnings=warnings + in_test_file + final.best.warnings + baselines.warnings,
        command=command,
        seed=run.seed,
        versions=_versions(),
        seconds=round(run.budget.elapsed(), 2),
    )


def _costs(run: Finished, rule: ThresholdRule | None) -> Costs | None:
    if rule is None or rule.kind != "cost":
        return None
    task, test = run.problem.task, run.problem.test
    is_positive, miss = test.y == task.positive_class, rule.amount * rule.false_alarm

    def cost(is_flagged: np.ndarray | bool) -> float:
        prices = np.where(is_positive, miss, rule.false_alarm)
        return float(np.average(prices * (is_flagged != is_positive), weights=test.weights))

    by_model = {
        name: cost(model.task.predictions(run.outputs[name]) == task.positive_class)
        for name, model in run.models.items()
    }
    return Costs(
        miss=miss,
        false_alarm=rule.false_alarm,
        by_model=by_model,
        flag_all=cost(True),
        flag_none=cost(False),
    )


def _versions() -> dict[str, str]:
    ours = {"hpsearch": __version__, "python": platform.python_version()}
    return ours | {name: version(name) for name in LIBRARIES}
