"""Working sets: where the penalties drop whole features, solve on the few that matter."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...data import Array
from ...models import Problem
from ..loss import profile_loss
from ..monitor import Monitor
from .objective import CompositeObjective
from .penalties import onto_domains

FIRST_SIZE, GROWTH = 250, 3
MARGIN = 1.04
"""Features that would enter under a gradient this much steeper are taken along, to save a round."""


def suits_working_sets(problem: Problem) -> bool:
    selects = all(term.rowwise for term in problem.terms) and all(
        any(hasattr(term, "dual_norm") for term in terms) for terms in problem.components.values()
    )
    wide = problem.data.n_features > FIRST_SIZE
    return selects and wide and hasattr(problem.loss, "derivatives")


def solve_on_working_sets(
    problem: Problem,
    parts: Array,
    monitor: Monitor,
    run: Callable[[Problem, Array, Monitor], None],
) -> Array:
    """Solve on the features in use and those most eager to join, and certify on all of them.

    Returns the components so far, early if most features turn out to be needed.
    """
    data = problem.data
    loss = profile_loss(problem, few_passes=True)
    parts = parts.copy()
    for part, terms in zip(parts, problem.components.values(), strict=True):
        if part.any():  # A warm start need not meet the constraints.
            part[...] = onto_domains(terms, part, problem.spread)
    whole = CompositeObjective(problem, loss, parts)
    steps, finest, feasible = 1 / whole.metric, 2.5 * monitor.tol, True
    while True:
        plane = loss.linearize(W := parts.sum(axis=0))
        gradient = plane.gradient + whole.smooth_gradient(parts)
        trial = whole.prox(parts - MARGIN * steps * gradient, steps)[0]
        point = whole.point(parts, plane)
        point.objective = point.objective if feasible else np.inf
        whole.record(monitor, point, whole.prox(parts - steps * gradient, steps)[1], W, plane)
        in_use = parts.any(axis=(0, 2))
        eagerness = np.where(in_use, np.inf, np.sum(whole.metric * trial**2, axis=(0, 2)))
        wanted = max(int(np.count_nonzero(eagerness)), 1)
        size = min(max(int(GROWTH * in_use.sum()), FIRST_SIZE), wanted)
        if monitor.done or size > 0.8 * data.n_features:
            return parts
        features = np.sort(np.argsort(-eagerness)[:size])
        small = replace(problem, data=data.take_features(features))
        # While features are left waiting, a rough solution tells enough about which to take.
        # The part's gap is not quite the whole's, so each try at the finish asks for more.
        finest /= 3 if size == wanted else 1
        tol = finest if size == wanted else max(0.1 * monitor.gap, finest / 3)
        inner = Monitor(small, tol, monitor.remaining, min_iter=1)
        run(small, parts[:, features], inner)
        monitor.n_iter += inner.n_iter
        parts = np.zeros_like(parts)
        parts[:, features] = list(inner.result().components.values())
        feasible = np.isfinite(inner.objective)
