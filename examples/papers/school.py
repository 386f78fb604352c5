"""Table II of Lin and Zhou on School: baselines, MTRL, and kMTRL with 20 to 80 answers."""

import numpy as np

import mtrlcvx as mx

from . import datasets
from .command import Options, parser
from .protocol import Split, authors_split, zscore
from .table_two import print_table_two

# RR, MTL-L, MTL-L21, MTRL, and kMTRL-20 to kMTRL-80.
PUBLISHED = {
    "5%": [1.1737, 1.1799, 1.1760, 1.0615, 1.0584, 1.0553, 1.0551, 1.0551],
    "10%": [1.1428, 1.1485, 1.1477, 0.9872, 0.9823, 0.9805, 0.9803, 0.9803],
    "15%": [1.0665, 1.0699, 1.0700, 0.9491, 0.9334, 0.9321, 0.9322, 0.9323],
    "20%": [0.9756, 0.9774, 0.9776, 0.9047, 0.8966, 0.8906, 0.8844, 0.8843],
}
VALIDATION_SHARE, BATCH = 0.7, 20


def split_after_scaling(data: mx.TaskData, train: float, validation: float, seed: int) -> Split:
    """Z-score each school over all of its pupils. The test rows then share in the scale."""
    Xs, ys = (map(zscore, np.split(part, data.starts[1:])) for part in (data.X, data.y))
    return Split.draw(mx.TaskData.from_arrays(list(Xs), list(ys)), train, validation, seed)


def main(options: Options) -> None:
    Xs, ys = (cells[: options.size(None, quick=6)] for cells in datasets.school(options.folder))
    data = mx.TaskData.from_arrays(Xs, ys)
    draw = split_after_scaling if options.scale_all_rows else authors_split
    splits = {
        f"{share:.0%}": [draw(data, share, VALIDATION_SHARE, seed) for seed in options.seeds]
        for share in options.size([0.05, 0.1, 0.15, 0.2], quick=[0.2])
    }
    total = options.size(options.questions, quick=BATCH)
    print_table_two(f"{data.n_tasks} schools", splits, PUBLISHED, BATCH, total, options)


if __name__ == "__main__":
    arguments = parser(__doc__, splits=10, data="required")
    arguments.add_argument("--questions", type=int, default=80, choices=range(0, 81, BATCH))
    arguments.add_argument("--scale-all-rows", action="store_true", help="z-score before splitting")
    main(arguments.parse_args(namespace=Options()))
