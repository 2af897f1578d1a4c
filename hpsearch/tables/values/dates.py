"""Dates and times of day as people write them. Values are microseconds, as floats."""

import re
from datetime import date

import numpy as np
import pandas as pd

from hpsearch.tables.names import IDENTIFIER_NAME

MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]{0,6}\.?"
DAY = "|".join(
    [
        r"\d{4}[-/.]\d\d?[-/.]\d\d?",
        r"\d\d?[-/.]\d\d?[-/.]\d{4}",
        r"\d\d?\. \d\d?\. \d{4}",
        r"\d{4}\. \d\d?\. \d\d?\.?",
        r"\d{4}[年년] ?\d\d?[月월] ?\d\d?[日일]",
        r"\d\d?[-/]\d\d?[-/]\d\d",
        r"\d\d\.\d\d\.\d\d",
        rf"\d\d?(?:st|nd|rd|th|\.)?[-/ ]?{MONTH}[-/ ,]*(?:\d{{4}}|\d\d)",
        rf"{MONTH}[-/ ]\d\d?(?:st|nd|rd|th)?[-/ ,]+(?:\d{{4}}|\d\d)",
        rf"\d{{4}}[-/ ]{MONTH}[-/ ]\d\d?",
        rf"{MONTH}[-/ ]\d{{4}}",
        r"(?:0[1-9]|1[012])/(?:19|20)\d\d",
        r"(?:19|20)\d\d-(?:0\d|1[012])",
    ]
)
CLOCK = (
    r"(?:\d{1,3}:[0-5]\d(?::[0-5]\d(?:[.,]\d+)?)?|\d\d?\.[0-5]\d\.[0-5]\d(?:\.\d{6,9})?)"
    r"(?: ?[AaPp]\.?[Mm]\.?)?"
)
ZONE = r"Z|UTC|GMT|[-+]\d\d(?::?\d\d)?"
WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?"
LOOKS_LIKE_DATE = rf"{WEEKDAY}({DAY})(?:(?:[T:]|,? | at )({CLOCK}) ?({ZONE})?(?: UTC)?)?"
# As C's ctime and the date command write it: Thu Jan 5 10:30:00 UTC 2023.
YEAR_LAST = rf"{WEEKDAY}({MONTH} \d\d?) (\d\d:\d\d:\d\d(?: (?:{ZONE}))?) (\d{{4}})"
ISO_DAY = r"(?:1[7-9]|2[01])\d\d-\d\d-\d\d"  # in the years that nanoseconds can count
ISO_CLOCK = r"[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?"
# Two forms, since pandas 2 lends one text's offset to the next that has none.
ISO_FORMS = (rf"{ISO_DAY}(?:{ISO_CLOCK}Z?)?", rf"{ISO_DAY}{ISO_CLOCK}[-+]\d\d:\d\d")
COMPACT_DAY = r"((?:19|20)\d\d)(\d\d)(\d\d)"
COMPACT_TIMESTAMP = rf"{COMPACT_DAY}[T _-](\d\d):?(\d\d)(?::?(\d\d))?"
DATE_NAME = re.compile(r"(?i)date|datum|day$|when|timestamp|ymd|yymmdd|(^|[\W_])dt($|[\W_])")

SURE_FORMATS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%b %Y", "%Y %m", "%m %Y")
ORDERED_FORMATS = {"dmy": "%d %m %Y", "mdy": "%m %d %Y"}
SECOND = 1e6
HOUR = 3600 * SECOND
CALENDAR_CYCLE = 146_097 * 24 * HOUR  # 400 years, after which the leap years repeat
MAX_YEARS_AHEAD = 15
MIN_DAYS_SEEN = 10
SERIAL_DAYS = (25_569, 54_789)  # 1970 to 2050, as spreadsheets count


def read_dates(
    texts: pd.Series, first_year: int | None, year_first: bool = False
) -> tuple[dict[str, np.ndarray], range | None]:
    """The instants under each order of day and month, and the span of any two-digit years.

    A text that is no date gives NaN. Two-digit years fall in the hundred from `first_year`.
    With `year_first`, 24/01/31 is in 2024.
    """
    texts = _with_separators(texts)
    if any(texts.str.fullmatch(form).all() for form in ISO_FORMS):
        instants = microseconds(pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce"))
        return dict.fromkeys(ORDERED_FORMATS, instants), None
    texts = texts.str.replace(f"^{YEAR_LAST}$", r"\1 \3 \2", regex=True)
    parts = texts.str.extract(f"^{LOOKS_LIKE_DATE}$").fillna("")
    codes, distinct = pd.factorize(parts[0])
    days, forms = _spaced(pd.Series(distinct)), ORDERED_FORMATS
    if year_first:
        days = days.str.replace(r"^(\d\d) (\d\d?) (\d\d?)$", r"\3 \2 \1", regex=True)
        forms = dict.fromkeys(forms, forms["dmy"])
    days, span = _with_centuries(days, first_year)
    since_midnight = np.nan_to_num(read_times(parts[1])) - _zone_offsets(parts[2])
    return {
        order: _midnights(days, form)[codes] + since_midnight for order, form in forms.items()
    }, span


def has_year_first(texts: pd.Series) -> bool:
    """Whether dates such as 24/01/31 end in their day.

    Then the last number runs from a month's first week to its end, and the first keeps to a few
    years. Monthly dates that end in their year look alike, if they span decades.
    """
    fields = texts.head(1000).str.extract(r"^(\d\d)[-/.](\d\d)[-/.](\d\d)\b").dropna()
    if fields.empty:
        return False
    first, middle, last = fields.astype(int).to_numpy().T
    are_days = middle.max() <= 12 and 1 <= last.min() <= 7 and 28 <= last.max() <= 31
    are_years = np.ptp(first) < np.ptp(last) / 2
    # Each month's first or last working day; or with the month first, always the same day.
    low, high = first.min(), first.max()
    are_edges = (low == 1 and high <= 4) or (low >= 26 and high in (30, 31))
    are_monthly = are_edges or (high <= 12 and np.ptp(middle) == 0)
    return bool(are_days and are_years and not are_monthly and len(set(last)) >= MIN_DAYS_SEEN)


def are_compact_dates(name: str, numbers: pd.Series) -> bool:
    """Whether numbers such as 20240102 are dates.

    Only one in 27 such numbers is a real date, so a column of nothing else holds dates. A name such
    as `date` excuses a few slips. A counter, such as an invoice number, may pass for one month.
    """
    head = numbers.to_numpy()[:1000]
    if np.mean(head < 1900_01_01) > 0.5 or not (numbers.to_numpy() >= 1900_01_01).any():
        return False
    is_named = DATE_NAME.search(name)
    distinct = pd.Series(numbers.dropna().unique())
    span = distinct.max() - distinct.min() + 1
    is_counter = span == numbers.count() == len(distinct) or IDENTIFIER_NAME.fullmatch(name)
    if is_counter and span <= 31 and not is_named:
        return False
    share = 0.9 if is_named else 1.0
    for part in (distinct.head(1000), distinct):  # the head settles most columns quickly
        texts = part.map("{:.15g}".format)
        if texts.str.match(COMPACT_DAY).mean() < share:
            return False
        if np.isfinite(read_dates(texts, None)[0]["dmy"]).mean() < share:
            return False
    return True


def are_serial_dates(name: str, numbers: pd.Series) -> bool:
    """Whether the numbers look like a spreadsheet's count of days."""
    first, last = SERIAL_DAYS
    return bool(DATE_NAME.search(name)) and first <= numbers.min() <= numbers.max() <= last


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


def _with_separators(texts: pd.Series) -> pd.Series:
    """20240102 and 20240102T1030 as 2024-01-02 and 2024-01-02 10:30."""
    if not texts.str.match(COMPACT_DAY).any():
        return texts
    texts = texts.str.replace(rf"^{COMPACT_DAY}", r"\1-\2-\3", regex=True)
    texts = texts.str.replace(r"^([\d-]{10})[T _-]?(\d\d)(\d\d)", r"\1 \2:\3", regex=True)
    return texts.str.replace(r"^([\d-]{10} \d\d:\d\d)(\d\d)", r"\1:\2", regex=True)


def _spaced(days: pd.Series) -> pd.Series:
    """Day, month and year with a space between them, and month names cut to three letters."""
    days = days.str.replace(r"(\d)(?:st|nd|rd|th)", r"\1", regex=True)
    days = days.str.replace(r"([A-Za-z]{3})[A-Za-z]*", r" \1 ", regex=True)
    return days.str.replace(r"[-/., 年月日년월일]+", " ", regex=True).str.strip()


def _with_centuries(days: pd.Series, first_year: int | None) -> tuple[pd.Series, range | None]:
    is_short = days.str.fullmatch(r"\w{1,3} \w+ \d\d").to_numpy(bool)
    if not is_short.any():
        return days, None
    short = days[is_short].str[-2:].astype(int)
    first_year = first_year or _first_year(np.unique(short))
    years = first_year + (short - first_year) % 100
    full = days[is_short].str[:-2] + years.astype(str)
    return days.mask(is_short, full), range(years.min(), years.max() + 1)


def _first_year(short_years: np.ndarray) -> int:
    """The start of the one unbroken span that two-digit years form.

    The span ends before the longest run of unused years. The run that holds the present is
    favoured, since most dates are past.
    """
    now = date.today().year
    past = np.sort(now - (now - short_years) % 100)
    unused = np.diff(past, append=past[0] + 100 + 20)
    last = int(past[unused.argmax()])
    return (last + 100 if last + 100 <= now + MAX_YEARS_AHEAD else last) - 99


def _midnights(days: pd.Series, ordered: str) -> np.ndarray:
    # pandas 2 parses only the years 1678 to 2261, so others are moved there by whole cycles.
    years = days.str.extract(r"(\d{4})")[0].astype(float)
    cycles = (years.where(years > 0).to_numpy() - 1800) // 400
    if (cycles != 0).any():
        days = days.str.replace(r"\d{4}", _year_in_cycle, regex=True)
    found = np.full(len(days), np.nan)
    for form in (ordered, *SURE_FORMATS):
        rest = np.isnan(found)
        found[rest] = microseconds(pd.to_datetime(days[rest], format=form, errors="coerce"))
    return found + cycles * CALENDAR_CYCLE


def _year_in_cycle(year: re.Match[str]) -> str:
    return str(1800 + (int(year[0]) - 1800) % 400)


def _zone_offsets(zones: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(zones)
    parts = distinct.str.extract(r"([-+]\d\d):?(\d\d)?").astype(float).fillna(0)
    return ((parts[0] + np.copysign(parts[1], parts[0]) / 60) * HOUR).to_numpy()[codes]
