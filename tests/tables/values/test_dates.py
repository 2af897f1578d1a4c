import pandas as pd
import pytest

from hpsearch import InputError, TableEncoder, read_table
from hpsearch.migrations.table_model import formats_from_version_2
from hpsearch.tables import ReadOptions, load_table


def column(cells, name="born"):
    return f"n,{name}\n" + "".join(f"1,{cell}\n" for cell in cells)


@pytest.mark.parametrize("form", ["%d%b%y", "%d/%m/%y", "%m-%d-%y", "%d%b%y:10:30:00"])
@pytest.mark.parametrize(
    "years", [range(1955, 1990), range(1960, 2012, 3), range(2015, 2031), [1960, 1999, 2005]]
)
def test_two_digit_years_form_one_span(years, form, saved):
    table = load_table(saved(column(f"{pd.Timestamp(year, 10, 28):{form}}" for year in years)))
    assert table.frame["born"].dt.year.tolist() == list(years)
    assert f"as {years[0]} to {years[-1]}" in table.notes[0]


@pytest.mark.parametrize(
    ("trained", "years"),
    [
        (["28OCT60", "28OCT95"], [1953, 2001]),
        (["1880-10-28", "1920-10-28"], [1853, 1901]),
    ],
)
def test_new_rows_keep_the_span_of_training(trained, years, saved):
    like = load_table(saved(column(trained))).formats
    table = load_table(saved(column(["04MAY53", "04MAY01"])), like=like)
    assert table.frame["born"].dt.year.tolist() == years


def test_a_version_1_model_keeps_its_centuries(saved):
    like = formats_from_version_2(
        {"header": True, "missing": [], "columns": [{"name": "born", "kind": "date"}]}
    )
    table = load_table(saved(column(["04MAY68", "04MAY69"])), like=like, needed=["born"])
    assert table.frame["born"].dt.year.tolist() == [2068, 1969]


@pytest.mark.parametrize(
    ("name", "form", "n_rows"),
    [
        ("sold", "%Y%m%dT%H%M%S", 3),
        ("sold", "%Y%m%dT%H%M%SZ", 3),
        ("sold", "%Y%m%d %H:%M", 3),
        ("DATE", "%Y%m%d", 3),
        ("timestamp", "%Y%m%d%H%M%S", 3),
        ("sold", "%Y%m%d", 40),
    ],
)
def test_dates_without_separators(name, form, n_rows, saved):
    dates = pd.date_range("2024-01-30", periods=n_rows, freq="25h" if "%H" in form else "D")
    dates = dates.tz_localize("UTC") if "Z" in form else dates
    table = load_table(saved(column([*dates.strftime(form), ""], name)))
    assert table.frame[name].dropna().tolist() == dates.tolist()
    later = load_table(saved(column(dates[1:2].strftime(form), name)), like=table.formats)
    assert later.frame[name][0] == dates[1]


@pytest.mark.parametrize("numbers", [range(20240101, 20240110), range(20240101, 20240200)])
def test_numbers_that_could_be_dates_by_chance_stay_numbers(numbers, saved):
    assert read_table(saved(column(numbers, "invoice")))["invoice"].tolist() == list(numbers)


@pytest.mark.parametrize("name", ["order_dt", "shipped"])
@pytest.mark.parametrize("days", [["20240102", "20240103"] * 5, ["20240102", "20240315"]])
def test_a_few_dates_without_separators_under_any_name(name, days, saved):
    assert read_table(saved(column(days, name)))[name].tolist() == list(pd.to_datetime(days))


@pytest.mark.parametrize(
    ("form", "odd"),
    [("%Y%m%d", "20240230"), ("%Y-%m-%d", "2024-02-30"), ("%Y-%m-%d", "0000-00-00")],
)
def test_an_impossible_date_is_missing_with_a_note(form, odd, saved):
    days = pd.date_range("2024", periods=19)
    path = saved(column([odd, *days.strftime(form)], "date"))
    table = load_table(path)
    assert table.frame["date"].tolist() == [pd.NaT, *days]
    assert any(f"line 2, column 'date': {odd!r} is not a date" in note for note in table.notes)
    assert load_table(path, like=table.formats).frame.equals(table.frame)


def test_many_impossible_dates_are_refused(saved):
    days = pd.date_range("2024", periods=200)
    with pytest.raises(InputError, match=r"line 2.*'2024-13-01' is not a date"):
        read_table(saved(column([*days[12:30].strftime("%Y-%d-%m"), *days.date])))


@pytest.mark.parametrize("form", ["{0:04}-{1:02}-{2:02}", "{2}/{1}/{0:04}"])
def test_dates_of_any_century(form, saved):
    days = [(1, 1, 1), (1600, 2, 29), (2024, 5, 17), (9999, 12, 31)]
    born = read_table(saved(column(form.format(*day) for day in days)))["born"].dt
    assert list(zip(born.year, born.month, born.day, strict=True)) == days


def test_a_time_without_a_zone_gets_that_of_its_column(saved):
    table = load_table(saved(column(["2024-05-17T10:00+02:00", "2024-05-17T11:00"])))
    assert table.frame["born"].dt.hour.tolist() == [8, 9]
    assert "without a zone as +02:00" in table.notes[0]


@pytest.mark.parametrize("zone", ["+09:00", "Europe/Berlin"])
def test_new_rows_without_a_zone_get_that_of_training(zone, saved):
    local = pd.Series(pd.date_range("2024-01-05 07:00", periods=30, freq="241h", unit="us"))
    zoned = local.dt.tz_localize(zone).to_frame("born")
    trained = load_table(saved(column(zoned["born"])) if ":" in zone else zoned)
    new = load_table(saved(column(local)), like=trained.formats, needed=["born"])
    assert new.frame["born"].tolist() == zoned["born"].tolist()
    encoder = TableEncoder({"born": "date"}, trained.formats).fit(trained.frame)
    for rows in (local.to_frame("born"), local.astype(str).to_frame("born"), zoned, new.frame):
        assert (encoder.transform(rows) == encoder.transform(trained.frame)).all()


@pytest.mark.parametrize(
    ("trained", "new", "message"),
    [
        (["2024-01-17T10:00+01:00", "2024-07-17T10:00+02:00"], "2024-05-17 10:00", "no time zone"),
        (["2024-01-17T10:00"], "2024-05-17 10:00+02:00", "training rows had none"),
    ],
)
def test_times_that_cannot_be_compared_with_training_are_refused(trained, new, message, saved):
    like = load_table(saved(column(trained))).formats
    for rows in (saved(column([new])), pd.DataFrame({"born": [pd.Timestamp(new)]})):
        with pytest.raises(InputError, match=message):
            load_table(rows, like=like, needed=["born"])


def test_read_table_keeps_a_columns_one_zone(saved):
    born = read_table(saved(column(["2024-05-17T10:00+09:00"])))["born"]
    assert born[0].isoformat() == "2024-05-17T10:00:00+09:00"


def test_words_among_dates_are_missing_in_new_rows_too(saved):
    table = load_table(saved(column([*pd.date_range("2024", periods=12).date, *["never"] * 20])))
    assert table.frame["born"].count() == 12
    assert "line 14, column 'born': 'never' is not a date" in table.notes[0]
    assert load_table(saved(column(["never"])), like=table.formats).frame["born"].isna().all()


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["51:49", "1:35:57", "9:05"], [3109, 5757, 545]),
        (["1:02.5", "0:59.25"], [62.5, 59.25]),
        (["18:00", "17:30:15"], [64800, 63015]),
        (["3 days 23:57:11", "0 days 00:00:01.5", "-1 days +23:00:00"], [345431, 1.5, -3600]),
        (['"1 day, 2:00:00"', "2:00:00"], [93600, 7200]),
    ],
)
def test_durations(cells, seconds, saved):
    assert read_table(saved(column(cells)))["born"].dt.total_seconds().tolist() == seconds


def test_a_stopwatch_is_named_and_remembered_and_yields_to_the_flag(saved):
    path = saved(column(["51:49", "1:35:57"]), "train.csv")
    table = load_table(path)
    assert "--clock 'h:mm'" in table.notes[0]
    assert read_table(path, clock="h:mm")["born"][0] == pd.Timedelta(hours=51, minutes=49)
    new = load_table(saved(column(["12:00"])), like=table.formats)
    assert new.frame["born"][0] == pd.Timedelta(minutes=12)
    old = formats_from_version_2({**table.formats, "columns": [{"name": "born", "kind": "time"}]})
    assert load_table(path, like=old).frame["born"][0] == pd.Timedelta(hours=51, minutes=49)


def test_a_guessed_order_is_named_and_a_slip_does_not_overrule_the_flag(saved):
    (note,) = load_table(saved(column(["01.02.2024", "01.03.2024"]))).notes
    assert "'01.02.2024' day first" in note and "--date-order 'mdy'" in note
    path = saved(column(["01/02/2024", "01/03/2024", "01/13/2024"]))
    with pytest.raises(InputError, match=r"line 4.*cannot be read day first"):
        load_table(path, ReadOptions(date_order="dmy"))


@pytest.mark.parametrize(
    "form",
    [
        "%y-%m-%d",
        "%y/%m/%d %H:%M",
        "%d/%m/%y",
        "%d. %m. %Y",
        "%Y. %m. %d.",
        "%Y年%m月%d日",
        "%Y-%b-%d",
        "%a %b %d %H:%M:%S %Y",
        "%a %b %d %H:%M:%S +0000 %Y",
        "%b %d, %Y at %I:%M %p",
        "%d-%b-%y %I.%M.%S.000000 %p",
    ],
)
def test_other_programs_spellings(form, saved):
    dates = pd.date_range("2023-11-05", periods=90, freq="25h" if "%M" in form else "D")
    dates = dates.tz_localize("UTC") if "+0000" in form else dates
    texts = [f'"{date:{form}}"' for date in dates]
    table = load_table(saved(column(texts, "x")))
    assert table.frame["x"].tolist() == dates.tolist()
    assert load_table(saved(column(texts[-1:], "x")), like=table.formats).frame["x"][0] == dates[-1]


def test_the_first_of_each_month_is_no_year(saved):
    dates = pd.date_range("2005-01-01", "2030-12-01", freq="MS")
    with pytest.raises(InputError, match="--date-order"):
        read_table(saved(column(dates.strftime("%d/%m/%y"))))


@pytest.mark.parametrize(
    ("start", "step", "form"),
    [
        ("2015", "BME", "%d.%m.%y"),
        ("2001", "BME", "%d.%m.%y"),
        ("2001", "BMS", "%d/%m/%y"),
        ("2010-01-15", pd.DateOffset(months=1), "%d/%m/%y"),
        ("2001", "MS", "%m/%d/%y"),
    ],
)
def test_decades_of_monthly_dates_end_in_their_year(start, step, form, saved):
    dates = pd.date_range(start, "2028-12-31", freq=step)
    known = pd.date_range("2020-01-20", periods=len(dates))  # settles the order of day and month
    rows = [f"{a:{form}},{b:{form[:-1]}Y}" for a, b in zip(dates, known, strict=True)]
    assert read_table(saved("\n".join(["due,paid", *rows])))["due"].tolist() == dates.tolist()


@pytest.mark.parametrize("year", ["1998", "2003", "2027"])
def test_daily_dates_may_start_with_any_short_year(year, saved):
    dates = pd.date_range(year, periods=60)
    assert read_table(saved(column(dates.strftime("%y/%m/%d"))))["born"].tolist() == dates.tolist()
