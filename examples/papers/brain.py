"""Lin and Zhou's case study, with Eq. 10 and Figs. 4 and 5: do answers bring Ω nearer the truth?

ADNI is not public, so without --table this runs on a synthetic stand-in of the same shape.
"""

import numpy as np
from matplotlib.figure import Figure

import mtrlcvx as mx
from mtrlcvx.data import Array, Indices
from mtrlcvx.plots.canvas import SIGNED_COLOURS, label

from . import adni, synthetic
from .asking import QUERIES
from .command import Options, Table, parser
from .protocol import YARDSTICKS, authors_split

Block = tuple[Indices, Indices]


def random_blocks(n_tasks: int, seed: int) -> dict[str, list[Block]]:
    """The rows and columns of 1,000 blocks of Ω on its diagonal, and of 1,000 off it."""
    rng, size = np.random.default_rng(seed), min(10, n_tasks // 2)
    draws = [rng.choice(n_tasks, (2, size), replace=False) for _ in range(1000)]
    return {
        "intra-region": [(rows, rows) for rows, _ in draws],
        "inter-region": [(rows, columns) for rows, columns in draws],
    }


def competence(truth: Array, before: Array, after: Array, blocks: list[Block]) -> Array:
    """Eq. 10 on each block. Above 1, the answers have brought Ω nearer the truth."""
    misses = [
        [np.linalg.norm((omega - truth)[np.ix_(*block)]) for block in blocks]
        for omega in (before, after)
    ]
    return np.divide(*misses).round(5)  # A solver's last digits must not count as a gain.


def draw(omegas: list[Array], blocks: dict[str, list[Block]], names: tuple, title: str) -> Figure:
    """For each kind of block: Fig. 4's histogram, and Fig. 5's three views of the first block."""
    figure = Figure((13, 6.5), layout="constrained")
    figure.suptitle(title, parse_math=False)
    for (histogram, *views), kind in zip(figure.subplots(2, 4), blocks, strict=True):
        histogram.hist(competence(*omegas, blocks[kind]), bins=40)
        histogram.axvline(1, color="black")
        histogram.set(xlabel="competence", ylabel=f"{kind} blocks")
        rows, columns = blocks[kind][0]
        parts = [omega[np.ix_(rows, columns)] for omega in omegas]
        limit = np.abs(parts).max()
        for ax, part, name in zip(views, parts, ("reference", "MTRL", "kMTRL"), strict=True):
            image = ax.imshow(part, SIGNED_COLOURS, vmin=-limit, vmax=limit)
            ax.set_xticks(range(len(columns)), [label(names[k]) for k in columns], rotation=90)
            ax.set(title=name, yticks=[])
        views[0].set_yticks(range(len(rows)), [label(names[k]) for k in rows])
        figure.colorbar(image, ax=views, label="Ω", shrink=0.8)
    return figure


def main(options: Options) -> None:
    source, data = adni.load(options, lambda: synthetic.brain_regions(options.size(99, quick=6)))
    batch, total = options.size((20, 80), quick=(4, 4))
    table = Table(f"Eq. 10 after {total} answers, on {source}")
    for seed in options.seeds:
        split, blocks = authors_split(data, 0.1, 0.8, seed), random_blocks(data.n_tasks, seed)
        expert = mx.SimulatedExpert(split.reference.omega, data.names)
        for number, (name, asking) in enumerate(options.wanted(QUERIES).items(), start=1):
            before, *_, after = asking(split, expert, batch, total)
            table.add(name, {"RMSE before": split.error(before), "RMSE after": split.error(after)})
            if after.shared_w is not None:
                continue  # Its Ω is of the departures from a shared part, so it has no reference.
            omegas = [fit.omega for fit in (split.reference, before, after)]
            for kind in blocks:
                ratios = competence(*omegas, blocks[kind])
                table.add(name, {f"{kind}: median": np.median(ratios)})
                table.add(name, {f"{kind}: share above 1": np.mean(ratios > 1)})
            if seed == options.seed:
                figure = draw(omegas, blocks, data.names, f"{name}, on {source}")
                options.save(figure, f"figures_4_5_{number}.png")
        table.add("pooled ridge", {"RMSE before": split.error(YARDSTICKS["pooled ridge"](split))})
    table.print()


if __name__ == "__main__":
    main(adni.with_table_options(parser(__doc__, splits=3)).parse_args(namespace=Options()))
