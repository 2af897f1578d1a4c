"""The terms of a text as a few inputs. A term is a token, or two tokens in a row.

A text is first a TF-IDF vector. Its inputs are that vector's main components, and its scores:
ridge regressions of the targets on it. Both are linear, so a fitted column is one table.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from hpsearch.description.features import Feature
from hpsearch.features.kinds.base import Encoding, hash_table
from hpsearch.features.kinds.text.corpus import Texts
from hpsearch.features.kinds.text.projections import CrossFitting, Projection, fit_components
from hpsearch.features.kinds.tokens import Tokens
from hpsearch.features.targets import Targets

MAX_TERMS = 20_000
MAX_WORD_LENGTH = 40
MIN_ROWS_PER_TERM = 2
SAMPLE_TOKENS = 1_500_000  # the vocabulary comes from rows with about this many
BLOCK_TOKENS = 200_000  # counted at a time, to save memory
MAX_JOINT_TARGETS = 3  # with more, a second score for each would cost more than it gains
INPUT_STEPS = 2.0**10  # inputs are rounded, so that no embedding has a bin within rounding errors


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The commonest terms of the training rows."""

    words: tuple[str, ...]  # numbered from 1; any other token is 0
    keys: np.ndarray  # of the terms, ascending: see `_keys`
    idf: np.ndarray

    @classmethod
    def fit(cls, tokens: Tokens, rows: np.ndarray) -> Self:
        """`rows` has the position of each row's string in `tokens`."""
        shuffled = np.random.default_rng(0).permutation(rows)
        sample = tokens.take(next(_blocks(tokens, shuffled, SAMPLE_TOKENS)))
        # An exported Keras model cannot hold NUL.
        is_word = np.array([0 < len(w) <= MAX_WORD_LENGTH and w != "\0" for w in tokens.words])
        base, n_rows = len(tokens.words), len(sample.starts) - 1
        keys = _keys(sample.ids * is_word[sample.ids], base).ravel()
        keys, columns = np.unique(keys, return_inverse=True)
        counts = _count(columns, 2 * sample.starts, len(keys))
        frequency = np.bincount(counts.indices, minlength=len(keys)) * (keys > 0)

        # A stable sort puts a pair after its words, which are at least as frequent.
        kept = np.argsort(-frequency, kind="stable")[:MAX_TERMS]
        kept = np.sort(kept[frequency[kept] >= MIN_ROWS_PER_TERM])
        first, second = np.divmod(keys[kept], base)
        ids = second[first == 0]
        first, second = (np.searchsorted(ids, each, side="right") for each in (first, second))
        idf = 1 + np.log((1 + n_rows) / (1 + frequency[kept]))
        words = tuple(tokens.words[at] for at in ids)
        return cls(words, (first * (len(words) + 1) + second).astype(np.int32), idf.astype("f2"))

    @cached_property
    def terms(self) -> tuple[str, ...]:
        words = ("", *self.words)
        pairs = (divmod(key, len(words)) for key in self.keys.tolist())
        return tuple(f"{words[first]} {words[second]}".lstrip(" ") for first, second in pairs)

    def vectors(self, tokens: Tokens, rows: np.ndarray) -> Iterator[sparse.csr_array]:
        """The rows' TF-IDF vectors of length 1, in blocks."""
        own_ids = np.array([self._ids.get(word, 0) for word in tokens.words])
        for block in map(tokens.take, _blocks(tokens, rows, BLOCK_TOKENS)):
            keys = _keys(own_ids[block.ids], len(self.words) + 1).ravel()
            columns = self._columns.get_indexer(keys)
            known = np.flatnonzero(columns >= 0)
            matrix = _count(columns[known], known.searchsorted(2 * block.starts), len(self.keys))
            values = (1 + np.log(matrix.data)) * self.idf[matrix.indices]
            owners = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
            matrix.data = values / np.sqrt(np.bincount(owners, values**2))[owners]
            yield matrix

    def trace(self, counts: Any, table: np.ndarray) -> Any:
        """`vectors @ table`, from an exported graph's counts of the terms."""
        values = np.where(counts > 0, 1 + np.log(np.maximum(counts, 1)), 0) * self.idf
        length = np.sqrt(np.square(values).sum(axis=1, keepdims=True))
        return values.dense(table) / np.maximum(length, 1)  # only a row without terms is shorter

    @cached_property
    def _columns(self) -> pd.Index:
        return hash_table(self.keys)

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {word: at for at, word in enumerate(self.words, start=1)}


def _keys(ids: np.ndarray, base: int) -> np.ndarray:
    """For each token, its number and that of the pair which it starts. 0 stands for none."""
    keys = np.zeros((len(ids), 2), np.int64)
    keys[:, 0] = ids
    first, second = keys[:-1, 0], keys[1:, 0]
    keys[:-1, 1] = (first * base + second) * (first * second > 0)
    return keys


def _count(columns: np.ndarray, starts: np.ndarray, width: int) -> sparse.csr_array:
    content = np.ones(len(columns)), columns.astype(np.int32), starts.astype(np.int32)
    counts = sparse.csr_array(content, shape=(len(starts) - 1, width))
    counts.sum_duplicates()
    return counts


def _blocks(tokens: Tokens, rows: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """The rows, in runs that have about `size` tokens."""
    n_tokens = int((tokens.starts[rows + 1] - tokens.starts[rows]).sum())
    step = max(1, len(rows) * size // max(1, n_tokens))
    return (rows[start : start + step] for start in range(0, max(1, len(rows)), step))


@dataclass(frozen=True, eq=False)
class TermEncoding(Encoding):
    """`vectors @ table - centres`, where `vectors` are the rows' TF-IDF vectors."""

    vocabulary: Vocabulary
    table: np.ndarray  # term × input
    centres: np.ndarray
    # What each of the first inputs is a score of: see `Targets.meanings`.
    meanings: tuple[tuple[int, str | None], ...]
    # The training rows' inputs, with out-of-fold scores. They are not saved.
    trained: np.ndarray | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, vocabulary: Vocabulary, parts: list[Projection], targets: Targets | None) -> Self:
        table, centres, trained = (np.hstack(each) for each in zip(*parts, strict=True))
        meanings = targets.meanings if targets else ()
        return cls(vocabulary, table.astype("f2"), centres, meanings, _rounded(trained))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, TermEncoding)
            and np.array_equal(self.table, other.table)
            and self.vocabulary.terms == other.vocabulary.terms
        )

    @property
    def width(self) -> int:
        return self.table.shape[1]

    def features(self, column: str) -> list[Feature]:
        return [Feature(f"{column}_words_{n + 1}", column, "continuous") for n in range(self.width)]

    def prepare(self, texts: Texts, targets: Targets | None = None) -> np.ndarray:
        if targets and self.trained is not None:
            return self.trained
        positions, distinct = pd.factorize(texts.codes)
        blocks = self.vocabulary.vectors(texts.corpus.tokens, distinct)
        inputs = [_rounded(block @ self._wide_table - self.centres) for block in blocks]
        return np.concatenate(inputs, dtype=np.float32)[positions]

    def write(self, inputs: np.ndarray, out: np.ndarray) -> None:
        out[:] = inputs.T

    def trace(self, counts: Any) -> Any:
        return _rounded(self.vocabulary.trace(counts, self._wide_table) - self.centres)

    @cached_property
    def _wide_table(self) -> np.ndarray:
        return self.table.astype(float)


def regressions_for(
    targets: Targets, others: np.ndarray | None, n_texts: int
) -> list[CrossFitting]:
    """One for each text alone, and one for all beside the other columns, if that would differ."""
    alone = CrossFitting(targets)
    if targets.matrix.shape[1] > MAX_JOINT_TARGETS:
        return [alone]
    joint = CrossFitting(targets, others)
    return [alone, joint] if n_texts > 1 or joint.unexplained < 0.95 else [alone]


def fit_terms(
    columns: Mapping[str, Texts],
    regressions: Sequence[CrossFitting],
    targets: Targets | None,
    keep_all: bool,
) -> dict[str, TermEncoding]:
    """For the columns whose terms predict the targets, alone or beside the other columns."""
    vocabularies, matrices = {}, {}
    for name, texts in columns.items():
        vocabulary = Vocabulary.fit(texts.corpus.tokens, texts.codes)
        if vocabulary.words:
            blocks = vocabulary.vectors(texts.corpus.tokens, texts.codes)
            matrices[name] = sparse.vstack([each.astype("f4") for each in blocks], format="csr")
            vocabularies[name] = vocabulary
    if not matrices:
        return {}
    scores = [[regressions[0].fit([each])[0] for each in matrices.values()]] if regressions else []
    scores += [joint.fit(list(matrices.values())) for joint in regressions[1:]]
    encodings = {}
    for name, *own in zip(matrices, *scores, strict=True):
        tests = zip(regressions, own, strict=True)
        if keep_all or any(regression.is_predicted_by(each.trained) for regression, each in tests):
            components = fit_components(matrices[name], vocabularies[name].idf)
            encodings[name] = TermEncoding.of(vocabularies[name], [*own, components], targets)
    return encodings


def _rounded(inputs: Any) -> Any:
    return np.rint(inputs * INPUT_STEPS) / INPUT_STEPS
