"""Recognising a label in an exported file, however it is spelt.

The runtimes can split a string at ASCII white space, lower its ASCII letters and look up each word.
The other ways to spell a label are listed in the file, each with what the encoders make of it.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping
from itertools import count
from typing import Any

import numpy as np

from hpsearch.tables import label_meaning

UNSEEN = "\uffff"  # not a character, so no training table has this label
WORD = re.compile(r"\S+", re.ASCII)
OTHER_SPACES = "\xa0\u202f\u3000"  # no-break and ideographic, at which the runtimes do not split
MAX_PADDED_DIGITS = 6
EXACT = 2**53  # float64 holds every whole number below this


def trace_labels(
    strings: Any, labels: Collection[str], identify: Callable[[list[str]], list[int]]
) -> Any:
    """The number that `identify` gives each string, for any spelling of the labels."""
    spellings = sorted({spelling for label in labels for spelling in _spellings(label)})
    cases = [_in_case(spellings, case) for case in (bytes.lower, bytes.upper, bytes.title)]
    texts = list(dict.fromkeys([UNSEEN, *spellings, *(text for case in cases for text in case)]))
    number = dict(zip(texts, identify(texts), strict=True))
    in_any_case = {
        lower: number[lower]
        for lower, upper, title in zip(*cases, strict=True)
        if number[lower] == number[upper] == number[title] != number[UNSEEN]
    }
    # Case matters in short labels and in spellings of "missing": NA is one, and Na is sodium.
    in_own_case = {
        text: number[text]
        for text, lower in zip(texts, _in_case(texts, bytes.lower), strict=True)
        if number[text] != in_any_case.get(lower, number[UNSEEN])
    }
    loosely = _look_up(strings, in_any_case, lower=True, default=number[UNSEEN])
    exactly = _look_up(strings, in_own_case, lower=False, default=-1)
    return np.where(exactly >= 0, exactly, loosely)


def _in_case(texts: list[str], case: Callable[[bytes], bytes]) -> list[str]:
    """As bytes, only ASCII letters change."""
    return [case(text.encode()).decode() for text in texts]


def _look_up(strings: Any, numbers: Mapping[str, int], lower: bool, default: int) -> Any:
    """Each string's entry in `numbers`, whatever white space lies around its words."""
    numbers = {UNSEEN: default, **numbers}  # no runtime takes an empty table
    phrases = {tuple(WORD.findall(text)): number for text, number in numbers.items()}
    words = sorted({word for phrase in phrases for word in phrase})
    ids = {word: at for at, word in enumerate(words, start=2)}
    n_words = max(map(len, phrases)) + 1  # so that a longer string matches no phrase
    known = np.zeros((len(phrases), n_words), np.int64)
    for row, phrase in zip(known, phrases, strict=True):
        row[: len(phrase)] = [ids[word] for word in phrase]
    # A phrase's key is the sum of its words' numbers, each times a random factor for its place.
    for seed in count():
        largest = EXACT // n_words // (len(ids) + 2)
        factors = np.random.default_rng(seed).integers(1, largest, n_words)
        if len(set(keys := (known @ factors).tolist())) == len(known):
            break
    found = strings.split_words(words, lower)
    places = np.minimum(np.minimum(found, 1).cumsum(axis=1), n_words + 1)
    sums = (found * places.entries_of([0, *factors, 0])).sum(axis=1, keepdims=True)
    return sums.look_up(keys).entries_of([default, *phrases.values()])


def _spellings(label: str) -> set[str]:
    """What may stand for the label, apart from its plain spaces and the case of ASCII letters."""
    texts, meaning = {label}, label_meaning(label)
    if isinstance(meaning, float):
        shortest = str(meaning).removesuffix(".0")
        texts |= {str(meaning), f"{meaning:.2f}", shortest.replace(".", ",")}
        texts |= {shortest.zfill(width) for width in range(MAX_PADDED_DIGITS + 1)}
        if meaning in (0, 1):
            texts.add(str(bool(meaning)))
    else:
        texts |= {meaning, f"{label.removesuffix('.')}.", label.removesuffix(".")}
        texts |= {text.replace(*marks) for text in texts for marks in ("'’", "’'")}
    if not label.isascii():
        cases = str, str.lower, str.upper, str.title, str.capitalize
        texts = {case(text) for text in texts for case in cases}
        texts |= {unicodedata.normalize("NFD", text) for text in texts}
    for space in OTHER_SPACES:
        texts |= {label + space, label.replace(" ", space)}
    return texts
