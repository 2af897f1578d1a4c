"""Numbers as people write them: 1,234.5 or 1.234,5, with units, bounds or brackets."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hpsearch.tables.values.missing import MISSING_AMONG_VALUES, MISSING_SPELLINGS

CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺]|USD|EUR|GBP|CHF)"
WORD_UNIT = r"(?: [A-Za-zμ][A-Za-z/]{0,7}[23]?|[a-zμ][A-Za-z/]{0,3}[23]?)"
UNIT = rf"(?: ?(?:{CURRENCY}|%|°[CF]?)|{WORD_UNIT})"
LOOKS_LIKE_NUMBER = (
    rf"\(?[-+−]?(?:{CURRENCY} ?)?[-+−]?[.,]?\d(?:[\d.,'’]| \d\d\d)*(?:[eE][-+]?\d+)?-?{UNIT}?\)?"
)
INFINITY = r"(?i)[-+]?(?:inf|infinity|∞)"
BOUND = r"^(?:[<>]=?|[≤≥]) ?|\+$"  # <0.5, ≥65, 20+
CODE = r"0\d+|-?\d{16,}"  # a number would lose the zeros, or the last digits


def _pattern(decimal: str, thousands: str) -> str:
    grouped = (
        rf"[1-9]\d{{0,2}}(?:(?:[{thousands}]\d{{3}})+|(?:[{thousands}]\d\d)+[{thousands}]\d{{3}})"
    )
    digits = rf"(?:(?:{grouped}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+)"
    return rf"[-+]?{digits}(?:[eE][-+]?\d+)?"


PATTERNS = {".": _pattern(".", ", '’"), ",": _pattern(",", ". '’")}


def plain_numbers(column: pd.Series, missing: Sequence[str]) -> pd.Series:
    """The column as floats if its values are all numbers as programs write them; else itself."""
    if not pd.api.types.is_string_dtype(column):
        return column
    texts = pa.array(column, pa.large_string(), from_pandas=True)
    if pc.any(pc.match_substring(texts[:100], " ")).as_py():
        texts = pc.ascii_trim_whitespace(texts)
    spellings = pa.array([*MISSING_SPELLINGS, *MISSING_AMONG_VALUES, *missing])
    try:
        for part in (texts[:100], texts):  # Arrow is slow to fail on a long column
            values = pc.cast(pc.if_else(pc.is_in(part, spellings), None, part), pa.float64())
    except pa.ArrowInvalid:
        return column
    has_codes = pc.any(pc.match_substring_regex(texts[:1000], f"^(?:{CODE})$")).as_py()
    return column if has_codes or values.null_count == len(values) else values.to_pandas()


def units_clash(trained: str, found: str) -> bool:
    """Whether the scale may differ: 5% is 5 to some and 0.05 to others."""
    if trained == found:
        return False
    return trained == "%" if not found else bool(trained) or not re.fullmatch(CURRENCY, found)


def read_numbers(texts: pd.Series) -> tuple[dict[str, np.ndarray], str]:
    """The values under each decimal mark, NaN where a text is no number; and their unit."""
    texts, unit = texts.str.replace(BOUND, "", regex=True), ""
    has_symbols = texts.str.contains(r"[^-+\d.,eE]|.-$").to_numpy(bool)
    if has_symbols.any():
        bare, found = _strip_unit(texts[has_symbols])
        # Among plain numbers, 5% or 5k is on another scale. A currency sign changes nothing.
        is_scaled = found and not re.fullmatch(CURRENCY, found)
        if not (is_scaled and texts[~has_symbols].str.contains("[1-9]").any()):
            texts[has_symbols], unit = bare, found
    return {decimal: _values(texts, decimal) for decimal in PATTERNS}, unit


def _strip_unit(texts: pd.Series) -> tuple[pd.Series, str]:
    """Leave only sign and digits. Just the commonest unit goes: 3 lb is no number among kg."""
    texts = texts.str.normalize("NFKC").str.replace("^[−–]", "-", regex=True)
    texts = texts.str.replace(r"^\((.*)\)$", r"-\1", regex=True)
    units = texts.head(1000).str.extract(rf"^[-+]?({CURRENCY})|[\d-]({UNIT})$").stack().dropna()
    unit = units.str.strip().mode().iloc[0] if len(units) else ""
    if unit:
        literal = unit.replace("$", r"\$")
        texts = texts.str.replace(rf"^([-+]?){literal} ?| ?{literal}$", r"\1", regex=True)
    return texts.str.replace(r"^−(.*)$|^([^-]+)-$", r"-\1\2", regex=True), unit


def _values(texts: pd.Series, decimal: str) -> np.ndarray:
    # Arrow matches as well as converts, since Python takes the digits of any script for \d.
    digits = pa.array(texts, pa.large_string())
    fits = pc.match_substring_regex(digits, f"^{PATTERNS[decimal]}$")
    digits = digits.filter(fits)
    for mark in {".", ",", " ", "'", "’"} - {decimal}:
        digits = pc.replace_substring(digits, mark, "")
    values = np.full(len(texts), np.nan)
    values[np.asarray(fits)] = pc.cast(pc.replace_substring(digits, ",", "."), pa.float64())
    return values
