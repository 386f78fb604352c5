"""Fig. 2 of Lin and Zhou: MTRL against eMTRL, which is told the true Ω, as features are added."""

import numpy as np
from matplotlib.figure import Figure

import mtrlcvx as mx

from .command import Options, Table, parser
from .protocol import GRID, YARDSTICKS, Split, mtrl_by_paper, mtrl_optimum, tuned
from .synthetic import ten_tasks


def draw(tables: list[Table]) -> Figure:
    figure = Figure((9, 3.6), layout="constrained")
    for ax, table in zip(figure.subplots(1, 2), tables, strict=True):
        for name, row in table.rows.items():
            ax.plot(list(row), [np.mean(values) for values in row.values()], ".-", label=name)
        ax.set(xlabel="features", title=table.title)
    ax.legend(frameon=False)
    return figure


def main(options: Options) -> None:
    distances, errors = Table("Fig. 2a: ‖W − true W‖", 2), Table("Fig. 2b: test RMSE", 2)
    for n_features in options.size([20, 40, 60, 80, 100], quick=[5]):
        for seed in options.seeds:
            data, W = ten_tasks(n_features, seed)
            split, true_omega = Split.draw(data, 0.2, 0.3, seed), mx.SimulatedExpert.from_weights(W)
            methods = {
                "MTRL, paper's algorithm": mtrl_by_paper,
                "MTRL, optimum": mtrl_optimum,
                "eMTRL": tuned(mx.EMTRL(omega=true_omega.omega), GRID),
            }
            for name, method in options.wanted(methods | YARDSTICKS).items():
                solution = method(split)
                distances.add(name, {n_features: np.linalg.norm(solution.W - W)})
                errors.add(name, {n_features: split.error(solution)})
    distances.print()
    errors.print()
    options.save(draw([distances, errors]), "figure_2.png")


if __name__ == "__main__":
    main(parser(__doc__, splits=20).parse_args(namespace=Options()))
