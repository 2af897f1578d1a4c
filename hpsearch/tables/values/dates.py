"""Dates and times of day as people write them. Values are microseconds, as floats."""

import numpy as np
import pandas as pd

MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]{0,6}\.?"
DAY = "|".join(
    [
        r"\d{4}[-/.]\d\d?[-/.]\d\d?",
        r"\d\d?[-/.]\d\d?[-/.]\d{4}",
        r"\d\d?[-/]\d\d?[-/]\d\d",
        r"\d\d\.\d\d\.\d\d",
        rf"\d\d?(?:st|nd|rd|th|\.)?[-/ ]?{MONTH}[-/ ,]*(?:\d{{4}}|\d\d)",
        rf"{MONTH}[-/ ]\d\d?(?:st|nd|rd|th)?[-/ ,]+(?:\d{{4}}|\d\d)",
        rf"{MONTH}[-/ ]\d{{4}}",
        r"(?:19|20)\d\d-(?:0\d|1[012])",
    ]
)
CLOCK = r"(?:\d{1,3}:[0-5]\d(?::[0-5]\d(?:[.,]\d+)?)?|\d\d?\.[0-5]\d\.[0-5]\d)(?: ?[AaPp][Mm])?"
ZONE = r"Z|UTC|GMT|[-+]\d\d(?::?\d\d)?"
WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?"
LOOKS_LIKE_DATE = rf"{WEEKDAY}({DAY})(?:(?:T|,? )({CLOCK}) ?({ZONE})?)?"
ISO = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?(?:Z|[-+]\d\d:\d\d)?)?"

SURE_FORMATS = ("%Y %m %d", "%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y", "%b %Y", "%Y %m")
ORDERED_FORMATS = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y")}
SECOND = 1e6
HOUR = 3600 * SECOND


def read_dates(texts: pd.Series) -> dict[str, np.ndarray]:
    """The instants under each order of day and month, NaN where a text is no date."""
    if texts.str.fullmatch(ISO).all():
        instants = microseconds(pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce"))
        return dict.fromkeys(ORDERED_FORMATS, instants)
    parts = texts.str.extract(f"^{LOOKS_LIKE_DATE}$").fillna("")
    codes, days = pd.factorize(parts[0])
    since_midnight = np.nan_to_num(read_times(parts[1])) - _zone_offsets(parts[2])
    return {
        order: _midnights(pd.Series(days), formats)[codes] + since_midnight
        for order, formats in ORDERED_FORMATS.items()
    }


def read_times(texts: pd.Series) -> np.ndarray:
    """The time since midnight, NaN where a text is no time of day."""
    codes, clocks = pd.factorize(texts.where(texts.str.fullmatch(CLOCK), ""))
    parts = clocks.str.lower().str.extract(r"(\d+).(\d+)(?:[:.]([\d.,]+))? ?([ap])?")
    hours, minutes = parts[0].astype(float), parts[1].astype(float)
    hours = hours.where(parts[3].isna(), hours % 12 + 12 * (parts[3] == "p"))
    seconds = parts[2].str.replace(",", ".").astype(float).fillna(0)
    return np.round((hours * 3600 + minutes * 60 + seconds).to_numpy() * SECOND)[codes]


def microseconds(column: pd.Series) -> np.ndarray:
    """Datetimes since 1970 in UTC, or durations."""
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        column = column.dt.tz_convert(None)
    values = column.to_numpy()
    ticks = values.astype(f"{values.dtype.kind}8[us]").view(np.int64)
    return np.where(np.isnat(values), np.nan, ticks)


def _midnights(days: pd.Series, ordered: tuple[str, ...]) -> np.ndarray:
    days = days.str.replace(r"(\d)(?:st|nd|rd|th)", r"\1", regex=True)
    days = days.str.replace(r"([A-Za-z]{3})[A-Za-z]*", r" \1 ", regex=True)
    days = days.str.replace(r"[-/., ]+", " ", regex=True).str.strip()
    found = np.full(len(days), np.nan)
    for form in (*ordered, *SURE_FORMATS):
        rest = np.isnan(found)
        found[rest] = microseconds(pd.to_datetime(days[rest], format=form, errors="coerce"))
    return found


def _zone_offsets(zones: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(zones)
    parts = distinct.str.extract(r"([-+]\d\d):?(\d\d)?").astype(float).fillna(0)
    return ((parts[0] + np.copysign(parts[1], parts[0]) / 60) * HOUR).to_numpy()[codes]
