"""Matching the task names written in a file with the tasks of the data."""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable

from ..errors import unknown
from .cells import as_text


class TaskNames:
    """Finds a task by the text of its name.

    A spreadsheet saves the code 007 as 7 or 7.0, so those match too, where only one task fits.

    Examples
    --------
    >>> names = TaskNames(["007", 12])
    >>> names.find("7"), names.find("12"), names.get("new")
    ('007', 12, 'new')
    """

    def __init__(self, names: Iterable[Hashable]) -> None:
        self.names = list(names)
        self._by_text = {as_text(name): name for name in self.names}
        uses = Counter(map(_as_saved, self._by_text))
        self._by_code = {
            _as_saved(text): name
            for text, name in self._by_text.items()
            if uses[_as_saved(text)] == 1
        }

    def get(self, text: str) -> Hashable:
        """The task that the text names, or the text itself if there is none."""
        return self._by_text.get(text, self._by_code.get(_as_saved(text), text))

    def find(self, text: str) -> Hashable:
        """The task that the text names, which must exist."""
        if text not in self._by_text and _as_saved(text) not in self._by_code:
            raise unknown("task", text, self.names)
        return self.get(text)


def look_alikes(names: Iterable[Hashable]) -> list[list[Hashable]]:
    """The groups of names that differ only as a slip of the hand would make them.

    >>> look_alikes(["North", "north.", "A+", "A-", "7", "007"])
    [['North', 'north.'], ['7', '007']]
    """
    groups: dict[str, list[Hashable]] = {}
    for name in names:
        letters = unicodedata.normalize("NFKC", str(name)).casefold().rstrip(".")
        groups.setdefault(_as_saved("".join(letters.split())), []).append(name)
    return [group for group in groups.values() if len(group) > 1]


def _as_saved(text: str) -> str:
    return re.sub(r"^0*(\d+)(\.0*)?$", r"\1", text)
