"""Matching the names of tasks or categories across files that spell them differently.

A spreadsheet turns 007 into 7, and each format writes dates in its own way. So a name that has no
exact match is compared by a *canonical key*: a date's day, a number's value, or text in lower case.
A key that two known names share matches neither.
"""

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
"""The level of a category that stands for an empty cell."""
JOINT = " / "
"""The separator in the name of a task that several columns define, as in "north / tea"."""

_NUMERIC_CODE = re.compile(r"[-+]?\d{1,20}(\.\d{0,8})?")


class TaskNames:
    """A list of known names, in which others are looked up by text or else by canonical key.

    1, 1.0 and 001 match. So do a date's spellings and types, and a word's letter cases.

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
            order = _first_known(self.dayfirst, day_is_first(_parts(text)), self._known_dayfirst)
            for at, keys in enumerate(_key_pairs(text, order)):
                known = (self._by_key[key] for key in keys if key in self._by_key)
                found[at] = next(known, -1) if found[at] < 0 else found[at]
                if found[at] < 0 and order is None and is_ambiguous(text[at]) and self._has_dates:
                    raise InputError(f"{text[at]!r} {AMBIGUOUS}")
        return np.array(found, dtype=np.intp)

    def with_known_names(self, names: list[Hashable]) -> list[Hashable]:
        """Each name as the known name that it matches. One that matches none stays as it is."""
        places = zip(names, self.positions(names).tolist(), strict=True)
        return [name if at < 0 else self.names[at] for name, at in places]

    def get(self, text: str) -> Hashable:
        """The task that the text names, or the text itself if there is none."""
        return self.with_known_names([text])[0]

    def find(self, text: str) -> Hashable:
        """The task that the text names, which must exist."""
        if (at := self.positions([text])[0]) < 0:
            raise unknown("task", text, self.names)
        return self.names[at]

    @cached_property
    def _known_dayfirst(self) -> bool | None:
        """Whether the day comes first in the known names, if they are dates."""
        return _first_known(day_is_first(_parts(self._by_text)), self.dayfirst)

    @cached_property
    def _by_key(self) -> dict[tuple[Hashable, ...], int]:
        """The position for each canonical key that belongs to only one known name."""
        key_pairs = _key_pairs(list(self._by_text), self._known_dayfirst)
        uses = Counter(key for keys in key_pairs for key in set(keys))
        places = zip(key_pairs, self._by_text.values(), strict=True)
        return {key: at for keys, at in places for key in keys if uses[key] == 1}

    @cached_property
    def _has_dates(self) -> bool:
        """Whether all known names are dates."""
        return all(isinstance(key[0], float) for key in self._by_key or [("",)])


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
    """A warning for each group of names that differ only in case, spaces or the like.

    >>> look_alikes(["North", "north.", "A+", "A-"])
    ["'North', 'north.' are kept apart. If they are one, spell them alike."]
    """
    words = [name for name in names if isinstance(name, str) and name not in MISSING]
    text = [unicodedata.normalize("NFKC", word).rstrip(".") for word in words]
    groups: dict[str, list[str]] = {}
    for word, key in zip(words, _canonical_keys(text, day_is_first(text)), strict=True):
        groups.setdefault(str(key).replace(" ", ""), []).append(word)
    return [
        f"{listing(group)} are kept apart. If they are one, spell them alike."
        for group in groups.values()
        if len(group) > 1
    ]


def _first_known(*orders: bool | None) -> bool | None:
    return next((order for order in orders if order is not None), None)


def _parts(text: Iterable[str]) -> list[str]:
    """The distinct parts of names that several columns may have been joined to make."""
    return list(dict.fromkeys(part for name in text for part in name.split(JOINT)))


def _key_pairs(text: list[str], dayfirst: bool | None) -> list[tuple[tuple[Hashable, ...], ...]]:
    """Two keys for each name: midnight in a time zone may mean that instant, or just the date."""
    dates = [re.sub(r"[ T]00:00:00[-+]\d\d:?\d\d", "", name) for name in text]
    keys = _canonical_keys(text + dates, dayfirst)
    return list(zip(keys, keys[len(text) :], strict=False))


def _canonical_keys(text: list[str], dayfirst: bool | None) -> list[tuple[Hashable, ...]]:
    """A key for each name, with an item for each part: a date's day, or else normalised text."""
    parts = _parts(text)
    keys: dict[str, Hashable] = {}
    for part, day in zip(parts, parse_dates(parts, dayfirst)[0].tolist(), strict=True):
        if not math.isnan(day):
            keys[part] = day
        elif _NUMERIC_CODE.fullmatch(part):
            keys[part] = str(Decimal(part).normalize())
        else:
            keys[part] = NO_VALUE if part in MISSING else " ".join(part.casefold().split())
    return [tuple(map(keys.__getitem__, name.split(JOINT))) for name in text]
