"""Table II of Lin and Zhou on School: baselines, MTRL, and kMTRL with 20 to 80 answers."""

import mtrlcvx as mx

from . import datasets
from .command import Options, parser
from .protocol import authors_split
from .table_two import print_table_two

# RR, MTL-L, MTL-L21, MTRL, and kMTRL-20 to kMTRL-80.
PUBLISHED = {
    "5%": [1.1737, 1.1799, 1.1760, 1.0615, 1.0584, 1.0553, 1.0551, 1.0551],
    "10%": [1.1428, 1.1485, 1.1477, 0.9872, 0.9823, 0.9805, 0.9803, 0.9803],
    "15%": [1.0665, 1.0699, 1.0700, 0.9491, 0.9334, 0.9321, 0.9322, 0.9323],
    "20%": [0.9756, 0.9774, 0.9776, 0.9047, 0.8966, 0.8906, 0.8844, 0.8843],
}
VALIDATION_SHARE = 0.7


def main(options: Options) -> None:
    Xs, ys = (cells[: options.size(None, quick=6)] for cells in datasets.school(options.folder))
    data = mx.TaskData.from_arrays(Xs, ys)
    splits = {
        f"{share:.0%}": [
            authors_split(data, share, VALIDATION_SHARE, seed) for seed in options.seeds
        ]
        for share in options.size([0.05, 0.1, 0.15, 0.2], quick=[0.2])
    }
    print_table_two(f"{data.n_tasks} schools", splits, PUBLISHED, 20, options)


if __name__ == "__main__":
    main(parser(__doc__, splits=10, data="required").parse_args(namespace=Options()))
