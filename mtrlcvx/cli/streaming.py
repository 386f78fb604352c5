"""When a fit streams its table, and the stream that it reads."""

from collections.abc import Callable, Hashable, Iterator

from ..errors import InputError
from ..tables.dataset import MAX_CELLS_IN_MEMORY, Dataset, Rows, TableDataset
from .choosing import has_words, loss_for

STREAM_CELLS = 10_000_000
MAX_SUMS = 100_000_000
# The sums are kept for each fold of cross-validation, and for all rows.
COPIES = 7


def should_stream(dataset: Dataset, loss: object, asked: bool | None) -> bool:
    """Stream if asked to, or if the table is large and its sums would be smaller than its rows.

    A loss of None is judged by the first rows.
    """
    wanted = dataset.n_cells > STREAM_CELLS if asked is None else asked
    if not (wanted and isinstance(dataset, TableDataset)):
        return False
    first = next(dataset.chunks())
    if has_words(first.y) or (loss or loss_for(first.y)) != "squared":
        if asked:
            raise InputError("Only the squared loss, on a target of numbers, can be streamed.")
        return False
    n_sums = len(_tasks(dataset, first)) * first.X.shape[1] ** 2
    return asked or dataset.n_cells > min(COPIES * n_sums, MAX_CELLS_IN_MEMORY)


def watched_chunks(dataset: Dataset, show: Callable[[str], None]) -> Iterator[Rows]:
    """Yield the rows while showing their count, and stop once their sums cannot be held."""
    n_rows = 0
    tasks: set[Hashable] = set()
    for rows in dataset.chunks():
        n_rows += len(rows.y)
        tasks |= _tasks(dataset, rows)
        if (n_sums := len(tasks) * rows.X.shape[1] ** 2) > MAX_SUMS:
            raise InputError(
                f"Streaming keeps tasks × columns² sums, here {n_sums:,} or more, and the limit "
                f"is {MAX_SUMS:,}. Choose fewer --features, or add --no-stream."
            )
        show(f"{n_rows:,} rows read")
        yield rows


def _tasks(dataset: Dataset, rows: Rows) -> set[Hashable]:
    column = dataset.task_column
    return set(dataset.names if column is None else rows.X[column].unique())
