"""The methods of Lin and Zhou's Table II, which its School and MMSE halves share."""

from collections.abc import Mapping, Sequence

import mtrlcvx as mx

from .asking import QUERIES, errors, with_change
from .command import Options, Table
from .protocol import WEIGHTS, YARDSTICKS, Split, tuned

BASELINES = {"RR": mx.Ridge(), "MTL-L": mx.TraceNorm(), "MTL-L21": mx.L21()}
METHODS = (
    {name: tuned(model, {"alpha": WEIGHTS}) for name, model in BASELINES.items()}
    | {f"{name}, open search": tuned(model) for name, model in BASELINES.items()}
    | YARDSTICKS
)


def print_table_two(
    caption: str,
    splits: Mapping[str, Sequence[Split]],
    published: Mapping[str, Sequence[float]],
    batch: int,
    total: int,
    options: Options,
) -> None:
    """Both mappings are by training share. A published row is as the paper prints it."""
    plain = Table(f"Table II, {caption}: test RMSE without knowledge")
    asked = Table(f"Table II, {caption}: test RMSE of kMTRL, by the number of questions")
    for share in splits:
        row = published[share]
        for name, error in zip(BASELINES, row, strict=False):
            plain.add(f"{name}, published", {share: error})
        curve = {batch * at: error for at, error in enumerate(row[len(BASELINES) :])}
        asked.add(f"{share}, published", with_change(curve))
        for split in splits[share]:
            for name, method in options.wanted(METHODS).items():
                plain.add(name, {share: split.error(method(split))})
            expert = mx.SimulatedExpert(split.reference.omega, split.reference.names)
            for name, asking in options.wanted(QUERIES).items():
                curve = errors(asking, split, expert, batch, total)
                asked.add(f"{share}, {name}", with_change(curve))
    plain.print()
    asked.print()
