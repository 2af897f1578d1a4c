"""Which columns are text, and their inputs: labels, numbers and terms."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from hpsearch.description.features import Feature
from hpsearch.features.kinds.base import (
    ColumnKind,
    Columns,
    Encoding,
    FitOptions,
    GraphInputs,
    Labelling,
    Traced,
)
from hpsearch.features.kinds.categories import (
    FEW_LEVELS,
    MANY_LABELS,
    MAX_LEVELS,
    MIN_EMBEDDED_ROWS,
    MISSING,
    Labels,
    OneHotEncoding,
    TargetEncoding,
    fit_category,
    label_for_pairs,
    repeats_labels,
)
from hpsearch.features.kinds.numbers import (
    NumberEncoding,
    NumberSummary,
    scale_softly,
    trace_numbers,
)
from hpsearch.features.kinds.summaries import ColumnSummary, Finding, some_rows
from hpsearch.features.kinds.text.corpus import MAX_SHORT, SAMPLE_STRINGS, Texts
from hpsearch.features.kinds.text.projections import CrossFitting
from hpsearch.features.kinds.text.terms import TermEncoding, Vocabulary, fit_terms, regressions_for
from hpsearch.features.kinds.tokens import (
    MAX_CHARACTERS,
    alphabet,
    folded,
    numbers_in,
)
from hpsearch.features.targets import Targets
from hpsearch.tables.names import IDENTIFIER_NAME
from hpsearch.tables.values.numbers import CODE, PATTERNS

MIN_SHARING = 1 / 3  # of a text column's strings have a word in common with others
MIN_REPEATED = 0.25  # of the rows have a repeated string, if the column is also a category
MIN_ROWS_PER_CODE = 20  # with so many on average, a column's numbers may be codes

PLAIN_NUMBER = re.compile(r"[-+<>≤≥~ ]*[.,]?[0-9][0-9.,]*(e[-+][0-9]+)?")
NUMBER_WITH_UNIT = re.compile(
    r"(?<![^\W_])[0-9][0-9.,]*\s?([^\W\d_]|[%°'\"])|[0-9]\.[0-9]|[$€£¥][0-9]"
    r"|^[0-9,]+[-–/:~][0-9,]+$"  # a range or a ratio, such as a blood pressure of 120/80
)


class TellingTerms(NamedTuple):
    """The terms that most raise and lower a score, strongest first, each with its weight."""

    column: str
    target: int  # a position among the targets
    label: str | None  # the class that the score is about; None for a number
    up: list[tuple[str, float]]
    down: list[tuple[str, float]]


@dataclass(frozen=True)
class _PreparedParts:
    parts: list[np.ndarray]

    def __getitem__(self, rows: slice) -> list[np.ndarray]:
        return [part[rows] for part in self.parts]


@dataclass(frozen=True)
class TextEncoding(Encoding):
    """A text's inputs, in this order: as a category, its first numbers, and its terms."""

    category: OneHotEncoding | TargetEncoding | None
    numbers: tuple[NumberEncoding, ...]
    decimal: str
    words: TermEncoding | None

    @property
    def width(self) -> int:
        return sum(part.width for part in self._parts)

    @property
    def label_encoding(self) -> Encoding | None:
        return self.category

    @property
    def labels(self) -> tuple[str, ...]:
        return self.category.labels if self.category else ()

    @property
    def terms(self) -> tuple[str, ...]:
        return self.words.vocabulary.terms if self.words else ()

    def features(self, column: str) -> list[Feature]:
        features = self.category.features(column) if self.category else []
        for at, number in enumerate(self.numbers, start=1):
            features += (
                replace(f, column=column) for f in number.features(f"{column}_number_{at}")
            )
        return features + (self.words.features(column) if self.words else [])

    def prepare(self, labels: Labels, targets: Targets | None = None) -> _PreparedParts:
        texts = Texts.from_labels(labels)
        parts = [self.category.prepare(texts, targets)] if self.category else []
        if self.numbers:
            parts += list(texts.numbers(self.decimal).T[: len(self.numbers)])
        return _PreparedParts(parts + ([self.words.prepare(texts, targets)] if self.words else []))

    def write(self, prepared: Any, out: np.ndarray) -> None:
        start = 0
        for part, values in zip(self._parts, prepared, strict=True):
            part.write(values, out[start : start + part.width])
            start += part.width

    def telling_terms(self, column: str, most: int) -> Iterator[TellingTerms]:
        if not self.words:
            return
        for weights, meaning in zip(self.words.table.T, self.words.meanings, strict=False):
            ranked = [(self.terms[at], float(weights[at])) for at in weights.argsort(kind="stable")]
            up = [(term, weight) for term, weight in ranked[::-1][:most] if weight > 0]
            down = [(term, weight) for term, weight in ranked[:most] if weight < 0]
            yield TellingTerms(column, *meaning, up, down)

    @cached_property
    def _parts(self) -> list[Encoding]:
        return [part for part in (self.category, *self.numbers, self.words) if part]


@dataclass(frozen=True)
class TextSummary(ColumnSummary):
    words: tuple[str, ...]  # the vocabulary's; none if the terms are not used
    n_strange: int  # of `n_rows` new rows, this many are expected to be mostly other words
    number: NumberSummary | None  # for a column that is mostly plain numbers
    decimal: str

    @classmethod
    def of(cls, texts: Texts, encoding: TextEncoding) -> Self:
        n_missing, number = int((~texts.is_present).sum()), None
        if _is_mostly_numbers(texts.sample):
            number = NumberSummary.of(texts.numbers(encoding.decimal)[:, 0])
        words: tuple[str, ...] = ()
        n_strange = 0
        if encoding.words:
            words = encoding.words.vocabulary.words
            # Leave-one-out: the rarest words would be unknown without the row that has them.
            idf = encoding.words.vocabulary.idf[: len(words)]
            sure = {word for word, is_sure in zip(words, idf < idf.max(), strict=True) if is_sure}
            n_strange = _count_strange(texts, sure)
        # At least one, so that a few odd rows among many are no surprise.
        return cls(len(texts), n_missing, words, max(1, n_strange), number, encoding.decimal)

    def findings(self, labels: Labels) -> list[Finding]:
        texts = Texts.from_labels(labels)
        if self.number:
            return self.number.findings(texts.numbers(self.decimal)[:, 0])
        findings = self._missing_findings(int((~texts.is_present).sum()), len(texts))
        n_strange = _count_strange(texts, self._known) if self.words else 0
        rows = some_rows(n_strange, len(texts))
        phrase = f"has mostly words that training rarely or never had in {rows}"
        return findings + self._excess(phrase, n_strange, len(texts), self.n_strange)

    @cached_property
    def _known(self) -> set[str]:
        return set(self.words)


class TextKind(ColumnKind):
    is_string = True
    screens_itself = True
    read_as = "text"
    export_form = 'text, as strings with "" for a missing value'
    stored_types: ClassVar = {
        "text": TextEncoding,
        "terms": TermEncoding,
        "vocabulary": Vocabulary,
        "text_summary": TextSummary,
    }

    def suits(self, column: pd.Series) -> bool:
        if column.dtype.kind != "O":
            return False
        counts = column.value_counts(sort=False).loc[lambda count: count > 0]
        if len(counts) < FEW_LEVELS:
            return False
        strings = [str(each) for each in counts.index[:: 1 + len(counts) // SAMPLE_STRINGS]]
        is_named_id = IDENTIFIER_NAME.fullmatch(str(column.name))
        if _is_mostly_numbers(strings):
            has_word = any(not PLAIN_NUMBER.fullmatch(str(each)) for each in counts.index)
            # The word that made text of a column of numbers may be in a row that is held out.
            are_labels = column.dtype == "category" or _are_codes(strings)
            return (has_word or not are_labels) and not is_named_id
        if repeats_labels(len(counts), counts.sum()):
            # Words help only with rare labels. A label in snake_case is a code, and one word.
            strings = [each.replace("_", "") for each in strings]
            has_rare_labels = (counts < MIN_EMBEDDED_ROWS).sum() > MANY_LABELS
            return has_rare_labels and (_share_words(strings) or _hold_quantities(strings))
        has_spaces = sum(" " in each.strip() for each in strings) > len(strings) / 2
        return not is_named_id and (
            has_spaces or _share_words(strings) or _hold_quantities(strings)
        )

    def notes(self, column: pd.Series) -> list[str]:
        counts = column.value_counts(sort=False)
        n_long = sum(n for each, n in counts.items() if len(str(each)) > MAX_CHARACTERS)
        note = (
            f"Only the first {MAX_CHARACTERS:,} characters of a text are read. {column.name!r} is "
            f"longer in {some_rows(n_long, len(column))}."
        )
        return [note] if n_long else []

    def parse(self, column: pd.Series, missing: Collection[str]) -> Texts:
        return Texts.of(column, missing)

    def fit(self, columns: Columns, options: FitOptions) -> Mapping[str, Encoding]:
        """A column that says nothing about the targets gets no encoding."""
        prose = {name: c for name, c in columns.items() if not _is_mostly_numbers(c.sample)}
        targets, others = options.targets, options.other_inputs() if prose else None
        regressions = regressions_for(targets, others, len(prose)) if targets and prose else []

        def encodings(keep_all: bool) -> dict[str, TextEncoding]:
            words = fit_terms(prose, regressions, targets, keep_all) if prose else {}
            fitted = {}
            for name, texts in columns.items():
                decimal = options.decimals.get(name) or _decimal_mark(texts.sample)
                is_vouched_for = keep_all or name in words or name not in prose
                numbers = _fit_numbers(texts, decimal, options)
                if not (is_vouched_for or _bear_on_targets(numbers, texts, decimal, regressions)):
                    numbers = ()
                category = _fit_labels(texts, options)
                fitted[name] = TextEncoding(category, numbers, decimal, words.get(name))
            return {name: each for name, each in fitted.items() if each.width}

        fitted = encodings(keep_all=not targets)
        if fitted or others is not None:
            return fitted
        # A network needs some input, even if none is of use.
        return encodings(keep_all=True) or {
            name: TextEncoding(OneHotEncoding((), has_other=True), (), ".", None)
            for name in columns
        }

    def labellings(self, texts: Texts, options: FitOptions) -> list[Labelling]:
        return label_for_pairs(texts, options, min_rows=2) if _has_repeats(texts) else []

    def summarise(self, texts: Texts, encoding: TextEncoding) -> TextSummary:
        return TextSummary.of(texts, encoding)

    def trace(
        self, inputs: GraphInputs, encodings: Mapping[str, TextEncoding], missing: Collection[str]
    ) -> Iterator[Traced]:
        for name, text in encodings.items():
            start = 0
            if text.category:
                start = text.category.width
                places = [(name, at) for at in range(start)]
                yield text.category.trace(inputs.look_up(name, text.category)), places
            for at, number in enumerate(text.numbers):
                values = inputs.numbers_in(name, len(text.numbers), text.decimal).take([at], axis=1)
                for array, own in trace_numbers(values, {name: number}, missing):
                    yield array, [(name, start + place) for _, place in own]
                start += number.width
            if text.words:
                places = [(name, at) for at in range(start, text.width)]
                yield text.words.trace(inputs.count_terms(name, text.terms)), places


def _fit_labels(texts: Texts, options: FitOptions) -> OneHotEncoding | TargetEncoding | None:
    """The column as a category, as far as its strings repeat."""
    counts = texts.counts
    if _is_mostly_numbers(texts.sample) and len(counts) * MIN_ROWS_PER_CODE > len(texts):
        ranked = (text for text, n in counts.most_common() if text and n > 1)
        words = [text for text in ranked if not PLAIN_NUMBER.fullmatch(text)][:MAX_LEVELS]
        return OneHotEncoding(tuple(sorted(words)), has_other=False) if words else None
    if _has_repeats(texts):
        return fit_category(texts, options)
    return OneHotEncoding((MISSING,), has_other=False) if counts[MISSING] else None


def _has_repeats(texts: Texts) -> bool:
    n_repeated = sum(n for text, n in texts.counts.items() if text and n > 1)
    return bool(n_repeated >= MIN_REPEATED * texts.is_present.sum())


def _fit_numbers(texts: Texts, decimal: str, options: FitOptions) -> tuple[NumberEncoding, ...]:
    """The first number, the second and so on, as long as most strings have one."""
    sample = texts.sample
    is_short = sum(len(each) <= MAX_SHORT for each in sample) > len(sample) / 2
    n_numbers = is_short * int(
        (np.isfinite(numbers_in(sample, decimal)).sum(0) > len(sample) / 2).sum()
    )
    if len(set(filter(PLAIN_NUMBER.fullmatch, sample))) > FEW_LEVELS:
        n_numbers = max(n_numbers, 1)  # such as prices, where most rows say "ask"
    columns = texts.numbers(decimal).T[:n_numbers] if n_numbers else ()
    return tuple(NumberEncoding.fit(each, options.scaling, 0, options.targets) for each in columns)


def _bear_on_targets(
    numbers: Sequence[NumberEncoding],
    texts: Texts,
    decimal: str,
    regressions: Sequence[CrossFitting],
) -> bool:
    for at, number in enumerate(numbers):
        scaled = np.nan_to_num(scale_softly(texts.numbers(decimal)[:, at], *number.scale))
        if any(regression.correlates_with(scaled) for regression in regressions):
            return True
    return False


def _count_strange(texts: Texts, known: Collection[str]) -> int:
    """The number of rows in which most tokens are not known."""
    words, ids, starts = texts.corpus.tokens
    excess = np.array([0, *(-1 if word in known else 1 for word in words[1:])], np.int16)
    return int((np.add.reduceat(excess[ids], starts[:-1], dtype=np.int16) > 0)[texts.codes].sum())


def _decimal_mark(strings: Sequence[str]) -> str:
    """The mark that is more often followed by other than three digits."""
    marks = re.findall(r"[0-9]([.,])(?![0-9]{3}\b)[0-9]+(?![.,]?[0-9])", " ".join(strings))
    return max(".,", key=marks.count)


def _is_mostly_numbers(strings: Sequence[str]) -> bool:
    return sum(bool(PLAIN_NUMBER.fullmatch(each)) for each in strings) > len(strings) / 2


def _are_codes(strings: Sequence[str]) -> bool:
    """Whether strings of digits and marks are names, such as 007 or 10.0.0.1, and no amounts."""
    amount = re.compile("|".join(PATTERNS.values()))
    n_amounts = sum(bool(amount.fullmatch(each)) for each in strings)
    return n_amounts < len(strings) / 2 or any(re.fullmatch(CODE, each) for each in strings)


def _share_words(strings: Sequence[str]) -> bool:
    """Whether many strings have a word that some others have too. Identifiers and hashes do not."""
    _, letters, separators = alphabet()
    word = re.compile(f"[{letters}0-9]+|[^{re.escape(separators)}]")
    bags = [set(word.findall(folded(each))) for each in strings]
    counts = Counter(each for bag in bags for each in bag if not each.isdigit())
    least, most = max(2, len(bags) / 200), 0.9 * len(bags)
    shared = {each for each, n in counts.items() if least <= n <= most}
    return sum(len(bag) > 1 and bool(bag & shared) for bag in bags) >= MIN_SHARING * len(bags)


def _hold_quantities(strings: Sequence[str]) -> bool:
    """Whether most strings are like "2h 50m": numbers with units, in a few patterns."""
    patterns = Counter(re.sub("[0-9]+", "0", s) for s in strings if NUMBER_WITH_UNIT.search(s))
    return sum(n for _, n in patterns.most_common(20) if n > 2) > len(strings) / 2
