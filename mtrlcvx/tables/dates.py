"""Dates, periods and durations as numbers of days.

pandas parses them. The patterns here only decide what it is shown, since it would also take
"May" or "3" for a date, and would settle 01/02/2024 by a guess.
"""

import re
from datetime import date, timedelta
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from ..data import Array
from .cells import matches

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_Y, _M = r"(?P<year>[12]\d{3})", r"(?P<month>0?[1-9]|1[0-2])"
_ANY_Y = r"['’]?(?P<year>(\d\d){1,2})"
_D, _WEEKDAY = r"(?P<day>\d\d?)(st|nd|rd|th|\.)?", r"([a-z]+,? )?"
_NAME = (
    r"(?P<month>(jan|feb)(r?uary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|oct(ober)?"
    r"|(sept?|nov|dec)(ember)?)\.?"
)
_TIME = r"((T|,? +(at )?|:(?=\d\d:\d\d:))(?P<time>\d\d?[:.]\d\d.*|(?<=T)\d\d.*))?"
# With points, only two digits a part tell a date from a version such as 1.2.10.
_EITHER_ORDER = re.compile(
    r"(?P<month>\d\d?)([-/]|(?<=\d\d)\.(?=\d\d\.)|\. ?(?=\d+\. ?[12]\d{3}))"
    rf"(?P<day>\d\d?)([-/]|\. ?){_ANY_Y}{_TIME}"
)
_SPELLINGS = (
    rf"(?P<year>\d{{4}})[-/.年](?P<month>\d\d?)[-/.月]{_D}日?({_TIME}|/[-\d]{{10}})",
    _EITHER_ORDER.pattern,
    rf"{_WEEKDAY}{_D}[- /]?{_NAME}[- /,]*{_ANY_Y}{_TIME}",
    rf"{_WEEKDAY}{_NAME}[- ]{_D},?[- ]{_ANY_Y}{_TIME}",
    rf"{_WEEKDAY}{_NAME} +{_D} (?P<time>[\d:]+) (UTC )?{_Y}",
    rf"{_Y}[- ]{_NAME}([- ]{_D})?",
    rf"(?P<year>(19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)({_TIME}|(?P<clock>\d{{6}}))",
    rf"{_NAME}(-| (?!\d\d$))?{_ANY_Y}",  # In "Jan 24", 24 is more likely the day.
    rf"{_Y}([-/](?=\d\d)|-?M|年){_M}月?",
    rf"{_M}[-/]{_Y}",
    rf"{_Y}[- ]?Q(?P<quarter>[1-4])",
    rf"(?=Q[1-4](\D|\d{{4}})|[1-4]Q)Q?(?P<quarter>[1-4])Q?[- /]?{_ANY_Y}",
    rf"{_Y}-?W(?P<week>0[1-9]|[1-4]\d|5[0-3])",
)
_FORMS = [re.compile(spelling, re.IGNORECASE) for spelling in _SPELLINGS]
# One pattern passes over a column of other text much sooner than a dozen.
_DATE = re.compile(re.sub(r"\((\?P<\w+>|(?!\?))", "(?:", "|".join(_SPELLINGS)), re.IGNORECASE)
_UNIT = r"\d+(\.\d+)? ?(weeks?|days?|hours?|hrs?|h|minutes?|mins?|seconds?|secs?)"
_DURATION = re.compile(
    rf"-?(\d+ days?,? \+?)?\d+:[0-5]\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?|-?{_UNIT}(,? {_UNIT})*"
    r"|\d+h ?\d+m(in)?( ?\d+s)?|-?P(?=.*\d)(\d+D|(\d+D)?T(\d+H)?(\d+M)?([\d.]+S)?)"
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
    if plain := [_iso(cell, dayfirst) for cell in compress(text, alike)]:
        parsed = pd.to_datetime(pd.Series(plain), format="mixed", errors="coerce", utc=True)
        values[alike] = days(parsed)
    # Beside 1972, as among dates of birth, the year 65 can hardly be 2065.
    if (values < 30 * 365).any():
        late = np.flatnonzero(values > 70 * 365)
        values[[at for at in late if has_short_year(text[at])]] = np.nan
    return values, alike


def parse_durations(text: list[str]) -> tuple[Array, Array]:
    """Like `parse_dates`. A time of day is the time since midnight."""
    alike, values = matches(_DURATION, text), np.full(len(text), np.nan)
    if plain := list(map(_plain_duration, compress(text, alike))):
        values[alike] = days(pd.to_timedelta(pd.Series(plain), errors="coerce"))
    return values, alike


def day_is_first(text: list[str]) -> bool | None:
    """The order of day and month, if a date such as 13/01/2024 shows it."""
    dates = list(map(_in_order, filter(None, map(_EITHER_ORDER.fullmatch, text))))
    firsts, seconds, lasts = (set(part) for part in zip(*dates or [(0, 0, 0)], strict=True))
    # 24/01/13, 24/01/14 and 24/01/15 are likelier three days of 2024 than one day of three years.
    if max(seconds) <= 12 and max(lasts) <= 31 and len(lasts) > len(firsts):
        return None
    return next((first > 12 for first, second, _ in dates if (first > 12) != (second > 12)), None)


def is_ambiguous(cell: str) -> bool:
    """Whether the cell is one date with the day first, and another with the month or year first."""
    if not (found := _EITHER_ORDER.fullmatch(cell)):
        return False
    first, second, last = _in_order(found)
    return second <= 12 and first != second and (first <= 12 or last <= 31)


def has_short_year(cell: str) -> bool:
    return len(_parts(cell).get("year", "")) == 2


def names_zone(cell: str) -> bool:
    """Letters such as CST stand for several zones, and pandas 2 would drop them."""
    return cell[-3:].isalpha() and ":" in cell and cell[-3:].upper() not in ("UTC", "GMT")


def _in_order(found: re.Match[str]) -> tuple[int, ...]:
    return tuple(map(int, found.group("month", "day", "year")))


def _parts(cell: str) -> dict[str, str]:
    return next((found.groupdict("") for form in _FORMS if (found := form.fullmatch(cell))), {})


def _iso(cell: str, dayfirst: bool | None) -> str | None:
    """Put a date in ISO's order, and give a period its first day."""
    if cell[4:14:3] in ("--", "--T:", "-- :") and (cell[:4] + cell[-2:]).isdecimal():
        return cell
    if names_zone(cell):
        return None
    parts = _parts(cell)
    year, month, day = int(parts["year"]), parts.get("month", ""), parts.get("day") or "1"
    if len(parts["year"]) == 2:
        year += 1900 if year >= 69 else 2000  # As in POSIX.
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
    """Spell it as pandas does: with seconds, 24 hours, and its own names for the units."""
    if found := re.fullmatch(r"(0?\d|1[0-2])(:[\d:.]+) ?([ap])m", cell.lower()):
        cell = f"{int(found[1]) % 12 + 12 * (found[3] == 'p')}{found[2]}"
    cell = re.sub(r"(hr|min|sec)s", r"\1", re.sub("weeks?", "W", cell))
    return cell + ":00" * (cell.count(":") == 1)
