"""What a run's JSON files must hold. A file that lacks any of it is refused as damaged."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Value = float | None  # JSON has no NaN


class Schema(BaseModel):
    model_config = ConfigDict(defer_build=True)  # `predict` seldom reads any of them


class Identity(Schema):
    data: str


class RunRecord(Schema):
    """run.json"""

    identity: Identity
    settings: dict[str, Any]
    fixed_params: dict[str, Any]
    fitted_nothing: bool = False


class Features(Schema):
    used: dict[str, str]
    screened_out: dict[str, str]
    dropped: dict[str, str]


class Fits(Schema):
    trained: int
    reused: int
    failed: int


class Coverage(Schema):
    """Of prediction intervals on the hold-out. The halves are the lower and higher predictions."""

    level: float
    coverage: float
    lower_half: float
    upper_half: float
    mean_width: float


class Summary(Schema):
    """summary.json"""

    task: Literal["classify", "regress"]
    data: str
    targets: list[str] = Field(min_length=1)
    classes: list[Any] | None
    class_counts: list[int] | None
    positive_class: Any
    threshold_rule: str | None  # as --threshold gave it
    threshold: float | None  # the best estimator's
    ensemble_threshold: float | None
    n_rows: int
    n_rows_without_target: int
    n_train: int
    fold_share: float
    n_repeats: int
    n_holdout: int
    n_holdout_rows_also_in_train: int
    holdout_method: str
    features: Features
    notes: list[str]
    strategy: str
    n_candidates: int
    n_folds: int
    fits: Fits
    fixed_params: dict[str, Any]
    best_params: dict[str, Any]
    best_rank: int
    scoring: str
    metric: str
    cv_value: float
    cv_score: float
    ensemble_size: int
    ensemble_parts: int
    holdout: dict[str, dict[str, Value]]  # by model, then by metric: the searched one first
    holdout_intervals: dict[str, dict[str, tuple[Value, Value]]]
    holdout_coverage: dict[str, Coverage]  # by model; empty for a classifier
    verdict: str | None
    warnings: list[str]
    command: str
    seed: int
    versions: dict[str, str]
    seconds: float

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        metrics = self.holdout.get("best_estimator", {}).keys()
        headline = "accuracy" if self.task == "classify" else "rmse"
        if (
            any(scores.keys() != metrics for scores in self.holdout.values())
            or headline not in metrics & self.holdout_intervals.get("best_estimator", {}).keys()
            or len(self.classes or []) != len(self.class_counts or [])
            or bool(self.classes) != (self.task == "classify")
        ):
            raise ValueError("the hold-out's entries do not match")
        return self


class Candidate(Schema):
    params: dict[str, Any]
    status: Literal["finished", "dropped", "unfinished", "failed"]
    failure: str
    fold_scores: list[Value]
    train_score: Value
    fit_seconds: Value
    finished_at: Value


class LearningCurve(Schema):
    source: Literal["fold", "refit"]
    history: dict[str, list[Value]]
    kept_epoch: int


class Curve(Schema):
    row: int
    y: list[Value]


class Points(Schema):
    x: list[Value]
    y: list[Value]


class FittedCurves(Schema):
    feature: str
    points: Points
    x: list[Value]
    curves: list[Curve]


class Details(Schema):
    """details.json"""

    candidates: list[Candidate] = Field(min_length=1)
    learning_curve: LearningCurve
    importance: dict[str, Value]
    fitted_curves: FittedCurves | None
