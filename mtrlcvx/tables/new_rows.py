"""Reading the rows of a new file for a schema that was learnt from another."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from ..errors import InputError
from .cells import texts
from .column import Column
from .roles import with_tasks_as_text
from .schema import Schema
from .tables import Table
from .values import Notation


def in_notation_of(table: Table, schema: Schema) -> Schema:
    """The schema with this file's decimal mark and order of dates, and its markers of a gap."""
    if not schema.named:
        raise InputError("This model's features have no names, so it cannot find them in a table.")
    decimal = table.decimal_in(
        table.find(str(c.name)) for c in schema.columns if c.kind == "number"
    )

    def adapted(column: Column) -> Column:
        dayfirst = (
            table.dayfirst_in(table.find(str(column.name))) if column.kind == "date" else None
        )
        notation = Notation(decimal, dayfirst).otherwise(column.notation)
        return replace(column, **notation._asdict())

    orders = (table.dayfirst_in(table.find(str(name))) for name in schema.task_columns)
    dayfirst = next((order for order in orders if order is not None), schema.dayfirst)
    columns, missing = list(map(adapted, schema.columns)), list(table.options.missing)
    return replace(schema, columns=columns, dayfirst=dayfirst, missing=missing)


def new_rows(
    table: Table, schema: Schema, keep: Sequence[str], n_outputs: int
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Yield two frames for each chunk of rows: X, and the columns to copy to the output.

    X has the schema's column names. The copied columns are the task's and those in `keep`, as text.
    `n_outputs` is the number of predictions for each row, which helps to size the chunks.
    """
    table.may_end_in_totals = True
    own_names = {table.find(str(name)): name for name in schema.needed}
    tasks = list(own_names)[: len(schema.task_columns)]
    shown = list(dict.fromkeys([*tasks, *keep]))
    text = shown + [table.find(str(c.name)) for c in schema.columns if c.kind != "number"]
    decimal = next((c.decimal for c in schema.columns if c.kind == "number"), None)
    widening = (schema.cells_per_row + n_outputs) / len(table.columns)
    frames = table.chunks(list(dict.fromkeys([*own_names, *shown])), text, decimal, widening)
    for frame in with_tasks_as_text(frames, tasks, table.options.fill_down):
        copied = pd.DataFrame({name: texts(frame[name]) for name in shown}, frame.index)
        X = frame[list(own_names)].rename(columns=own_names)
        yield X, copied.mask(copied == "").rename(columns=own_names)
