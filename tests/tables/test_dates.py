"""Spellings of dates, periods and durations, against the values that were written."""

import numpy as np
import pandas as pd
import pytest

import mtrlcvx as mx
from mtrlcvx.tables.schema import Schema

pytestmark = pytest.mark.filterwarnings("error::mtrlcvx.DataWarning")

TIMES = pd.to_datetime(["2021-03-28 00:05", "2021-09-02 12:48", "2024-12-13 23:10"])
EPOCH, DAY = pd.Timestamp(0), pd.Timedelta(days=1)


def days(cells):
    table = pd.DataFrame({"when": cells})
    return Schema.learn([(table, None)], None).transform(table)[0].ravel()


@pytest.mark.parametrize(
    ("unit", "spellings"),
    [
        ("D", ["%Y年%m月%d日", "%d %b '%y", "%b-%d-%Y", "%A, %B %d, %Y", "%d%b%Y", "%d. %m. %Y"]),
        ("min", ["%d%b%Y:%H:%M:%S", "%B %d, %Y at %I:%M%p", "%d.%m.%Y %H.%M", "%Y-%m-%d %H.%M"]),
        ("min", ["%a %b %d %H:%M:%S %Y", "%Y%m%d%H%M%S", "%Y%m%dT%H%M%SZ", "%m/%d/%y %I:%M %p"]),
        ("M", ["%YM%m", "%b%y", "%b %Y", "%m/%Y", "%Y-%b"]),
        ("Q", ["Q%q-%y", "%qQ%y", "%Y-Q%q", "Q%q %Y"]),
    ],
)
def test_dates_and_periods(unit, spellings):
    periods = TIMES.to_period(unit)
    expected = ((periods.start_time - EPOCH) / DAY).to_numpy()
    for spelling in spellings:
        written = (periods if unit == "Q" else TIMES).strftime(spelling)
        assert days(written) == pytest.approx(expected, abs=1e-6), spelling


def test_a_time_stamp_may_be_a_whole_number():
    assert days(TIMES.strftime("%Y%m%d%H%M%S").astype("int64")) == pytest.approx(days(TIMES), 1e-12)


def test_times_of_day_and_units():
    assert 1440 * days(TIMES.strftime("%I:%M %p")) == pytest.approx([5, 768, 1390])
    written = ["2 weeks", "1.5 hours", "90 mins", "1 day, 2 hrs", "3h", "1800 secs"]
    assert 24 * days(written) == pytest.approx([336, 1.5, 1.5, 26, 3, 0.5])


@pytest.mark.parametrize("cells", [["Mar 13 12:10:00", "Mar 14 11:10:00"], ["Q10", "Q111"]])
def test_no_year_is_made_up(cells):
    assert np.array_equal(days(cells), [0, 1])


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["15 Mar 72", "15 Mar 65"], "'15 Mar 65', which may be of this century or the last"),
        (["2024-01-31 10:00 CET", "2024-07-31 10:00 CEST"], "time zone by letters"),
    ],
)
def test_what_is_unclear_is_named(cells, cause):
    with pytest.raises(mx.InputError, match=cause):
        days(cells)


def test_midnight_in_a_zone_is_a_task_by_its_date_and_by_its_instant():
    dates = TIMES.normalize()
    table = pd.DataFrame({"day": dates.tz_localize("Europe/Paris"), "x": [1, 2, 3]})
    schema = Schema.learn([(table, None)], "day")
    for day in (dates, dates.date, table["day"].dt.tz_convert("UTC").astype(str)):
        assert schema.transform(table.assign(day=day))[1].names == schema.tasks


@pytest.mark.parametrize("first", [1900, 1930, 1985, 2030])
def test_two_digit_years_are_read_near_the_training_dates(first):
    dates = pd.to_datetime([f"{year}-06-15" for year in range(first, first + 50)])
    schema = Schema.learn([(pd.DataFrame({"when": dates[:36]}), None)], None)
    found = schema.transform(pd.DataFrame({"when": dates.strftime("%d/%m/%y")}))[0].ravel()
    assert found == pytest.approx(((dates - EPOCH) / DAY).to_numpy())


def test_a_two_digit_year_far_from_training_either_way_is_refused():
    schema = Schema.learn([(pd.DataFrame({"when": ["1999-01-01", "2001-01-01"]}), None)], None)
    with pytest.raises(mx.InputError, match="this century or the last"):
        schema.transform(pd.DataFrame({"when": ["15 Mar 52"]}))


@pytest.mark.parametrize("minutes", [60, 15, 10, 1])
def test_times_with_points(minutes):
    times = pd.date_range("2024-01-01", periods=1440 // minutes, freq=f"{minutes}min")
    assert 1440 * days(times.strftime("%H.%M.%S")) == pytest.approx(np.arange(0, 1440, minutes))


def test_unclear_dates_with_points_do_not_pass_for_times():
    with pytest.raises(mx.InputError, match="its day or its month first"):
        days(["01.02.24", "03.04.24"])
