"""How each built-in kind of statement is laid out in rows."""

import dataclasses
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from .. import knowledge
from ..errors import InputError
from ..tables.cells import as_text
from ..tables.matrices import from_entries

Cells = dict[str, Any]
"""The filled cells of one row, by column."""

TASKS = ("task1", "task2", "task3", "task4")
SETTINGS = ("sign", "lower", "upper", "margin", "tolerance", "distance", "radius", "confidence")


@dataclass(frozen=True)
class RowLayout:
    """The columns that name a statement's subject, and the way from them to its fields and back."""

    columns: tuple[str, ...]
    fields: Callable[[list[tuple[Any, ...]]], dict[str, Any]]
    rows: Callable[[Any], list[tuple[Any, ...]]]
    continues: bool = True


def _cluster_fields(rows: list[tuple[Any, ...]]) -> dict[str, Any]:
    groups: dict[str, list[Hashable]] = {}
    for task, label in rows:
        groups.setdefault(label, []).append(task)
    return {"groups": list(groups.values())}


def _cluster_rows(clusters: knowledge.Clusters) -> list[tuple[Any, ...]]:
    return [(task, label) for label, group in enumerate(clusters.groups, 1) for task in group]


def _prior_fields(rows: list[tuple[Any, ...]]) -> dict[str, Any]:
    names = list(dict.fromkeys(task for row in rows for task in row[:2]))
    return {"prior": from_entries(rows, names)}


def _prior_rows(near: knowledge.NearPrior) -> list[tuple[Any, ...]]:
    if (names := near.tasks) is None:
        raise InputError("A file names tasks, so give NearPrior its tasks=[...] to write it.")
    variances = [(name, name, near.prior[k][k]) for k, name in enumerate(names)]
    pairs = combinations(range(len(names)), 2)
    return variances + [
        (names[i], names[j], near.prior[i][j]) for i, j in pairs if near.prior[i][j]
    ]


_TWO_PAIRS = RowLayout(
    TASKS,
    lambda rows: {"first": rows[0][:2], "second": rows[0][2:]},
    lambda statement: [(*statement.first, *statement.second)],
    continues=False,
)
_PAIR = RowLayout(
    TASKS[:2], lambda rows: {"pair": rows[0]}, lambda statement: [statement.pair], continues=False
)
_PAIRS = RowLayout(TASKS[:2], lambda rows: {"pairs": rows}, lambda ranking: list(ranking.pairs))
_TASK_LIST = RowLayout(
    TASKS[:1],
    lambda rows: {"tasks": [task for (task,) in rows] or None},
    lambda statement: [(task,) for task in statement.tasks or ()],
)

KINDS: dict[str, tuple[type, RowLayout]] = {
    "order": (knowledge.Order, _TWO_PAIRS),
    "similar": (knowledge.Similar, _TWO_PAIRS),
    "sign": (knowledge.Sign, _PAIR),
    "bound": (knowledge.Bound, _PAIR),
    "independent": (knowledge.Independent, _PAIR),
    "must-link": (knowledge.MustLink, _PAIR),
    "ranking": (knowledge.Ranking, _PAIRS),
    "decay": (knowledge.Decay, _TASK_LIST),
    "equal-variances": (knowledge.EqualVariances, _TASK_LIST),
    "clusters": (
        knowledge.Clusters,
        RowLayout(("task1", "cluster"), _cluster_fields, _cluster_rows),
    ),
    "near-prior": (
        knowledge.NearPrior,
        RowLayout((*TASKS[:2], "value"), _prior_fields, _prior_rows),
    ),
}


def continues(kind: str) -> bool:
    """Whether a statement of this kind may take several rows."""
    return KINDS[kind][1].continues


def as_rows(statement: Any) -> list[Cells]:
    """Lay a statement out. Its kind and settings are on the first row."""
    kinds = {made: kind for kind, (made, _) in KINDS.items()}
    if type(statement) not in kinds:
        raise InputError(f"Only built-in statements can be written to a file, not {statement!r}.")
    layout = KINDS[kind := kinds[type(statement)]][1]
    rows = [dict(zip(layout.columns, row, strict=True)) for row in layout.rows(statement)] or [{}]
    for row in rows:
        row |= {column: as_text(row[column]) for column in TASKS if column in row}
    settings = {name: getattr(statement, name, None) for name in SETTINGS}
    rows[0] |= {"kind": kind} | {name: x for name, x in settings.items() if x is not None}
    return rows


def from_rows(kind: str, rows: list[Cells]) -> Any:
    """Build the statement that these rows lay out."""
    made, layout = KINDS[kind]
    defaults = {field.name: field.default for field in dataclasses.fields(made)}
    settings = {name: rows[0][name] for name in SETTINGS if name in defaults and name in rows[0]}
    required = [name for name in SETTINGS if defaults.get(name) is dataclasses.MISSING]
    about_all_tasks = made is knowledge.EqualVariances and len(rows) == 1 and "task1" not in rows[0]
    for problem in _faults(rows, () if about_all_tasks else layout.columns, settings, required):
        raise InputError(f"This {kind} statement {problem}.")
    subject = [] if about_all_tasks else [tuple(row[at] for at in layout.columns) for row in rows]
    try:
        return made(**layout.fields(subject), **settings)
    except InputError as error:
        if layout.continues and len(rows) == 1:
            raise InputError(
                f"{error} On the rows that continue it, leave the kind empty."
            ) from error
        raise


def _faults(
    rows: list[Cells], columns: tuple[str, ...], settings: Cells, required: list[str]
) -> Iterator[str]:
    yield from (f"needs a {name}" for name in required if name not in settings)
    for number, row in enumerate(rows, 1):
        where = f" on its row {number} of {len(rows)}" if len(rows) > 1 else ""
        yield from (f"needs a {name}{where}" for name in columns if name not in row)
        for name, cell in row.items():
            if name not in columns and settings.get(name) != cell:
                yield f"has no use for the {name} {as_text(cell)!r}{where}"
