"""When a fit streams its table."""

from ..errors import InputError
from ..tables.dataset import Dataset
from ..tables.table_dataset import MAX_CELLS_IN_MEMORY, SMALL_CELLS, TableDataset
from .choosing import has_words, loss_for

MAX_SUMS = 100_000_000
# The sums are kept for each fold of cross-validation, and for all rows.
COPIES = 7


def should_stream(dataset: Dataset, loss: object, asked: bool | None) -> bool:
    """Stream if asked to, or if the table is large and its sums would be smaller than its rows.

    Sizes count encoded features. A loss of None is judged by all the targets.
    """
    if asked is False or not isinstance(dataset, TableDataset):
        return False
    dataset.keeps_labels = loss is None and not asked
    if (
        loss not in (None, "squared")
        or has_words(targets := dataset.target_values)
        or (loss or loss_for(targets)) != "squared"
    ):
        if asked:
            raise InputError("Only the squared loss, on a target of numbers, can be streamed.")
        return False
    n_cells, n_sums = dataset.n_cells, len(dataset.names) * len(dataset.schema.names) ** 2
    if not asked and n_cells <= min(max(SMALL_CELLS, COPIES * n_sums), MAX_CELLS_IN_MEMORY):
        return False
    if n_sums > MAX_SUMS:
        way_out = ", or leave out --stream" if n_cells <= MAX_CELLS_IN_MEMORY else ""
        raise InputError(
            f"Streaming keeps tasks × features² sums, with a feature for each level of a category. "
            f"Here they are {n_sums:,}, and the limit is {MAX_SUMS:,}. Choose fewer "
            f"--features{way_out}."
        )
    return True
