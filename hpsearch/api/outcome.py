"""What a finished run shows, as text or as HTML: its candidates, its scores and what to do next."""

from html import escape

import numpy as np
import pandas as pd
from rich.console import Console
from rich.table import Table

from hpsearch.metrics import Metric
from hpsearch.runs.folder import files
from hpsearch.runs.folder.files import RunFolder
from hpsearch.runs.folder.schemas import MAIN_PARAMS, TOP_CANDIDATES
from hpsearch.wording import MODEL_NAMES, counted, printable, quoted, setting, shortened

MAX_OTHER_PARAMS = 3  # more are left to cv_results.csv
WIDTH = 200  # of text that goes to no terminal

Rows = list[list[str]]  # a table, headers first


class Outcome:
    """A finished run, as the terminal and a notebook show it."""

    def __init__(self, folder: RunFolder) -> None:
        self._path = folder.path
        self._summary = folder.read_summary()
        self._details = folder.read_details()
        self._has_own_builder = bool(folder.read_record().settings.get("model"))
        self._metric = Metric(self._summary.scoring)
        self._top = [c for c in self._details.candidates[:TOP_CANDIDATES] if c.status == "finished"]
        others = {name for each in self._top for name in each.params} - {*MAIN_PARAMS, "stop_at"}
        self._other_params = sorted(others, key=str.lower)

    def as_text(self, program: str | None = None) -> str:
        """`program` starts each suggested command. Without it, they are calls in Python."""
        candidates, holdout = (f"{title}\n{table_text(rows)}" for title, rows in self._tables())
        advice = "\n  ".join([self._advice(), *self._next_steps(program)])
        return "\n\n".join(
            [
                "\n".join([candidates, *self._left_out()]),
                "\n".join([holdout, *self._remarks()]),
                advice,
            ]
        )

    def as_html(self) -> str:
        def table(rows: Rows) -> str:
            return pd.DataFrame(rows[1:], columns=rows[0]).to_html(index=False, border=0)

        steps = "\n".join(self._next_steps(program=None))
        candidates, holdout = (f"<p>{escape(t)}</p>{table(rows)}" for t, rows in self._tables())
        candidates += "".join(f"<p>{escape(line)}</p>" for line in self._left_out())
        remarks = self._remarks()
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'  # a label may hold dollar signs
            f"<p><b>{escape(self._advice())}</b></p><pre>{escape(steps)}</pre>{holdout}"
            f"{''.join(f'<p>{escape(remark)}</p>' for remark in remarks)}{candidates}</div>"
        )

    def _tables(self) -> list[tuple[str, Rows]]:
        summary = self._summary
        fits, positive = summary.fits, summary.positive_class
        about = "" if positive is None else f" (the positive class is {printable(positive)})"
        n_rows = summary.n_validation
        how = f"on {n_rows:,} validation rows" if n_rows else "by cross-validation"
        return [
            (
                f"The best of {counted(summary.n_candidates, 'candidate')}, {how} "
                f"({fits.trained} fits trained, {fits.reused} reused, "
                f"{fits.failed} failed):",
                self._top_table(),
            ),
            (
                f"On {summary.n_holdout:,} hold-out rows, with 95% intervals{about}:",
                self._holdout_table(),
            ),
        ]

    def _top_table(self) -> Rows:
        """One column per candidate: there are more parameters than fit across a terminal."""
        top = self._top
        values = (self._metric.sign * np.mean(each.fold_scores) for each in top)
        rows = [
            ["rank", *map(str, range(1, len(top) + 1))],
            [self._details.score_label or self._metric.label, *map(cell, values)],
        ]
        if not self._summary.n_validation:
            rows.append(["  ± over folds", *(cell(np.std(c.fold_scores).item(), 2) for c in top)])
        shown = [c.params | c.main_params(self._summary.fixed_params) for c in top]
        for name in (*MAIN_PARAMS, *([] if self._left_out() else self._other_params)):
            if any(name in each for each in shown):
                rows.append([name, *(setting(each.get(name, "")) for each in shown)])
        return [list(map(printable, row)) for row in rows]

    def _left_out(self) -> list[str]:
        if len(self._other_params) <= MAX_OTHER_PARAMS:
            return []
        wrapper = {"classify": "KerasClassifier", "regress": "KerasRegressor"}[self._summary.task]
        return [
            f"{len(self._other_params)} more parameters are in {files.CV_RESULTS}. "
            f"help(hpsearch.{wrapper}) explains them."
        ]

    def _holdout_table(self) -> Rows:
        scores = self._summary.holdout
        rows = [["", *(MODEL_NAMES[model] for model in scores)]]
        with_interval = {"accuracy", "r2", self._metric.name}
        if self._summary.threshold is not None:
            with_interval |= {"precision", "recall"}
        for name in scores["best_estimator"]:
            rows.append([Metric.named(name).label, *(cell(each[name]) for each in scores.values())])
            if name in with_interval and (
                interval := self._interval(self._summary.main_model, name)
            ):
                rows.append(["", interval, *[""] * (len(scores) - 1)])
            for target, by_model in self._summary.holdout_by_target.items():
                values = (cell(by_model[model].get(name)) for model in scores)
                rows.append([f"  {shortened(target, 24)}", *values])
        return rows

    def _interval(self, model: str, metric: str) -> str:
        """Empty if there is none."""
        bounds = self._summary.holdout_intervals.get(model, {}).get(metric, ())
        return " to ".join(cell(end, 3) for end in bounds if not np.isnan(end))

    def _remarks(self) -> list[str]:
        summary = self._summary
        remarks = [*summary.missing_intervals, *filter(None, [summary.verdict])]
        if (threshold := summary.thresholds[summary.main_model]) is not None:
            remarks += [
                f"For --threshold {summary.threshold_rule}, the model predicts "
                f"{summary.positive_class} from a probability of {threshold:.3g}.",
                "The linear model and the trees flag as many rows as the model.",
            ]
        if summary.holdout_costs:
            remarks.append(summary.holdout_costs.sentence)
        if covered := summary.holdout_coverage.get(summary.main_model):
            remarks.append(
                f"The model's {covered.level:.0%} prediction intervals cover "
                f"{covered.coverage:.1%} of the hold-out."
            )
        used, screened_out = summary.features.used, summary.features.screened_out
        if screened_out:
            remarks.append(
                f"The best estimator uses {len(used)} of the {len(used) + len(screened_out)} "
                "features, and screened out the rest."
            )
        if shared := summary.n_holdout_rows_also_in_train:
            remarks.append(f"{shared:,} hold-out rows have the same features as a training row.")
        remarks += [f"Warning: {each}" for each in summary.warnings]
        return list(
            map(printable, [*remarks, f"Saved in {self._path}. Open {files.REPORT} there."])
        )

    def _advice(self) -> str:
        summary, metric, name = self._summary, self._metric, self._summary.main_model
        score = cell(summary.holdout[name].get(metric.name))
        if interval := self._interval(name, metric.name):
            score += f" (95% interval {interval})"
        return "\n".join(
            [
                *map(printable, summary.about_the_model),
                f"Its hold-out {metric.label} is {score}. Next:",
            ]
        )

    def _next_steps(self, program: str | None) -> list[str]:
        # ONNX holds only what runs compiled, and a user's builder may make anything.
        file = "model.keras" if self._has_own_builder else "model.onnx"
        if program is None:
            return ["run.predict(new_rows)", "run.evaluate(labelled_rows)", f'run.export("{file}")']
        folder = quoted(self._path.as_posix())
        return [
            f"{program} predict {folder} NEW_ROWS.csv --out predictions.csv",
            f"{program} evaluate {folder} LABELLED_ROWS.csv",
            f"{program} export {folder} --out {file}",
        ]


def table_text(rows: Rows) -> str:
    """As wide as the terminal at most."""
    table = Table(*rows[0], box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows[1:]:
        table.add_row(*row)
    screen = Console(markup=False, emoji=False, highlight=False, force_jupyter=False)
    options = screen.options.update(width=screen.width if screen.is_terminal else WIDTH)
    lines = screen.render_lines(table, options, pad=False)
    return "\n".join("".join(piece.text for piece in line).rstrip() for line in lines)


def cell(value: float | None, digits: int = 4) -> str:
    """A number in a table. It is plain ASCII, for a program that reads the output."""
    if value is None or np.isnan(value):
        return "-"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"
