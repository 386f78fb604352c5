"""Fig. 7 of Chen: the mean squared error on School, over the variance of the scores."""

import mtrlcvx as mx

from . import datasets
from .command import Options, Table, parser
from .protocol import YARDSTICKS, Split, zscore
from .structured import METHODS

VALIDATION_SHARE = 0.3


def main(options: Options) -> None:
    Xs, ys = (cells[: options.size(None, quick=6)] for cells in datasets.school(options.folder))
    raw = mx.TaskData.from_arrays(Xs, ys)
    data = mx.TaskData.from_rows(zscore(raw.X), zscore(raw.y), raw.task)
    table = Table(f"Fig. 7: normalised test MSE on {data.n_tasks} schools, by training share")
    for share in options.size([0.1, 0.2, 0.3], quick=[0.3]):
        for seed in options.seeds:
            split = Split.draw(data, share, VALIDATION_SHARE, seed, "nmse")
            for name, method in options.wanted(METHODS | YARDSTICKS).items():
                table.add(name, {f"{share:.0%}": split.error(method(split))})
    table.print()


if __name__ == "__main__":
    main(parser(__doc__, splits=5, data="required").parse_args(namespace=Options()))
