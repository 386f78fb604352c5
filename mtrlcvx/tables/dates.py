"""Dates, periods and durations as numbers of days.

pandas parses them. The patterns here only decide what it is shown, since it would also take
"May" or "3" for a date, and would settle 01/02/2024 by a guess.
"""

import re
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from ..data import Array
from .cells import matches

_YEAR = r"[12]\d{3}"
_MONTH = (
    r"((jan|feb)(r?uary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|oct(ober)?"
    r"|(sept?|nov|dec)(ember)?)\.?"
)
_DAY, _TIME = r"\d\d?(st|nd|rd|th|\.)?", r"(T\d\d.*|,? +\d\d?:\d\d.*)?"
_EITHER_ORDER = re.compile(rf"(\d\d?)(?:[-/]|\. ?)(\d\d?)(?:[-/]|\. ?)({_YEAR}|\d\d)({_TIME})")
_QUARTER = re.compile(rf"({_YEAR})[- ]?Q([1-4])|Q([1-4])[- /]?({_YEAR})", re.IGNORECASE)
_SHORT_MONTH = re.compile(r"([a-z]{3})-(\d\d)", re.IGNORECASE)  # As Excel shows a month.
_WEEK = re.compile(rf"({_YEAR})-?W(0[1-9]|[1-4]\d|5[0-3])")
_DATE = re.compile(
    "|".join(
        [
            rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?({_TIME}|/{_YEAR}-\d\d-\d\d)",
            # With points, only two digits a part tell a date from a version such as 1.2.10.
            rf"(\d\d?[-/]\d\d?[-/](\d\d){{1,2}}|\d\d\.\d\d\.\d\d|(\d\d?\. ?){{2}}{_YEAR}){_TIME}",
            rf"([a-z]+,? )?({_DAY}[- /]?{_MONTH}[- /,]*|{_MONTH} {_DAY},? )(\d\d){{1,2}}{_TIME}",
            rf"[a-z]{{3}} {_MONTH} +\d\d? [\d:]+ (UTC )?{_YEAR}",
            rf"{_MONTH}([- ]{_YEAR}|-\d\d)|{_YEAR}[- ]{_MONTH}([- ]\d\d?)?",
            rf"{_YEAR}[-/](0[1-9]|1[0-2])|(0?[1-9]|1[0-2])[-/]{_YEAR}",
            rf"(19|20)\d{{6}}{_TIME}",
            _QUARTER.pattern,
            _WEEK.pattern,
        ]
    ),
    re.IGNORECASE,
)
_DURATION = re.compile(
    r"-?(\d+ days?,? \+?)?\d+:[0-5]\d(:\d\d(\.\d+)?)?|-?\d+ days?|\d+h ?\d+m(in)?( ?\d+s)?"
    r"|-?P(?=.*\d)(\d+D|(\d+D)?T(\d+H)?(\d+M)?([\d.]+S)?)"
)


def days(values: Any) -> Array:
    """Stored dates or periods as days since 1970 in UTC, and stored durations as days."""
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.start_time
    if values.dtype.kind != "m":
        values = pd.to_datetime(values, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
    return values.dt.total_seconds().to_numpy(float, na_value=np.nan) / 86400


def parse_dates(text: list[str], dayfirst: bool | None) -> tuple[Array, Array]:
    """The cells as days or NaN, and a mask of those that look like dates."""
    alike, values = matches(_DATE, text), np.full(len(text), np.nan)
    if alike.any():
        plain = pd.Series([_year_first(text[at], dayfirst) for at in np.flatnonzero(alike)])
        values[alike] = days(pd.to_datetime(plain, format="mixed", errors="coerce", utc=True))
    return values, alike


def parse_durations(text: list[str]) -> tuple[Array, Array]:
    """Like `parse_dates`. A time of day is the time since midnight."""
    alike, values = matches(_DURATION, text), np.full(len(text), np.nan)
    if alike.any():
        full = [text[at] + ":00" * (text[at].count(":") == 1) for at in np.flatnonzero(alike)]
        values[alike] = days(pd.to_timedelta(pd.Series(full), errors="coerce"))
    return values, alike


def day_is_first(text: list[str]) -> bool | None:
    """The order of day and month, if a date such as 13/01/2024 shows it."""
    dates = [tuple(map(int, at.group(1, 2, 3))) for at in map(_EITHER_ORDER.fullmatch, text) if at]
    firsts, seconds, lasts = (set(part) for part in zip(*dates or [(0, 0, 0)], strict=True))
    # 24/01/13, 24/01/14 and 24/01/15 are likelier three days of 2024 than one day of three years.
    if max(seconds) <= 12 and max(lasts) <= 31 and len(lasts) > len(firsts):
        return None
    return next((first > 12 for first, second, _ in dates if (first > 12) != (second > 12)), None)


def is_ambiguous(cell: str) -> bool:
    """Whether the cell is one date with the day first, and another with the month or year first."""
    if not (found := _EITHER_ORDER.fullmatch(cell)) or not _DATE.fullmatch(cell):
        return False
    first, second, last = map(int, found.group(1, 2, 3))
    return second <= 12 and first != second and (first <= 12 or last <= 31)


def _year_first(cell: str, dayfirst: bool | None) -> str | None:
    """Put a date of digits in ISO's order, and give a period its first day."""
    if cell[:4].isdecimal() and cell[4:8:3] == "--":
        return cell[:10] if cell[10:11] == "/" else cell
    if found := _EITHER_ORDER.fullmatch(cell):
        day, month = found.group(1, 2) if dayfirst else found.group(2, 1)
        if int(month) > 12 or (dayfirst is None and is_ambiguous(cell)):
            return None
        return f"{_full_year(found[3])}-{month:0>2}-{day:0>2}{found[4]}"
    if found := _SHORT_MONTH.fullmatch(cell):
        return f"1 {found[1]} {_full_year(found[2])}"
    if found := _QUARTER.fullmatch(cell):
        return f"{found[1] or found[4]}-{3 * int(found[2] or found[3]) - 2:02}-01"
    if found := _WEEK.fullmatch(cell):
        monday = date.fromisocalendar(int(found[1]), 1, 1).toordinal() + 7 * (int(found[2]) - 1)
        return str(date.fromordinal(monday))
    return cell


def _full_year(digits: str) -> int:
    """Two digits stand for 1969 to 2068, as in POSIX."""
    return int(digits) if len(digits) == 4 else 1969 + (int(digits) - 69) % 100
