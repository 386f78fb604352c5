"""Fig. 6 of Chen: the mean AUC over the topics of Yahoo's categories."""

from collections.abc import Iterator

import mtrlcvx as mx

from . import datasets
from .command import Options, Table, parser
from .protocol import POOLED_RIDGE, Split, tuned
from .structured import METHODS

YARDSTICKS = {
    "per-task logistic": tuned(mx.Ridge(loss="logistic")),
    "pooled ridge": tuned(POOLED_RIDGE),
    "our default": lambda split: mx.choose(
        split.train, loss="logistic", validation=split.validation
    ).solve(split.train),
}


def splits(category: str, options: Options) -> Iterator[Split]:
    """The test rows are the published ones. A fifth of the others choose the penalties."""
    X, Y, X_test, Y_test = datasets.yahoo(options.folder, category)
    words, topics = options.size((None, None), quick=(10, 3))
    known = mx.TaskData.from_matrix(X[:, :words], Y[:, :topics])
    test = mx.TaskData.from_matrix(X_test[:, :words], Y_test[:, :topics])
    return (Split(known, test, 0.8, seed, "auc") for seed in options.seeds)


def main(options: Options) -> None:
    table = Table("Fig. 6: mean test AUC on Yahoo")
    for category in options.size(datasets.YAHOO, quick=datasets.YAHOO[:1]):
        for split in splits(category, options):
            for name, method in options.wanted(METHODS | YARDSTICKS).items():
                table.add(name, {category: split.error(method(split))})
    table.print()


if __name__ == "__main__":
    main(parser(__doc__, splits=3, data="required").parse_args(namespace=Options()))
