"""Numbers as people write them: 1,234.5 or 1.234,5, with units, bounds or brackets."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hpsearch.tables.options import ColumnFormat, Notation
from hpsearch.tables.values.missing import MISSING_AMONG_VALUES, MISSING_SPELLINGS

CURRENCY = r"[A-Z]{0,2}[$¢-¥฿₠-⃀]"
DIGITS = r"[.,]?\d+(?:[.,'’]\d+| \d\d\d)*(?:[eE][-+]?\d+)?"
# A suffix such as "-01" or ".jpg" makes a code of the number, and "/10" makes a rating.
AMOUNT = (
    rf"^(?P<sign>[-+]?)(?P<prefix>|{CURRENCY} ?|[^\d.,+-](?:\D*[^\d-])?)"
    rf"(?P<number>-?{DIGITS}|[\d.,]+(?:[eE][-+]?\d+)?$)"
    r" ?(?P<suffix>|/ ?\d+|/\D.*|[^-+\d .,:;|@_/].*)$"
)
# For judging a cell alone, where a longer suffix is more likely to be text than a unit.
SHORT_UNIT = (
    rf"(?: ?(?:{CURRENCY}|%|°[CF]?)| [^\W\d][\w/]{{0,7}}\.?|[^\W\dA-Z_][^\W\d_]{{0,3}}[23]?)"
)
LOOKS_LIKE_NUMBER = (
    rf"\(?[-+−]?(?:{CURRENCY} ?|[A-Z]{{3}} (?=\d+[.,]))?[-+−]?{DIGITS}[.,]?-?{SHORT_UNIT}?\)?"
)
INFINITY = r"(?i)[-+]?(?:inf|infinity|∞)"
BOUND = r"^(?:[<>]=?|[≤≥]) ?|\+$"  # <0.5, ≥65, 20+
CODE = r"0\d+|-?\d{16,}"  # a number would lose the zeros, or the last digits
MAGNITUDES = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "B": 1e9, "bn": 1e9, "T": 1e12}
MAGNITUDES |= {"万": 1e4, "億": 1e8, "亿": 1e8}
SAMPLE = 1000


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
    has_codes = pc.any(pc.match_substring_regex(texts[:SAMPLE], f"^(?:{CODE})$")).as_py()
    if has_codes or values.null_count == len(values):
        return column
    floats = values.to_pandas()
    return column if suggests_thousands(floats.to_numpy()) else floats


def suggests_thousands(values: np.ndarray) -> bool:
    """Whether these may be 980 and 2.080, misread: the whole numbers dwarf the fractions."""
    sizes = np.abs(values[:: len(values) // SAMPLE + 1])
    sizes = sizes[sizes > 0]
    if not len(sizes) or sizes.min() < 1 or sizes.max() >= 1000:
        return False
    is_whole = sizes == np.floor(sizes)
    if is_whole.all():
        return False
    fractions = sizes[~is_whole]
    larger = sizes[is_whole & (sizes > 2 * np.median(fractions))]
    return len(set(larger)) >= 3 and len(larger) > is_whole.sum() / 4


def read_numbers(
    texts: pd.Series, trained: ColumnFormat | None = None
) -> tuple[dict[str, np.ndarray], Notation]:
    """The values under each decimal mark, NaN where a text is no number; and their unit.

    The unit is that of training, or else the commonest. 3 lb is no number among kilograms.
    """
    texts = texts.str.replace(BOUND, "", regex=True)
    if not texts.str.contains(r"[^-+\d.,eE]|.-$").any() and not (trained and "scale" in trained):
        return {mark: _values(texts, mark) for mark in PATTERNS}, {}
    parts = _split(texts)
    notation: Notation = trained or _shared_unit(parts.iloc[:: len(parts) // SAMPLE + 1])
    codes, units = pd.factorize((parts["prefix"] + parts["suffix"]).str.replace(" ", ""))
    unit = notation.get("unit", "").replace(" ", "")
    factors = dict(notation.get("magnitudes") or {unit: 1.0})
    # Among 5% or 5 kg, a bare number may be on another scale. A currency sign changes nothing.
    if is_currency(unit) or (trained and unit != "%"):
        factors[""] = 1.0
    if not unit:
        factors |= dict.fromkeys([*filter(is_currency, units)][:1], 1.0)
    scales = np.array([factors.get(each, np.nan) for each in units.tolist()])[codes]
    styles = {mark: _values(parts["sign"] + parts["number"], mark) for mark in PATTERNS}
    scales[(styles["."] == 0) & np.asarray(units == "")[codes]] = 1  # zero needs no unit
    is_singular = np.array([len(each) > 2 and unit.startswith(each) for each in units.tolist()])
    scales[(styles["."] == 1) & is_singular[codes] & np.isnan(scales)] = 1  # 1 review, 2 reviews
    for values in styles.values():
        values *= scales
        values[scales > 1] = values[scales > 1].round(3)  # 4.1 * 1e6 is not quite 4,100,000
    return styles, {} if trained else notation


def read_one_number(text: object, trained: ColumnFormat | None) -> float | None:
    """A cell's value, if it has training's mark and unit. Far quicker than `read_numbers`."""
    if not (isinstance(text, str) and trained and trained["kind"] == "number"):
        return None
    style, unit = trained.get("style"), trained.get("unit", "")
    if not style or trained.keys() & {"scale", "magnitudes", "missing"}:
        return None
    number = (text.removeprefix(unit) if is_currency(unit) else text.removesuffix(unit)).strip()
    if not re.fullmatch(PATTERNS[style], number, re.ASCII):
        return None
    return float(re.sub(f"[^-+0-9eE{style}]", "", number).replace(",", "."))


def is_currency(unit: str) -> bool:
    return re.fullmatch(CURRENCY, unit) is not None


def has_word_unit(notation: Notation) -> bool:
    unit = notation.get("unit", "")
    is_word = (unit[:1].isalpha() or unit[:1] == "/") and not is_currency(unit)
    return is_word or "magnitudes" in notation


def _split(texts: pd.Series) -> pd.DataFrame:
    """The sign, prefix, number and suffix of each text. All are empty if it has no number."""
    if texts.str.contains("[^ -~]").any():
        texts = texts.str.normalize("NFKC").str.replace("^–|−", "-", regex=True)
    texts = texts.str.replace(r"^\((.*)\)$", r"-\1", regex=True)
    texts = texts.str.replace(rf"^([^-]*\d)-($| |{CURRENCY})", r"-\1\2", regex=True)
    found = pc.extract_regex(pa.array(texts, pa.large_string()), AMOUNT)
    return pa.Table.from_struct_array(found).to_pandas().fillna("")


def _shared_unit(parts: pd.DataFrame) -> Notation:
    """The commonest prefix and suffix. Suffixes such as K and M are magnitudes, if they vary."""
    amounts = parts[parts["number"] != ""]
    pairs = Counter(zip(amounts["prefix"].str.strip(), amounts["suffix"], strict=True))
    prefix, suffix = max(filter(any, pairs), key=pairs.__getitem__, default=("", ""))
    notation: Notation = {"unit": f"{prefix} {suffix}".strip()}
    found = {"".join(pair).replace(" ", "") for pair in pairs}
    sizes = MAGNITUDES | ({"m": 1e6, "b": 1e9} if is_currency(prefix) else {})
    for rest in [suffix.removeprefix(size).strip() for size in sizes if suffix.startswith(size)]:
        factors = {f"{prefix}{size}{rest}".replace(" ", ""): sizes[size] for size in sizes}
        used = found & factors.keys()
        is_code = used <= {"", "B", "G", "T"}  # house numbers, such as 12 and 12B
        if len({factors[each] for each in used}) > 1 and not is_code:
            return {"unit": f"{prefix} {rest}".strip(), "magnitudes": factors}
    is_usual = pairs[prefix, suffix] > pairs["", ""] or is_currency(prefix + suffix)
    return notation if is_usual and notation["unit"] else {}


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
