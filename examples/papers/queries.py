"""Table I of Lin and Zhou: their query strategy against random questions, five at a time.

With a data folder it runs on the authors' synthetic set, and otherwise on sets by their recipe.
"""

from .asking import QUERIES, RANDOM_QUERIES, draw_changes, errors, with_change
from .command import Options, Table, parser
from .protocol import YARDSTICKS
from .synthetic import query_problems

PUBLISHED = {
    "published": [1.1387, 1.1267, 1.1224, 1.1117, 1.1125, 1.1101, 1.1102, 1.1137, 1.1168],
    "published, random": [1.1387, 1.1255, 1.1390, 1.1284, 1.1165, 1.1285, 1.1379, 1.1382, 1.1364],
}
BATCH = 5


def main(options: Options) -> None:
    source, problems = query_problems(options)
    total = options.size(40, quick=BATCH)
    runs = {
        name: [errors(asking, split, expert, BATCH, total) for split, expert in problems]
        for name, asking in options.wanted(QUERIES | RANDOM_QUERIES).items()
    }
    table = Table(f"Table I, on {source}: test RMSE by the number of questions")
    for name, row in PUBLISHED.items():
        table.add(name, with_change({BATCH * at: error for at, error in enumerate(row)}))
    for name in runs:
        for run in runs[name]:
            table.add(name, with_change(run))
    for split, _ in problems:
        table.add("pooled ridge", {0: split.error(YARDSTICKS["pooled ridge"](split))})
    table.print()
    if runs:
        options.save(draw_changes(runs), "table_1.png")


if __name__ == "__main__":
    main(parser(__doc__, splits=20, data="optional").parse_args(namespace=Options()))
