"""Finding the tokens and numbers in strings.

Every rule here is a table of single characters, so that an exported file can follow it exactly.
A change to one would change what saved models predict.
"""

import re
from array import array
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import count
from typing import NamedTuple

import numpy as np

MAX_CHARACTERS = 5_000  # the rest of a longer cell is not read
MAX_NUMBERS = 3  # read from one string
MAX_REMEMBERED = 2**18  # pieces of text between spaces

# Scripts that put spaces between words: Latin to Sinhala, Georgian to Ethiopic, and accented forms.
LETTER_RANGES = ("az", "\xc0\u0dff", "\u10a0\u139f", "\u1e00\u1fff")
# Controls but NUL, white space and punctuation. Signs such as $, % and ! are tokens.
SEPARATOR_RANGES = ("\x01 ", "\x7f\xa0", "\u2000\u206f", "\u3000\u3002", "\u3008\u3011")
OTHER_SEPARATORS = (
    "\"#'(),-./:;=@[\\]^_`{|}«»·×÷\u060c\u061b\u06d4\u0964\u1361\u1362\u1680\u30fb\ufe0f\ufeff"
)
FULL_WIDTH = 0xFEE0  # the distance from an ASCII character to its full-width form


class Alphabet(NamedTuple):
    """A token is a run of letters, a run of digits, or any other character but a separator.

    So Chinese, Japanese, Korean and Thai have a token for each character.
    """

    fold: dict[int, str]  # for `str.translate`, which is applied first
    letters: str
    separators: str


class Tokens(NamedTuple):
    """Strings as numbered tokens, in one array."""

    words: list[str]  # by their numbers. The first is "", which ends each string
    ids: np.ndarray
    starts: np.ndarray  # of each string in `ids`, and then the length of `ids`

    def take(self, strings: np.ndarray) -> "Tokens":
        lengths = self.starts[strings + 1] - self.starts[strings]
        starts = np.append(0, lengths.cumsum())
        places = np.repeat(self.starts[strings] - starts[:-1], lengths) + np.arange(starts[-1])
        return Tokens(self.words, self.ids[places], starts)

    @property
    def owners(self) -> np.ndarray:
        """For each token, the position of its string."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))


@cache
def alphabet() -> Alphabet:
    separators = _characters(SEPARATOR_RANGES) | set(OTHER_SEPARATORS)
    letters = _characters(LETTER_RANGES) - separators
    cased = letters | _characters(["AZ"])
    fold = {ord(c): c.lower()[0] for c in cased if c.lower() != c}
    fold |= {ord(c) + FULL_WIDTH: c.lower() for c in _characters(["!~"])}
    fold |= str.maketrans({"\N{GREEK SMALL LETTER FINAL SIGMA}": "\N{GREEK SMALL LETTER SIGMA}"})
    fold |= str.maketrans({"\N{MINUS SIGN}": "-"})
    return Alphabet(fold, "".join(sorted(letters)), "".join(sorted(separators)))


def folded(string: str) -> str:
    return string[:MAX_CHARACTERS].translate(alphabet().fold)


def tokenise(strings: Sequence[str]) -> Tokens:
    number_of: dict[str, int] = defaultdict(count(1).__next__, {"": 0})

    # Splitting at spaces is several times faster than the pattern, and most pieces recur.
    @lru_cache(MAX_REMEMBERED)
    def packed_ids(piece: str) -> bytes:
        return array("i", map(number_of.__getitem__, _token_pattern().findall(piece))).tobytes()

    ids, starts = array("i"), [0]
    for string in strings:
        ids.frombytes(b"".join(map(packed_ids, folded(string).split(" "))))
        ids.append(0)
        starts.append(len(ids))
    return Tokens(list(number_of), np.asarray(ids), np.array(starts))


def numbers_in(strings: Sequence[str], decimal: str) -> np.ndarray:
    """A row for each string, with its first numbers and then NaN.

    The other mark is a decimal mark too where it cannot mark thousands: 10,56 is not 1056.
    """
    thousands = "," if decimal == "." else "."
    other_decimal = re.compile(f"[{thousands}](?=.{{1,2}}$|[0-9]{{4}})")
    numbers = np.full((len(strings), MAX_NUMBERS), np.nan)
    for row, string in enumerate(strings):
        found = _number_pattern().findall(folded(string))[:MAX_NUMBERS]
        for at, (sign, digits, exponent) in enumerate(found):
            plain = other_decimal.sub(decimal, digits).replace(thousands, "")
            whole, fraction = f"{plain}{decimal}".split(decimal)[:2]
            numbers[row, at] = float(f"{sign}{whole}.{fraction}{exponent}")
    return numbers.clip(-1e300, 1e300)


@cache
def _token_pattern() -> re.Pattern[str]:
    _, letters, separators = alphabet()
    return re.compile(f"[{letters}]+|[0-9]+|[^{re.escape(separators)}]")


@cache
def _number_pattern() -> re.Pattern[str]:
    """A dash or a point that follows a word or a number, as in 2-3 and No.5, is punctuation."""
    starts_word = f"(?<![{alphabet().letters}0-9.])"
    digits = rf"(?:{starts_word}\.)?[0-9]+(?:[.,][0-9]+)*"
    return re.compile(rf"({starts_word}-)?({digits})(e[-+][0-9]{{2}}(?![0-9]))?")


def _characters(ranges: Sequence[str]) -> set[str]:
    return {chr(code) for ends in ranges for code in range(ord(ends[0]), ord(ends[1]) + 1)}
