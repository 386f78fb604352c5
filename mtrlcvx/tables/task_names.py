"""Finding a task or a category again, however a file or a data frame has spelt its name."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable
from decimal import Decimal
from functools import cached_property

import numpy as np

from ..data import Indices
from ..errors import InputError, listing, unknown
from .cells import MISSING, as_text
from .dates import day_is_first, is_ambiguous, parse_dates
from .values import AMBIGUOUS

NO_VALUE = "(missing)"
JOINT = " / "
"""It stands between the parts of a task that several columns name."""

_CODE = re.compile(r"[-+]?\d{1,20}(\.\d{0,8})?")


class TaskNames:
    """Finds a name by its text or else, where only one fits, by its meaning.

    1, 1.0 and 001 mean the same. So do a date's spellings and types, and a word's letter cases.

    Examples
    --------
    >>> names = TaskNames(["007", 12, "north", "2024-01-31"])
    >>> names.find("7"), names.find("12"), names.find("North"), names.find("31 Jan 2024")
    ('007', 12, 'north', '2024-01-31')
    """

    def __init__(self, names: Iterable[Hashable], dayfirst: bool | None = None) -> None:
        self.names, self.dayfirst = list(names), dayfirst
        self._by_text = {as_text(name): at for at, name in enumerate(self.names)}
        self._by_name = {name: at for at, name in enumerate(self.names)}

    def positions(self, names: Iterable[Hashable]) -> Indices:
        """Each name's position among the known ones, or −1."""
        text, found = [], []
        for name in names:
            text.append(as_text(name))
            found.append(self._by_name.get(name, self._by_text.get(text[-1], -1)))
        if -1 in found:
            order = _first_known(self.dayfirst, day_is_first(_parts(text)), self._own_order)
            for at, meanings in enumerate(_readings(text, order)):
                known = (self._by_meaning[key] for key in meanings if key in self._by_meaning)
                found[at] = next(known, -1) if found[at] < 0 else found[at]
                if found[at] < 0 and order is None and is_ambiguous(text[at]) and self._has_dates:
                    raise InputError(f"{text[at]!r} {AMBIGUOUS}")
        return np.array(found, dtype=np.intp)

    def respelt(self, names: list[Hashable]) -> list[Hashable]:
        """The names as they are known. A new one stays as it is."""
        places = zip(names, self.positions(names).tolist(), strict=True)
        return [name if at < 0 else self.names[at] for name, at in places]

    def get(self, text: str) -> Hashable:
        """The task that the text names, or the text itself if there is none."""
        return self.respelt([text])[0]

    def find(self, text: str) -> Hashable:
        """The task that the text names, which must exist."""
        if (at := self.positions([text])[0]) < 0:
            raise unknown("task", text, self.names)
        return self.names[at]

    @cached_property
    def _own_order(self) -> bool | None:
        return _first_known(day_is_first(_parts(self._by_text)), self.dayfirst)

    @cached_property
    def _by_meaning(self) -> dict[tuple[Hashable, ...], int]:
        readings = _readings(list(self._by_text), self._own_order)
        uses = Counter(key for meanings in readings for key in set(meanings))
        places = zip(readings, self._by_text.values(), strict=True)
        return {key: at for meanings, at in places for key in meanings if uses[key] == 1}

    @cached_property
    def _has_dates(self) -> bool:
        return all(isinstance(meaning[0], float) for meaning in self._by_meaning or [("",)])


def first_spellings(names: list[Hashable], dayfirst: bool | None) -> list[Hashable]:
    """Drop the names that surely repeat an earlier one: 1.0 after 1, or a date in another form.

    Codes that differ in letter case or in leading zeros may be meant to, so both stay.
    """
    text = [re.sub(r"^(\d+)\.0$", r"\1", as_text(name)) for name in names]
    days = parse_dates(text, _first_known(day_is_first(text), dayfirst))[0].tolist()
    first: dict[Hashable, Hashable] = {}
    for name, written, day in zip(names, text, days, strict=True):
        first.setdefault(written if math.isnan(day) else day, name)
    return list(first.values())


def look_alikes(names: Iterable[Hashable]) -> list[str]:
    """Warn of the names that differ only as a slip of the hand would make them.

    >>> look_alikes(["North", "north.", "A+", "A-"])
    ["'North', 'north.' are kept apart. If they are one, spell them alike."]
    """
    words = [name for name in names if isinstance(name, str) and name not in MISSING]
    text = [unicodedata.normalize("NFKC", word).rstrip(".") for word in words]
    groups: dict[str, list[str]] = {}
    for word, meaning in zip(words, _meanings(text, day_is_first(text)), strict=True):
        groups.setdefault(str(meaning).replace(" ", ""), []).append(word)
    return [
        f"{listing(group)} are kept apart. If they are one, spell them alike."
        for group in groups.values()
        if len(group) > 1
    ]


def _first_known(*orders: bool | None) -> bool | None:
    return next((order for order in orders if order is not None), None)


def _parts(text: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(part for name in text for part in name.split(JOINT)))


def _readings(text: list[str], dayfirst: bool | None) -> list[tuple[tuple[Hashable, ...], ...]]:
    """Two keys for each name, as midnight in a time zone is both an instant and a date."""
    dates = [re.sub(r"[ T]00:00:00[-+]\d\d:?\d\d", "", name) for name in text]
    keys = _meanings(text + dates, dayfirst)
    return list(zip(keys, keys[len(text) :], strict=False))


def _meanings(text: list[str], dayfirst: bool | None) -> list[tuple[Hashable, ...]]:
    """A key for each name, in which a date is its day and all else is text in one form."""
    parts = _parts(text)
    keys: dict[str, Hashable] = {}
    for part, day in zip(parts, parse_dates(parts, dayfirst)[0].tolist(), strict=True):
        if not math.isnan(day):
            keys[part] = day
        elif _CODE.fullmatch(part):
            keys[part] = str(Decimal(part).normalize())
        else:
            keys[part] = NO_VALUE if part in MISSING else " ".join(part.casefold().split())
    return [tuple(map(keys.__getitem__, name.split(JOINT))) for name in text]
