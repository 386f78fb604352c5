"""Fig. 5 of Chen: alternating optimisation against accelerated gradient, on the iSL model.

Both run until the same certificate shows the same gap. The times are CPU times, as ratios.
"""

import time

import numpy as np

import mtrlcvx as mx

from .command import Options, Table, parser


def problem(n_features: int, seed: int) -> tuple[mx.Model, mx.TaskData]:
    """Twenty synthetic tasks with 100 rows each, whose W is a sparse plus a rank-3 matrix."""
    rng = np.random.default_rng(seed)
    low_rank = rng.normal(size=(n_features, 3)) @ rng.normal(size=(3, 20)) / np.sqrt(3 * n_features)
    sparse = rng.normal(size=low_rank.shape) * (rng.random(low_rank.shape) < 0.05)
    Xs = rng.normal(size=(20, 100, n_features))
    ys = np.einsum("kij,jk->ki", Xs, low_rank + sparse) + rng.normal(size=(20, 100))
    model = mx.SparseLowRank(gamma=0.3, tau=np.linalg.norm(low_rank, "nuc"))
    return model, mx.TaskData.from_arrays(Xs, ys)


def cpu_time(model: mx.Model, data: mx.TaskData, tol: float, algorithm: str | None) -> float:
    """The least of three runs."""
    times = []
    for _ in range(3):
        start = time.process_time()
        mx.solve(model, data, tol=tol, algorithm=algorithm)
        times.append(time.process_time() - start)
    return min(times)


def main(options: Options) -> None:
    table = Table("Fig. 5: CPU time over that of accelerated gradient, by the features", digits=1)
    contenders = options.wanted({"alternating": "alternating", "our default": None})
    for tol in options.size([1e-3, 1e-6], quick=[1e-3]):
        for n_features in options.size([25, 50, 100, 200], quick=[10]):
            for seed in options.seeds:
                model, data = problem(n_features, seed)
                unit = cpu_time(model, data, tol, "apg")
                for name, algorithm in contenders.items():
                    ratio = cpu_time(model, data, tol, algorithm) / unit
                    table.add(f"{name}, to a gap of {tol:.0e}", {n_features: ratio})
    table.print()


if __name__ == "__main__":
    main(parser(__doc__, splits=3).parse_args(namespace=Options()))
