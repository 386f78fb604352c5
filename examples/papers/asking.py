"""Put questions to a simulated expert: as the paper's Algorithm 4 does, or as our interview does.

Each way of asking yields the fit before any question, and the fit after each batch.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

import mtrlcvx as mx

from .protocol import EPSILON, Split, paper_may_fall_short

MARGIN = 1e-4
"""The c of Eq. 6, as in the authors' code."""

Asking = Callable[[Split, mx.SimulatedExpert, int, int], Iterator[mx.Solution]]
Errors = dict[int, float]
"""The test error, by the number of questions."""


def hard_orders(
    split: Split, expert: mx.SimulatedExpert, batch: int, total: int, *, strategy: str, method: str
) -> Iterator[mx.Solution]:
    """Algorithm 4. With method="fast", each refit is the optimum of the same orders."""
    model = split.mtrl.replace(epsilon=EPSILON if method == "paper" else 0.0)
    for asked in range(0, total + 1, batch):
        with paper_may_fall_short():
            interview = mx.Interview(
                model, split.train, strategy, 1000 * split.seed + asked, method=method
            )
        yield interview.solution
        for question in interview.ask(batch) if asked < total else ():
            interview.answer(question, expert(question))
        orders = [replace(order, margin=MARGIN) for order in interview.statements]
        model = model.replace(constraints=[*model.constraints, *orders])


def soft_answers(
    split: Split, expert: mx.SimulatedExpert, batch: int, total: int, default_model: bool
) -> Iterator[mx.Solution]:
    """Our interview as it comes, on the paper's model or on our default one."""
    interview = mx.Interview(None if default_model else split.mtrl, split.train, seed=split.seed)
    yield interview.solution
    for _ in range(total // batch):
        for question in interview.ask(batch):
            interview.answer(question, expert(question))
        yield interview.solution


QUERIES: dict[str, Asking] = {
    "paper's algorithm": partial(hard_orders, strategy="inconsistency", method="paper"),
    "optimum": partial(hard_orders, strategy="inconsistency", method="fast"),
    "MTRL, default interview": partial(soft_answers, default_model=False),
    "default model and interview": partial(soft_answers, default_model=True),
}
RANDOM_QUERIES: dict[str, Asking] = {
    "paper's algorithm, random": partial(hard_orders, strategy="random", method="paper"),
    "optimum, random": partial(hard_orders, strategy="random", method="fast"),
}


def errors(
    asking: Asking, split: Split, expert: mx.SimulatedExpert, batch: int, total: int
) -> Errors:
    fits = asking(split, expert, batch, total)
    return dict(zip(range(0, total + 1, batch), map(split.error, fits), strict=True))


def with_change(errors: Errors) -> dict[int | str, float]:
    """A table's row: the errors, and what all the answers together changed on this split."""
    return {**errors, "change": errors[max(errors)] - errors[0]}


def draw_changes(runs: dict[str, list[Errors]], title: str = "") -> Figure:
    """Each run is drawn from its own start, so that the splits' different levels cancel."""

    def curve(run: Errors) -> pd.DataFrame:
        return pd.DataFrame({"questions": list(run), "error": [run[at] - run[0] for at in run]})

    figure = Figure((6.4, 4.2), layout="constrained")
    curves = {name: list(map(curve, runs[name])) for name in runs}
    mx.plots.learning_curves(curves, figure.subplots()).set(
        ylabel="change in test RMSE", title=title
    )
    return figure
