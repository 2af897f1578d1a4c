"""Choosing between two readings of 1.234, 01/02/2024 or 51:49, and saying which was taken."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hpsearch.tables.options import ColumnFormat, Kind, ReadOptions
from hpsearch.tables.values.dates import likely_clock
from hpsearch.tables.values.numbers import suggests_thousands
from hpsearch.tables.values.recognition import Readings, TextColumn

FLAGS = {"number": "--decimal", "date": "--date-order", "time": "--clock"}
MEANINGS = {
    ".": "with a decimal point",
    ",": "with a decimal comma",
    "dmy": "day first",
    "mdy": "month first",
    "h:mm": "as hours and minutes",
    "m:ss": "as minutes and seconds",
}
UNDECIDED = {
    "number": "could have a decimal mark or a thousands mark. Give --decimal '.' or ','.",
    "date": "could be day first or month first. Give --date-order dmy or mdy.",
}
MIN_PROOF = 0.1  # of the ambiguous cells; fewer cells that prove a style may be typing errors


class Choice(NamedTuple):
    style: str | None  # None if nothing decides
    is_guess: bool = False


@dataclass
class Styles:
    """The styles of one table. Give it every column with `observe`, then `choose` for each."""

    options: ReadOptions
    known: Mapping[str, ColumnFormat]  # from training
    delimiter: str | None
    has_points: bool  # the file's first rows speak for decimal points
    proven: dict[Kind, dict[str, str]] = field(default_factory=dict)  # by kind and column

    def observe(self, name: str, text: TextColumn, readings: Readings) -> None:
        against = {style: text.share(readings.against(style)) for style in readings.styles}
        if any(against.values()) and text.share(readings.unread) < 0.5:
            self.proven.setdefault(readings.kind, {})[name] = min(against, key=against.__getitem__)

    def given(self, kind: Kind) -> str | None:
        flags = self.options
        return {"number": flags.decimal, "date": flags.date_order, "time": flags.clock}.get(kind)

    def shared(self, kind: Kind) -> str | None:
        """The flag, or the one style that columns prove, unless they only repeat training's."""
        proven = self.proven.get(kind, {})
        is_new = any(style != self._trained(name) for name, style in proven.items())
        styles = set(proven.values())
        return self.given(kind) or (styles.pop() if len(styles) == 1 and is_new else None)

    def choose(self, name: str, text: TextColumn, readings: Readings) -> Choice:
        kind, disputed = readings.kind, text.share(readings.disputed)
        proven = self.proven.get(kind, {}).get(name)
        expected = self.given(kind) or self._trained(name)
        if proven and expected and proven != expected:
            # Only a column that is mostly in the other style overrules. A few cells are errors.
            if text.share(readings.against(expected)) < disputed:
                return Choice(expected)
            return Choice(proven, is_guess=bool(self.given(kind) or disputed))
        if self.given(kind) or not disputed:
            return Choice(proven or self.given(kind))
        if expected:
            style = proven or self.shared(kind) or expected
            return Choice(style, is_guess=style != expected)
        if kind == "time":
            return Choice(*likely_clock(readings.styles["h:mm"], readings.disputed))
        proof = text.share(np.logical_or(*map(readings.against, readings.styles)))
        if proven and proof >= MIN_PROOF * disputed:
            return Choice(proven)
        if kind == "number" and proof < MIN_PROOF / 3 * disputed:
            for decimal, other in (".,", ",."):
                if suggests_thousands(text.spread(readings.styles[decimal])):
                    return Choice(other, is_guess=True)
        example = text.filled[readings.disputed.argmax()]
        return Choice(proven or self.shared(kind) or self._customary(kind, example), is_guess=True)

    def _customary(self, kind: Kind, example: str) -> str | None:
        """Dates with full stops are day first. Semicolons leave a decimal mark in doubt."""
        if kind == "date":
            return "dmy" if re.match(r"\d+\.", example) else None
        has_point = re.search(r"\d\.\d", example) and (self.has_points or self.delimiter != ";")
        return "." if has_point or self.delimiter == "," else None

    def _trained(self, name: str) -> str | None:
        return self.known[name].get("style") if name in self.known else None


def guess_note(name: str, text: TextColumn, readings: Readings, style: str, given: bool) -> str:
    """Says how an example was read, and names the flag for the other reading."""
    (other,), flag = readings.styles.keys() - {style}, FLAGS[readings.kind]
    proofs = readings.against(other)
    if text.share(proofs) >= text.share(readings.disputed):
        overruled = f"{flag} {other!r}" if given else "training"
        example = text.filled[proofs.argmax()]
        return f"Read {name!r} {MEANINGS[style]}, unlike {overruled}, since it has {example!r}."
    example = text.filled[readings.disputed.argmax()]
    meaning = MEANINGS[style]
    if readings.kind == "number":
        meaning = f"as {readings.styles[style][readings.disputed.argmax()]:.15g}"
    return f"In {name!r}, read {example!r} {meaning}. If that is wrong, give {flag} {other!r}."
