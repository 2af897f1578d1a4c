"""Numbers, values and names as a reader sees them."""

import re
import shlex
import sys
from itertools import accumulate
from math import isfinite
from typing import Any
from unicodedata import east_asian_width

MAX_LISTED = 12
MODEL_NAMES = {  # by their keys in summary.json
    "model": "model",
    "best_estimator": "best estimator",
    "ensemble": "ensemble",
    "linear": "linear model",
    "boosted_trees": "boosted trees",
    "constant": "constant",
    "recent_mean": "recent mean",
}

# Control characters, and the marks that would reorder the text around a name.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ufffe\uffff]"
)


def number(amount: float | None, digits: int = 4) -> str:
    """To so many significant digits, zeros too, so that a column of them lines up."""
    if amount is None or not isfinite(amount):
        return "–"
    whole = 10 ** (digits - 1) <= abs(amount) < 1e15
    text = f"{amount:,.0f}" if whole else f"{amount + 0.0:#.{digits}g}".removesuffix(".")
    return text.replace("-", "−")


def in_full(value: float) -> str:
    """A value from a table, with no exponent for millions."""
    return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def setting(value: Any) -> str:
    """A parameter's value, rounded."""
    if isinstance(value, float):
        return f"{value:.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(setting, value))}]"
    if isinstance(value, dict):  # such as a range, which a search file writes like this
        given = (f"{key}={setting(each)}" for key, each in value.items() if each is not None)
        return f"{{{', '.join(given)}}}"
    return "none" if value is None else str(getattr(value, "__name__", value))


def abridged(items: list[str], separator: str = ", ", limit: int = MAX_LISTED) -> str:
    """The first items, and a count of the rest."""
    rest = [f"and {len(items) - limit:,} more"] if len(items) > limit else []
    return separator.join(items[:limit] + rest)


def printable(text: object) -> str:
    """With escapes for whatever could steer a terminal or reorder the text around it."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def quoted(argument: object) -> str:
    """As one argument of a command, for the user's shell."""
    text = printable(argument)
    if sys.platform != "win32":
        return shlex.quote(text)
    # Both cmd and PowerShell take double quotes, and cmd takes no others.
    return text if re.fullmatch(r"[\w./:\\=-]+", text) else '"' + text.replace('"', '""') + '"'


def one_line(error: Exception) -> str:
    return shortened(f"{type(error).__name__}: {error}", 200)


def width(text: str) -> int:
    """In Latin letters; Chinese and Japanese characters take two."""
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)


def shortened(text: object, limit: int = 80) -> str:
    """Cut in the middle, since long names often differ only at one end."""
    whole = printable(text)
    if width(whole) <= limit:
        return whole
    head, tail = (
        sum(used <= (limit - 1) // 2 for used in accumulate(map(width, letters)))
        for letters in (whole, whole[::-1])
    )
    return f"{whole[:head]}…{whole[-tail:]}"
