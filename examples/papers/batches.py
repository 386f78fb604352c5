"""Fig. 3 of Lin and Zhou: 100 questions, asked in batches of different sizes.

With a data folder it runs on the authors' synthetic set, and otherwise on sets by their recipe.
"""

from .asking import QUERIES, draw_changes, errors
from .command import Options, Table, parser
from .synthetic import query_problems


def main(options: Options) -> None:
    source, problems = query_problems(options)
    *_, total = batches = options.size([10, 20, 50, 100], quick=[2, 4])
    table = Table(f"Fig. 3, on {source}: the change in test RMSE from {total} answers")
    for number, (name, asking) in enumerate(options.wanted(QUERIES).items(), start=1):
        runs = {
            f"kMTRL-{batch}-{total}": [errors(asking, *each, batch, total) for each in problems]
            for batch in batches
        }
        for scheme in runs:
            for run in runs[scheme]:
                table.add(name, {scheme: run[total] - run[0]})
        options.save(draw_changes(runs, title=name), f"figure_3_{number}.png")
    table.print()


if __name__ == "__main__":
    main(parser(__doc__, splits=10, data="optional").parse_args(namespace=Options()))
