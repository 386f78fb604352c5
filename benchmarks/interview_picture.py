"""Draw docs/images/interview.png, or the same picture to another path."""

import argparse

import pandas as pd
from matplotlib.figure import Figure

import mtrlcvx as mx
from tests.problems.interviews import FIRST_SEED, FIXED_MODEL, Case, synthetic

N_PROBLEMS, N_ANSWERS = 20, 40
BY_GROUP = [task for group in range(3) for task in range(group, 12, 3)]


def interviewed(case: Case, strategy: str = "auto") -> tuple[mx.Solution, pd.DataFrame]:
    """The last fit, and the error as a percentage of that without answers."""
    interview = mx.Interview(FIXED_MODEL, case.data, strategy, case.seed)
    expert = mx.SimulatedExpert.from_weights(case.known)
    curve = mx.learning_curve(interview, expert, case.error, N_ANSWERS, batch=5)
    return interview.solution, curve.assign(error=100 * curve["error"] / curve["error"][0])


def draw() -> Figure:
    cases = [synthetic(FIRST_SEED + number) for number in range(N_PROBLEMS)]
    figure = Figure((11, 3.6), layout="constrained")
    left, middle, right = figure.subplots(1, 3, width_ratios=[1, 1, 1.15])
    fits = {
        "12 synthetic tasks, data alone": mx.solve(FIXED_MODEL, cases[0].data),
        f"with {N_ANSWERS} simulated answers": interviewed(cases[0])[0],
    }
    for ax, (caption, fit) in zip((left, middle), fits.items(), strict=True):
        mx.plots.correlation(fit, ax, tasks=BY_GROUP, colorbar=ax is middle, annotate=False)
        ax.set(title=caption, xticks=[], yticks=[])
    strategies = {"our interview": "auto", "the paper's, with hard orders": "inconsistency"}
    curves = {
        name: [interviewed(case, strategy)[1] for case in cases]
        for name, strategy in strategies.items()
    }
    mx.plots.learning_curves(curves, right)
    right.set(xlabel="answers", ylabel="%", title=f"error of W, over {N_PROBLEMS} problems")
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture")
    draw().savefig(parser.parse_args().picture, dpi=90)
