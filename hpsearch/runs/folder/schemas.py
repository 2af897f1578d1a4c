"""The typed records behind a run's JSON files. A file that does not fit its record is damaged."""

import json
from math import nan
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import to_json

from hpsearch.migrations import FORMAT_VERSION
from hpsearch.wording import number

IDENTITY_KEYS = {"data", "target", "features", "group", "order_by", "weight"}  # every run has them

TOP_CANDIDATES = 5
MAIN_PARAMS = (
    "init_mode",
    "neurons",
    "dropout_rate",
    "activation",
    "L2_regularizer",
    "epochs",
    "batch_size",
)

# A missing number is NaN in a record, and null in its file.
Value = Annotated[float, BeforeValidator(lambda value: nan if value is None else value)]
ModelSource = Literal["student", "best_estimator", "ensemble"]
Params = dict[str, Any]  # by name. A user's builder may take any values


class Schema(BaseModel):
    model_config = ConfigDict(defer_build=True)  # `predict` seldom reads any of them


class JsonFile(Schema):
    """The content of one file of a run's folder."""

    file: ClassVar[str]
    indent: ClassVar[int | None] = 2

    format_version: int = FORMAT_VERSION  # in which the file was written

    def as_json(self) -> bytes:
        return to_json(
            self.model_dump(),
            indent=self.indent,
            inf_nan_mode="null",
            fallback=lambda from_numpy: from_numpy.tolist(),
        )

    def as_dict(self) -> dict[str, Any]:
        """As `json.load` would give it."""
        return json.loads(self.as_json())


class RunRecord(JsonFile):
    """What was asked, and how the table was read."""

    file = "run.json"

    identity: Params  # what tells this run from another, such as its columns and their roles
    settings: Params  # the flags that repeat it
    fixed_params: Params
    formats: Params  # how the table was read: a `Formats`
    fitted_nothing: bool = False

    @model_validator(mode="after")
    def _names_its_data(self) -> Self:
        if not self.identity.keys() >= IDENTITY_KEYS:
            raise ValueError("the identity lacks the digest of the data, or its columns")
        return self


class CellReading(Schema):
    written: str
    read: str


class Features(Schema):
    used: dict[str, str]  # each column's kind
    screened_out: dict[str, str]  # each column's kind
    dropped: dict[str, str]  # each column's reason
    examples: dict[str, CellReading] = {}  # one cell of each feature and target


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
    mean_width: Value


class Costs(Schema):
    """With `--threshold cost=`: the price of each mistake, and mean costs of a hold-out row."""

    miss: float
    false_alarm: float
    by_model: dict[str, float]
    flag_all: float
    flag_none: float

    @property
    def sentence(self) -> str:
        return (
            f"If a miss costs {self.miss:,.10g} and a false alarm {self.false_alarm:,.10g}, the "
            f"model costs {number(self.by_model['model'], 3)} per hold-out row. Flagging every row "
            f"costs {number(self.flag_all, 3)}, and flagging none {number(self.flag_none, 3)}."
        )


class ModelRecord(Schema):
    """What model.joblib holds."""

    source: ModelSource
    reason: str  # completes "The model is ..."
    description: str  # its layers
    threshold: float | None
    n_rows: int  # that it was made from: more than `n_train` if the hold-out's are among them
    student_seconds: float  # the size of a student, which `refit` repeats


class RunSummary(JsonFile):
    """The scores and settings. docs/results.md describes each key."""

    file = "summary.json"

    task: Literal["classify", "regress"]
    data: str
    targets: list[str] = Field(min_length=1)
    classes: list[Any] | None
    class_counts: list[int] | None
    positive_class: Any
    n_rows: int
    n_rows_without_target: int
    n_train: int
    n_validation: int | None = None  # the rows of a single validation set, in place of folds
    n_repeats: int
    n_holdout: int
    n_holdout_rows_also_in_train: int
    holdout_method: str
    features: Features
    notes: list[str]
    threshold_rule: str | None  # as --threshold gave it
    threshold: float | None  # the best estimator's
    ensemble_threshold: float | None
    strategy: str
    n_candidates: int
    n_folds: int
    fits: Fits
    fixed_params: Params
    best_params: Params
    best_rank: int
    scoring: str
    metric: str
    cv_value: float
    cv_score: float
    cv_score_std: float
    model: ModelRecord | None = None  # an earlier format has only the other two
    ensemble_size: int
    ensemble_parts: int
    holdout: dict[str, dict[str, Value]]  # by model, then by metric: the searched one first
    holdout_intervals: dict[str, dict[str, tuple[Value, Value]]]
    missing_intervals: list[str] = []  # why, in sentences
    holdout_by_target: dict[str, dict[str, dict[str, Value]]] = {}  # if there are several
    verdict: str | None
    holdout_coverage: dict[str, Coverage]  # by model; empty for a classifier
    holdout_costs: Costs | None = None
    warnings: list[str]
    command: str
    seed: int
    versions: dict[str, str]
    seconds: float

    @property
    def main_model(self) -> str:
        """The key of the model that commands use by default, and that the report leads with."""
        return "model" if self.model else "best_estimator"

    @property
    def about_the_model(self) -> list[str]:
        """In sentences."""
        if self.model is None:
            return ["The model is the best estimator."]
        sentences = [f"The model is {self.model.reason}: {self.model.description}."]
        if self.model.n_rows > self.n_train:
            sentences.append(
                f"Once scored, it was trained again on all {self.model.n_rows:,} rows, since it "
                "will predict those that follow."
            )
        return sentences

    @property
    def thresholds(self) -> dict[str, float | None]:
        """By model."""
        own = {"model": self.model.threshold} if self.model else {}
        return own | {"best_estimator": self.threshold, "ensemble": self.ensemble_threshold}

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        metrics = self.holdout.get("best_estimator", {}).keys()
        if (
            not metrics
            or any(scores.keys() != metrics for scores in self.holdout.values())
            or len(self.classes or []) != len(self.class_counts or [])
        ):
            raise ValueError("the hold-out's entries do not match")
        return self


class CandidateRecord(Schema):
    params: Params  # without those that had no effect
    status: Literal["finished", "dropped", "unfinished", "failed"]
    failure: str = ""
    fold_scores: list[Value]  # higher is better
    train_score: Value = nan
    fit_seconds: Value = nan
    finished_at: Value = nan  # seconds into the search
    n_weights: int | None = None  # of its network on one fold
    training: dict[str, int] = {}  # the "epochs" and "batch_size" that a top candidate really had

    def main_params(self, fixed: Params) -> Params:
        """Those that every reader knows, in the order in which they are shown."""
        values = fixed | self.params | self.training
        return {name: values[name] for name in MAIN_PARAMS if name in values}


class SnapshotScores(Schema):
    shares: list[float]  # of the planned training
    fold_scores: list[list[Value]]  # fold × share
    kept: int  # the position of the chosen share


class LearningCurve(Schema):
    source: Literal["fold", "refit"]
    history: dict[str, list[Value]]
    kept_epoch: int
    snapshots: SnapshotScores | None = None


class ColumnEffect(Schema):
    """Mean outputs at some values of a column. The fields are those of an `Effect`."""

    column: str
    kind: str
    values: list[Any]
    means: list[list[Value]]


class Effects(Schema):
    outputs: list[str]  # the classes or the target whose means are kept
    columns: list[ColumnEffect]


class IntervalSample(Schema):
    """The first target's prediction intervals for some rows, in the order of their predictions."""

    actual: list[Value]
    low: list[Value]
    high: list[Value]


class WeakSegmentRecord(Schema):
    """Where a model does clearly worse. The fields are those of a `WeakSegment`."""

    column: str
    segment: str
    n_rows: int
    metric: str
    value: float
    elsewhere: float


class ModelDetails(Schema):
    """What one of a run's models shows on the hold-out."""

    importance: dict[str, Value]  # by column
    scoring: str | None = None  # that the importance is measured in; None is the task's loss
    effects: Effects | None = None
    intervals: IntervalSample | None = None
    over_time: ColumnEffect | None = None  # the actual and the predicted mean, with --order-by
    weak_segments: list[WeakSegmentRecord] | None = None  # None if the run did not look


class WordLists(Schema):
    """The words of a text column that most raise and lower one output, strongest first."""

    column: str
    output: str  # a class or a target
    up: list[str]
    down: list[str]


class ExplainedRow(Schema):
    """A hold-out row, with the largest contributions to the model's first explained output."""

    row: int
    is_mistake: bool  # one of the worst; otherwise it is typical
    actual: str
    output: str  # a class or a target
    base: Value
    predicted: Value
    reasons: list[str]


class Curve(Schema):
    row: int  # the candidate's position, best first
    y: list[Value]


class Points(Schema):
    x: list[Value]
    y: list[Value]


class FittedCurves(Schema):
    feature: str
    points: Points
    x: list[Value]
    curves: list[Curve]


class RunDetails(JsonFile):
    """What `refit` and the report need beside the summary."""

    file = "details.json"
    indent = None

    candidates: list[CandidateRecord] = Field(min_length=1)  # best first
    score_label: str = ""  # what their scores are called, if not by the metric's own label
    learning_curve: LearningCurve
    models: dict[str, ModelDetails]  # by their keys in the summary
    fitted_curves: FittedCurves | None
    words: list[WordLists] = []  # of the best estimator
    explained: list[ExplainedRow] = []
