"""Both formats find the very tokens and numbers in a string that Python does."""

from collections import Counter
from itertools import pairwise

import keras
import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hpsearch.export.onnx_file import OnnxTracer
from hpsearch.features.kinds.tokens import MAX_CHARACTERS, MAX_NUMBERS, numbers_in, tokenise
from hpsearch.models.graphs.keras_model import KerasTracer
from hpsearch.models.graphs.text import TracedText
from hpsearch.models.graphs.tracing import Array
from tests.export.runtimes import run

PIECES = [
    *"aAeÉéßİ\u0131ΣςЖж手机한ภ😀$!\0 \t\n\r\u3000\u2028\uff11\uff21−--..,,+0159",
    *("e-05", "e+12", "[UNK]"),
]
RNG = np.random.default_rng(0)
STRINGS = [
    "",
    " \n",
    "ÄRGER ärger, ΟΔΟΣ οδος 128GB iPhone手机很好。",
    "-4.6 of 51,000.5 mi. 2-3 No.5 -.5",
    "-99.9 1.2.3 1e-05",
    "10,56 0,1234 1,23,456.5",
    "9" * 400 + " 0." + "1" * 400,
    "word " * 999 + "lastword and more",
    "x" * (MAX_CHARACTERS + 10),
    *("".join(RNG.choice(np.array(PIECES, object), RNG.integers(25))) for _ in range(400)),
]


def terms_of(string):
    words, ids, _ = tokenise([string])
    tokens = [words[at] for at in ids[:-1]]
    return Counter([*tokens, *map(" ".join, pairwise(tokens))])


# The later strings also have terms that the vocabulary lacks.
TERMS = sorted({term for each in STRINGS[:100] for term in terms_of(each) if "\0" not in term})
WIDTH = len(TERMS) + 2 * MAX_NUMBERS


def traced(strings):
    text = TracedText(strings, TERMS)
    numbers = [text.numbers(MAX_NUMBERS, decimal) for decimal in ".,"]
    return np.concatenate([text.count_terms(TERMS), *numbers], axis=1).value


def write_onnx(path):
    tracer = OnnxTracer(["x"])
    tracer.output("y", traced(tracer.input("x", object)), float, WIDTH)
    tracer.save(path, {})
    onnx.checker.check_model(path)


def write_keras(path):
    x = keras.Input((1,), dtype="string", name="x")
    keras.Model({"x": x}, traced(Array(KerasTracer(), x))).save(path)


@pytest.mark.parametrize(
    ("name", "write", "batches"),
    [
        ("text.onnx", write_onnx, [STRINGS[:8], STRINGS[8:], [""], []]),
        ("text.keras", write_keras, [STRINGS[:8], STRINGS[8:], [""]]),
    ],
)
def test_a_file_finds_the_same_terms_and_numbers(name, write, batches, tmp_path):
    write(path := tmp_path / name)
    for strings in batches:
        [found] = run(path, {"x": np.array(strings, object).reshape(-1, 1)})
        counts = [[each[term] for term in TERMS] for each in map(terms_of, strings)]
        assert_array_equal(found[:, : len(TERMS)], np.reshape(counts, (-1, len(TERMS))))
        numbers = np.hstack([numbers_in(strings, decimal) for decimal in ".,"])
        assert_allclose(found[:, len(TERMS) :].clip(max=1e200), numbers.clip(max=1e200), rtol=1e-14)
