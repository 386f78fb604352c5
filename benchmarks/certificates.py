"""Count the true and false certificates on synthetic problems that are hard in floating point."""

import argparse
from collections import Counter

from tests.problems.badly_scaled import draw, judge

from .timing import print_table


def main(count: int, first: int) -> None:
    counts: dict[str, Counter[str]] = {}
    for seed in range(first, first + count):
        case = draw(seed)
        verdict = judge(case, with_cvxpy=True)
        for group in ("all", *case.traits, str(case.model.loss), type(case.model).__name__):
            counts.setdefault(group, Counter())[verdict] += 1
    verdicts = ["certified", "uncertified", "false bound", "false objective"]
    rows = (
        [group, *(own[verdict] for verdict in verdicts)] for group, own in sorted(counts.items())
    )
    print_table(f"{count} badly scaled synthetic problems", ["with", *verdicts], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=200)
    parser.add_argument("--first", type=int, default=10_000, help="the first seed")
    main(**vars(parser.parse_args()))
