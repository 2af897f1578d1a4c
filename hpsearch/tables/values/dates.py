"""Dates, times of day and durations as people write them. Values are microseconds, as floats."""

import re
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd

from hpsearch.tables.names import IDENTIFIER_NAME
from hpsearch.tables.values.stored import with_plain_type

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
LAP = r"\d\d?:[0-5]\d[.,]\d+"  # minutes and seconds, since only seconds have fractions
# As pandas and Python write a duration of a day or more: 3 days 23:57:11.
DURATION = rf"(?:-?\d+ days?,? \+?)?{CLOCK}|{LAP}"
ZONE = r"Z|UTC|GMT|[-+]\d\d(?::?\d\d)?"
WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?"
LOOKS_LIKE_DATE = rf"{WEEKDAY}({DAY})(?:(?:[T:]|,? | at )({CLOCK}) ?({ZONE})?(?: UTC)?)?"
# As C's ctime and the date command write it: Thu Jan 5 10:30:00 UTC 2023.
YEAR_LAST = rf"{WEEKDAY}({MONTH} \d\d?) (\d\d:\d\d:\d\d(?: (?:{ZONE}))?) (\d{{4}})"
ISO_DAY = r"(?:1[7-9]|2[01])\d\d-\d\d-\d\d"  # in the years that nanoseconds can count
ISO_CLOCK = r"[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?"
ISO_ZONE = r"(?:Z|[-+]\d\d:\d\d)$"
ISO_DATE = rf"{ISO_DAY}(?:{ISO_CLOCK}(?:{ISO_ZONE})?)?"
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
NO_ZONE, MANY_ZONES = "none", "many"
SERIAL_DAYS = (25_569, 54_789)  # 1970 to 2050, as spreadsheets count


class Dates(NamedTuple):
    """Each array has a value for each text, or NaN."""

    clocks: dict[str, np.ndarray]  # as the local clock shows them, by order of day and month
    offsets: np.ndarray  # of the zone, where one is written
    short_years: range | None  # the span of the years that have two digits


def read_dates(texts: pd.Series, first_year: int | None, year_first: bool = False) -> Dates:
    """Two-digit years fall in the hundred from `first_year`. `year_first` is for 24/01/31."""
    texts = _with_separators(texts)
    if texts.str.fullmatch(ISO_DATE).all():
        offsets = np.full(len(texts), np.nan)
        if (has_zone := texts.str.contains(ISO_ZONE)).any():
            offsets = _zone_offsets(texts.str[-6:].where(has_zone, ""))
            texts = texts.str.replace(ISO_ZONE, "", regex=True)
        local = microseconds(pd.to_datetime(texts, format="ISO8601", errors="coerce"))
        return Dates(dict.fromkeys(ORDERED_FORMATS, local), offsets, None)
    texts = texts.str.replace(f"^{YEAR_LAST}$", r"\1 \3 \2", regex=True)
    parts = texts.str.extract(f"^{LOOKS_LIKE_DATE}$").fillna("")
    codes, distinct = pd.factorize(parts[0])
    days, forms = _spaced(pd.Series(distinct)), ORDERED_FORMATS
    if year_first:
        days = days.str.replace(r"^(\d\d) (\d\d?) (\d\d?)$", r"\3 \2 \1", regex=True)
        forms = dict.fromkeys(forms, forms["dmy"])
    days, span = _with_centuries(days, first_year)
    since_midnight = np.nan_to_num(read_times(parts[1])["h:mm"])
    clocks = {
        order: _midnights(days, form)[codes] + since_midnight for order, form in forms.items()
    }
    return Dates(clocks, _zone_offsets(parts[2]), span)


def zone_name(offsets: np.ndarray) -> str:
    """The one offset that the dates have, such as +09:00; or NO_ZONE, or MANY_ZONES."""
    found = pd.unique(offsets[~np.isnan(offsets)])
    if len(found) != 1:
        return MANY_ZONES if len(found) else NO_ZONE
    hours, minutes = divmod(round(abs(found[0]) / SECOND / 60), 60)
    return f"{'-' if found[0] < 0 else '+'}{hours:02}:{minutes:02}"


def in_utc(clocks: np.ndarray, zone: str) -> np.ndarray:
    """Local times as instants. An hour that occurs twice in autumn is taken as the second."""
    local = pd.Series(clocks.astype("M8[us]")).dt.tz_localize(
        zone, ambiguous=np.zeros(len(clocks), bool), nonexistent="shift_forward"
    )
    return microseconds(local)


def has_year_first(texts: pd.Series) -> bool:
    """Whether dates such as 24/01/31 are year, month and day.

    If so, the last field covers most of 1 to 31, and the first field only a few years. One date a
    month from 2001 to 2030 with the year last has the same pattern, so that case is excluded.
    """
    fields = texts.head(1000).str.extract(r"^(\d\d)[-/.](\d\d)[-/.](\d\d)\b").dropna()
    if fields.empty:
        return False
    first, middle, last = fields.astype(int).to_numpy().T
    are_days = middle.max() <= 12 and 1 <= last.min() <= 7 and 28 <= last.max() <= 31
    are_years = np.ptp(first) < np.ptp(last) / 2
    # Monthly dates: the first field is a month's first or last working day, or is the month.
    low, high = first.min(), first.max()
    are_edges = (low == 1 and high <= 4) or (low >= 26 and high in (30, 31))
    are_monthly = are_edges or (high <= 12 and np.ptp(middle) == 0)
    return bool(are_days and are_years and not are_monthly and len(set(last)) >= MIN_DAYS_SEEN)


def are_compact_dates(name: str, numbers: pd.Series) -> bool:
    """Whether numbers such as 20240102 are dates.

    Only one in 27 such numbers is a real date, so they are dates if all of them are, or 90% under
    a name such as `date`. A counter that stays within one month, as invoice numbers may, is not.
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
    for part in (distinct.head(1000), distinct):  # most columns fail on their first values
        texts = part.map("{:.15g}".format)
        if texts.str.match(COMPACT_DAY).mean() < share:
            return False
        if np.isfinite(read_dates(texts, None).clocks["dmy"]).mean() < share:
            return False
    return True


def are_serial_dates(name: str, numbers: pd.Series) -> bool:
    """Whether the numbers look like a spreadsheet's count of days."""
    first, last = SERIAL_DAYS
    return bool(DATE_NAME.search(name)) and first <= numbers.min() <= numbers.max() <= last


def read_times(texts: pd.Series) -> dict[str, np.ndarray]:
    """Times of day or durations, with 51:49 as hours and minutes, and as minutes and seconds."""
    codes, distinct = pd.factorize(texts.where(texts.str.fullmatch(f"(?:{DURATION})"), ""))
    distinct = distinct.str.replace(f"^({LAP})$", r"0:\1", regex=True)
    pattern = r"(?:(-?\d+) days?\D+)?(\d+).(\d+)(?:[:.]([\d.,]+))? ?([ap])?"
    days, first, second, third, half = (
        part for _, part in distinct.str.lower().str.extract(pattern).items()
    )
    hours = first.astype(float).where(half.isna(), first.astype(float) % 12 + 12 * (half == "p"))
    hours += 24 * days.astype(float).fillna(0)
    seconds = third.str.replace(",", ".").astype(float).fillna(0)
    times = np.round((hours * 3600 + second.astype(float) * 60 + seconds).to_numpy() * SECOND)
    has_two_fields = (days.isna() & third.isna() & half.isna()).to_numpy()
    return {"h:mm": times[codes], "m:ss": np.where(has_two_fields, times / 60, times)[codes]}


def likely_clock(times: np.ndarray, has_two_fields: np.ndarray) -> tuple[str, bool]:
    """What the fields of 51:49 are, from the times read as h:mm; and whether that is in doubt.

    A stopwatch leaves the hours out until it reaches 1:00:00.
    """
    short, full = times[has_two_fields] / HOUR, times[~has_two_fields & ~np.isnan(times)] / HOUR
    if len(full):
        is_stopwatch = np.median(full) <= np.median(short) / 2
    else:
        is_stopwatch = np.mean(short >= 24) > 0.25
    style = "m:ss" if is_stopwatch and short.max() < 60 else "h:mm"
    return style, bool(len(full) or short.max() > 24)


def microseconds(column: pd.Series) -> np.ndarray:
    """Datetimes since 1970 in UTC, or durations."""
    column = with_plain_type(column)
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

    The span ends where the longest run of unused years begins. The run that holds the present
    counts as 20 years longer, since most dates are past.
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
    """NaN for an empty text, and 0 for one without an offset, such as Z."""
    codes, distinct = pd.factorize(zones)
    parts = distinct.str.extract(r"([-+]\d\d):?(\d\d)?").astype(float).fillna(0)
    offsets = (parts[0] + np.copysign(parts[1], parts[0]) / 60) * HOUR
    return np.where(distinct == "", np.nan, offsets)[codes]
