"""Parsing dates, periods and durations into numbers of days.

pandas does the parsing, but it would also take "May" or "3" for a date, and would guess whether
01/02/2024 has its day first. So regular expressions first pick the cells that are surely dates, and
those are rewritten in ISO 8601's order.
"""

import re
from datetime import date, timedelta
from itertools import compress

import numpy as np
import pandas as pd

from ..data import Array
from .cells import matches

# Pieces of the formats: the year, month and day as numbers, a month's name, and a time of day.
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_Y, _M = r"(?P<year>[12]\d{3})", r"(?P<month>0?[1-9]|1[0-2])"
_ANY_Y = r"['’]?(?P<year>(\d\d){1,2})"
_D, _WEEKDAY = r"(?P<day>\d\d?)(st|nd|rd|th|\.)?", r"([a-z]+,? )?"
_MONTH_NAME = (
    r"(?P<month>(jan|feb)(r?uary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|oct(ober)?"
    r"|(sept?|nov|dec)(ember)?)\.?"
)
_TIME = r"((T|,? +(at )?|:(?=\d\d:\d\d:))(?P<time>\d\d?[:.]\d\d.*|(?<=T)\d\d.*))?"
# A date such as 01/02/2024, whose groups "month" and "day" may be the other way round. With points
# as separators it needs two-digit parts or a full year, lest a version such as 1.2.10 match.
_EITHER_ORDER = re.compile(
    r"(?P<month>\d\d?)([-/]|(?<=\d\d)\.(?=\d\d\.)|\. ?(?=\d+\. ?[12]\d{3}))"
    rf"(?P<day>\d\d?)([-/]|\. ?){_ANY_Y}{_TIME}"
)
# In order: 2024-01-31, 01/02/2024, 31 Jan 2024, Jan 31 2024, Wed Jan 31 12:00:00 2024, 2024 Jan,
# 20240131, Jan 2024, 2024-01, 01/2024, 2024Q1, Q1 2024 and 2024-W05.
_DATE_FORMATS = (
    rf"(?P<year>\d{{4}})[-/.年](?P<month>\d\d?)[-/.月]{_D}日?({_TIME}|/[-\d]{{10}})",
    _EITHER_ORDER.pattern,
    rf"{_WEEKDAY}{_D}[- /]?{_MONTH_NAME}[- /,]*{_ANY_Y}{_TIME}",
    rf"{_WEEKDAY}{_MONTH_NAME}[- ]{_D},?[- ]{_ANY_Y}{_TIME}",
    rf"{_WEEKDAY}{_MONTH_NAME} +{_D} (?P<time>[\d:]+) (UTC )?{_Y}",
    rf"{_Y}[- ]{_MONTH_NAME}([- ]{_D})?",
    rf"(?P<year>(19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)({_TIME}|(?P<clock>\d{{6}}))",
    rf"{_MONTH_NAME}(-| (?!\d\d$))?{_ANY_Y}",  # In "Jan 24", 24 is more likely the day.
    rf"{_Y}([-/](?=\d\d)|-?M|年){_M}月?",
    rf"{_M}[-/]{_Y}",
    rf"{_Y}[- ]?Q(?P<quarter>[1-4])",
    rf"(?=Q[1-4](\D|\d{{4}})|[1-4]Q)Q?(?P<quarter>[1-4])Q?[- /]?{_ANY_Y}",
    rf"{_Y}-?W(?P<week>0[1-9]|[1-4]\d|5[0-3])",
)
_DATE_PATTERNS = [re.compile(spelling, re.IGNORECASE) for spelling in _DATE_FORMATS]
# All formats in one pattern without capturing groups, which rejects other text much faster.
_DATE = re.compile(re.sub(r"\((\?P<\w+>|(?!\?))", "(?:", "|".join(_DATE_FORMATS)), re.IGNORECASE)
_UNIT = r"\d+(\.\d+)? ?(weeks?|days?|hours?|hrs?|h|minutes?|mins?|seconds?|secs?)"
# Such as 12:30, 1 day 02:00:00, 3 hours, 1h 30m and ISO 8601's PT1H30M.
_DURATION = re.compile(
    rf"-?(\d+ days?,? \+?)?\d+:[0-5]\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?|-?{_UNIT}(,? {_UNIT})*"
    r"|\d+h ?\d+m(in)?( ?\d+s)?|-?P(?=.*\d)(\d+D|(\d+D)?T(\d+H)?(\d+M)?([\d.]+S)?)"
)
# A time such as 18.00.00, as Italian and Finnish write it. 18.10.00 could also be a date.
_DOTTED_TIME = re.compile(r"([01]?\d|2[0-4])\.([0-5]\d)\.[0-5]\d")
# A two-digit year this close to the training dates is of their century. With more, fewer dates
# would be refused, and more would land in the wrong century.
NEAR_YEARS = 40
LAST_SURE_YEAR = 2040  # A later year in two digits may well be of the last century.


def days(values: pd.Series) -> Array:
    """A column of dates or periods as days since 1970 in UTC, or one of durations as days."""
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.start_time
    if values.dtype.kind != "m":
        values = pd.to_datetime(values, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
    return values.dt.total_seconds().to_numpy(float, na_value=np.nan) / 86400


def parse_dates(
    text: list[str], dayfirst: bool | None, near: float | None = None
) -> tuple[Array, Array]:
    """Each cell as days since 1970 or NaN, and a mask of the cells that look like dates.

    A cell can look like a date and still be NaN, if it is impossible or ambiguous. `near` is the
    mean of the training dates, in days, which gives a two-digit year its century.
    """
    matched, values = matches(_DATE, text), np.full(len(text), np.nan)
    if plain := [_iso(cell, dayfirst, near) for cell in compress(text, matched)]:
        parsed = pd.to_datetime(pd.Series(plain), format="mixed", errors="coerce", utc=True)
        values[matched] = days(parsed)
    # If some dates precede 2000, as dates of birth do, a two-digit year read as after 2040 may well
    # be of the last century. It is left unread.
    if near is None and (values < 30 * 365).any():
        late = np.flatnonzero(values > (LAST_SURE_YEAR - 1970) * 365)
        values[[at for at in late if has_short_year(text[at])]] = np.nan
    return values, matched


def parse_durations(text: list[str]) -> tuple[Array, Array]:
    """Each cell in days or NaN, and a mask of the cells that look like durations.

    A time of day is read as the time since midnight. One with points is read too, but looks like a
    duration only if it cannot be a date, so that a column of unclear dates does not pass for times.
    """
    matched, values = matches(_DURATION, text), np.full(len(text), np.nan)
    read = matched | (dotted := matches(_DOTTED_TIME, text))
    if plain := list(map(_plain_duration, compress(text, read))):
        values[read] = days(pd.to_timedelta(pd.Series(plain), errors="coerce"))
    for at in np.flatnonzero(dotted):
        low, high = sorted(map(int, text[at].split(".")[:2]))
        matched[at] = not (1 <= low <= 12 and high <= 31)
    return values, matched


def day_is_first(text: list[str]) -> bool | None:
    """Whether the day precedes the month, if a date such as 13/01/2024 shows it, or else None."""
    dates = list(map(_numbers_as_written, filter(None, map(_EITHER_ORDER.fullmatch, text))))
    firsts, seconds, lasts = (set(part) for part in zip(*dates or [(0, 0, 0)], strict=True))
    # 24/01/13, 24/01/14 and 24/01/15 are likelier three days of 2024 than one day of three years.
    if max(seconds) <= 12 and max(lasts) <= 31 and len(lasts) > len(firsts):
        return None
    return next((first > 12 for first, second, _ in dates if (first > 12) != (second > 12)), None)


def is_ambiguous(cell: str) -> bool:
    """Whether the cell is one date with the day first, and another with the month or year first."""
    if not (found := _EITHER_ORDER.fullmatch(cell)):
        return False
    first, second, last = _numbers_as_written(found)
    return second <= 12 and first != second and (first <= 12 or last <= 31)


def has_short_year(cell: str) -> bool:
    return len(_parts(cell).get("year", "")) == 2


def names_zone(cell: str) -> bool:
    """Whether a time ends in letters such as CST, which can stand for several time zones.

    Such a cell is refused, since pandas 2 would silently drop the zone.
    """
    return cell[-3:].isalpha() and ":" in cell and cell[-3:].upper() not in ("UTC", "GMT")


def _numbers_as_written(found: re.Match[str]) -> tuple[int, ...]:
    return tuple(map(int, found.group("month", "day", "year")))


def _parts(cell: str) -> dict[str, str]:
    """The year, month, day and so on, by the first format that the cell matches."""
    return next(
        (found.groupdict("") for form in _DATE_PATTERNS if (found := form.fullmatch(cell))), {}
    )


def _full_year(short: int, near: float | None) -> int | None:
    """A two-digit year in the century nearest to the day `near`, or None if that is unclear."""
    usual = short + (1900 if short >= 69 else 2000)  # As in POSIX.
    if near is None:
        return usual
    centre = 1970 + near / 365.25
    year = short + 100 * round((centre - short) / 100)
    return year if abs(year - centre) <= NEAR_YEARS or year == usual <= LAST_SURE_YEAR else None


def _iso(cell: str, dayfirst: bool | None, near: float | None) -> str | None:
    """The date in ISO 8601's order, or None if it is ambiguous. A period gives its first day."""
    # A quick test for YYYY-MM-DD, with or without a time, which needs no rewriting.
    if cell[4:14:3] in ("--", "--T:", "-- :") and (cell[:4] + cell[-2:]).isdecimal():
        return cell
    if names_zone(cell):
        return None
    parts = _parts(cell)
    month, day = parts.get("month", ""), parts.get("day") or "1"
    year = int(parts["year"]) if len(parts["year"]) > 2 else _full_year(int(parts["year"]), near)
    if year is None:
        return None
    if "week" in parts:
        return str(date.fromisocalendar(year, 1, 1) + timedelta(weeks=int(parts["week"]) - 1))
    if "quarter" in parts:
        month = str(3 * int(parts["quarter"]) - 2)
    elif month.isalpha():
        month = str(_MONTHS.index(month[:3].casefold()) + 1)
    elif dayfirst and _EITHER_ORDER.fullmatch(cell):
        day, month = month, day
    if int(month) > 12 or (dayfirst is None and is_ambiguous(cell)):
        return None
    time = parts.get("time") or parts.get("clock") or "00:00"
    time = time.replace(".", ":", 2) if "." in time[:3] else time
    return f"{year:04}-{month:0>2}-{day:0>2}T{time}"


def _plain_duration(cell: str) -> str:
    """Respell a duration for pandas: with seconds, a 24-hour clock and its names for units."""
    if _DOTTED_TIME.fullmatch(cell):
        return cell.replace(".", ":")
    if found := re.fullmatch(r"(0?\d|1[0-2])(:[\d:.]+) ?([ap])m", cell.lower()):
        cell = f"{int(found[1]) % 12 + 12 * (found[3] == 'p')}{found[2]}"
    cell = re.sub(r"(hr|min|sec)s", r"\1", re.sub("weeks?", "W", cell))
    return cell + ":00" * (cell.count(":") == 1)
