"""The tokens and numbers of `features.kinds.tokens`, found in an exported graph.

The runtimes have no regular expressions or Unicode case folding in common, but both can split a
string into characters. The rest is arithmetic on a matrix with a column for each character.
"""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from itertools import count
from math import isqrt
from string import digits
from typing import Any

import numpy as np

from hpsearch.features import MAX_CHARACTERS, alphabet
from hpsearch.models.graphs.tracing import EXACT, Array

# So large that two tokens have the same key about once in 10¹² pairs, yet every sum is exact.
MAX_FACTOR = isqrt(EXACT // (MAX_CHARACTERS + 1))
MAX_POWER = 300
POWERS = [float(f"1e{power}") for power in range(-MAX_POWER, MAX_POWER + 1)]


class TracedText:
    """A column of strings, split once for all the terms that any encoder will ask for."""

    def __init__(self, strings: Array, terms: Collection[str]) -> None:
        self._tokens = sorted({token for term in terms for token in term.split(" ")})
        self._fold, self._letters, self._separators = alphabet()
        known = self._letters, self._separators, *map(chr, self._fold), *self._tokens, digits, "+"
        self._alphabet = "".join(sorted(set("".join(known))))
        self._characters = strings.split_characters(self._alphabet, MAX_CHARACTERS)

    def count_terms(self, terms: Sequence[str]) -> Any:
        """How often each row holds each term: a token, or two with a space between them."""
        ids = {token: at for at, token in enumerate(self._tokens, start=1)}

        def pair(first: Any, second: Any) -> Any:
            return (first + 1) * (len(ids) + 1) + second  # above any single token's number

        split = ([ids[token] for token in term.split(" ")] for term in terms)
        keys = [pair(*numbers) if numbers[1:] else numbers[0] for numbers in split]
        tokens = self._token_numbers
        found: Any = np.concatenate([tokens, pair(tokens, tokens.shift(-1))], axis=1)
        return found.look_up(keys).count(len(keys))

    def numbers(self, n: int, decimal: str) -> Any:
        """Each row's first `n` numbers, with NaN for those that it lacks."""
        digit = self._map(lambda c: max(digits.find(c), 0))
        is_digit, is_minus = self._is_in(digits), self._is_in("-")
        follows_word = self._is_in(f"{self._letters}{digits}.").shift(1)

        # An exponent is like "e-05". It is noted at the digit before it, and is no number itself.
        has_exponent = is_digit * (1 - is_digit.shift(-5))
        for at, characters in enumerate(("e", "+-", digits, digits), start=1):
            has_exponent = has_exponent * self._is_in(characters).shift(-at)
        has_exponent = has_exponent * (1 - has_exponent.shift(4))  # an exponent has none itself
        exponent_sign = 1 - 2 * is_minus.shift(-2)
        exponent = has_exponent * exponent_sign * (10 * digit.shift(-3) + digit.shift(-4))
        is_digit = is_digit - has_exponent.shift(3) - has_exponent.shift(4)

        # A mark belongs to a number if it stands between digits, or starts one as in ".5".
        leads_in = self._is_in(".,") * is_digit.shift(1) + self._is_in(".") * (1 - follows_word)
        in_number = is_digit + leads_in * is_digit.shift(-1)
        starts = in_number * (1 - in_number.shift(1))
        is_negative = starts * (is_minus * (1 - follows_word)).shift(1)

        # The other mark is decimal near a number's end, or before four digits.
        is_last = 1 - in_number.shift(-2) * in_number.shift(-3)
        is_long = is_digit.shift(-2) * is_digit.shift(-3) * is_digit.shift(-4)
        is_decimal = np.maximum(self._is_in(decimal), self._is_in(".,") * (is_last + is_long))

        numbers = []
        for ordinal in range(1, n + 1):
            own = in_number * (starts.cumsum(axis=1) == ordinal).astype(float)
            n_marks = (own * is_decimal).cumsum(axis=1)
            is_read = own * is_digit * (n_marks < 2).astype(float)
            is_read = is_read * (is_read.cumsum(axis=1) < MAX_POWER).astype(float)
            # A whole number over a power of ten, so that -99.9 is exactly the float -99.9.
            whole = _total(is_read * digit * _ten_to(_total(is_read) - is_read.cumsum(axis=1)))
            size = whole / _ten_to(_total(is_read * n_marks)) * _ten_to(_total(own * exponent))
            value = np.minimum(size, 10.0**MAX_POWER) * (1 - 2 * _total(own * is_negative))
            numbers.append(np.where(_total(own) > 0, value, np.nan))
        return np.concatenate(numbers, axis=1)

    @cached_property
    def _token_numbers(self) -> Any:
        """Each row's tokens in order, as positions among the known ones from 1, or else 0."""
        in_token = self._map(lambda c: c not in self._separators, unknown=1)
        is_letter, is_digit = self._is_in(self._letters), self._is_in(digits)
        continues = is_letter * is_letter.shift(1) + is_digit * is_digit.shift(1)
        starts, ends = in_token - continues, in_token - continues.shift(-1)

        # Each character's place in its token: its own index, less that of the token's start.
        index = (in_token * 0 + 1).cumsum(axis=1)
        own_token = np.maximum(starts.cumsum(axis=1) - 1, 0)
        place = np.maximum(index - _packed(index, starts).take_in_rows(own_token), 0)

        # A token's key is what the running total gains between the last token's end and its own.
        unknown, by_character, by_place, keys = self._draw_keys()
        parts = in_token * self._map(by_character.__getitem__, unknown) * place.entries_of(by_place)
        totals = _packed(parts.cumsum(axis=1), ends)
        return (totals - totals.shift(1)).look_up(keys)

    def _draw_keys(self) -> tuple[int, dict[str, int], np.ndarray, list[int]]:
        """A token's key sums a random factor for each character, times one for its place in it.

        Returns the factors of an unknown character, of the others and of the places, and the keys.
        """
        folded = sorted(set(self._alphabet.translate(self._fold)))
        for seed in count():
            rng = np.random.default_rng(seed)
            unknown, *factors = 1 + rng.choice(MAX_FACTOR - 1, len(folded) + 1, replace=False)
            by_character = dict(zip(folded, factors, strict=True))
            by_place = rng.integers(1, MAX_FACTOR, MAX_CHARACTERS + 1)
            keys = [
                int(np.dot([by_character[c] for c in token], by_place[: len(token)]))
                for token in self._tokens
            ]
            if len(set(keys)) == len(keys):
                break
        return unknown, by_character, by_place, keys

    def _is_in(self, characters: str) -> Any:
        return self._map(set(characters).__contains__)

    def _map(self, function: Callable[[str], float], unknown: float = 0) -> Any:
        """A function of each character, after case folding. It is 0 beyond the string's end."""
        values = map(function, self._alphabet.translate(self._fold))
        return self._characters.entries_of([0, unknown, *values])


def _total(x: Any) -> Any:
    return x.sum(axis=1, keepdims=True)


def _ten_to(power: Any) -> Any:
    return (power + MAX_POWER).entries_of(POWERS)


def _packed(rising: Any, is_kept: Any) -> Any:
    """Some values of each rising row, moved to its start. A huge number fills the rest."""
    kept: Any = np.where(is_kept > 0, rising, EXACT)
    return kept.sorted()
