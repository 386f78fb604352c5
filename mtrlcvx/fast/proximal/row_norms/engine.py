"""Working sets for ‖ZW − Y‖²/2 + Σ αⱼ‖wⱼ‖, with a certificate that is cheap on all features.

For any R with ‖zⱼᵀR‖ ≤ αⱼ in every column zⱼ of Z, the optimum is at least ⟨R, Y⟩ − ‖R‖²/2. The
residuals Y − ZW are scaled to meet that, by the upper bounds of `UnitDesign.correlations`. The same
bounds choose the next set. Along a path the design is prepared once, and carries its bounds on.

On a set, gradient steps get as long as a method that factorises would take. If that is not enough,
such a method finishes, and takes the larger sets of the path from their start.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ....data import Array, Indices
from ....models.problem import Problem, once_per_loss
from ....models.result import Result
from ....terms import RowNorms
from ....terms.proxes import row_norms
from ...driver import Engine
from ...monitor import Certificate, Status
from ...numerics.linear import nonzero_rows
from ..working_set import FIRST_SIZE, FIRST_TIGHTENING, GROWTH, LOOKAHEAD, Solver, solve_on
from .design import Restricted, UnitDesign
from .newton import newton_steps
from .spectral import spectral_steps, step_cost

ROWS_PER_TASK = 40
"""The n/K at which Newton's method and a splitting take about the same time."""
ROWS_PER_FEATURE = 10
"""Beyond this n/d, copying the columns of a set costs more than this engine saves."""
ROUGH = 0.01
"""The share of the gap to reach on a set that lacks candidates. Gradient steps that stop sooner
leave many features in use that do not belong, and the next set grows with them."""
CALLS = 1e6
"""The arithmetic that takes as long as the calls to NumPy in one gradient step."""
MAX_FAILURES, MAX_SETS = 4, 15
"""Limits on the solves that miss the tolerance with no absent feature to blame, and on all solves.
Beyond them rounding is the likely cause, of which the engines for any penalty take more care."""


def suits_row_norms(problem: Problem) -> bool:
    """Whether it is least squares with only the ℓ2,1 norm, on one dense design of many features."""
    is_plain = len(problem.components) == 1 and list(map(type, problem.terms)) == [RowNorms]
    data = problem.data
    if not (is_plain and problem.loss.quadratic and data.has_rows and data.is_uniform):
        return False
    X = data.as_rows().X
    n_rows, n_features = X.shape
    is_wide = n_features > min(n_rows, max(FIRST_SIZE, n_rows / ROWS_PER_FEATURE))
    return is_wide and not sparse.issparse(X) and not problem.intercept_ridge


class Iterate(NamedTuple):
    """Coefficients on a working set, their residuals, and bounds on every ‖zⱼᵀR‖/αⱼ."""

    features: Indices
    W: Array
    residuals: Array
    pulls: Array
    failures: int = 0
    n_sets: int = 0


class ScreenedRows(Engine[Iterate | None, Iterate]):
    """`solve` minimises a restricted problem from given parts, and its iterations are counted."""

    def __init__(self, problem: Problem, parts: Array, solve: Solver) -> None:
        (term,) = problem.terms
        assert isinstance(term, RowNorms)
        self.problem, self.start, self.solve = problem, parts[0], solve
        self.design = once_per_loss(UnitDesign)(problem)
        self.alpha = term.weight / self.design.size / self.design.lengths
        self.enough = self.alpha / LOOKAHEAD
        self.is_hard = len(self.alpha) <= FIRST_SIZE  # Whether gradient steps are passed over.

    def init(self) -> None:
        """The first step only looks at the start."""

    def step(self, state: Iterate | None, status: Status) -> tuple[Iterate, int]:
        design = self.design
        if state is None:
            features = np.flatnonzero(nonzero_rows(self.start))
            W = design.to_units(features, self.start[features])
            return self._measured(features, design.restricted(features, self.alpha), W), 0
        features, W, is_complete = self._next_set(state)
        tol = FIRST_TIGHTENING * status.tol / 10**state.failures
        if not is_complete:  # A rough solution tells enough about which features to take.
            tol = max(ROUGH * status.gap, tol)
        small = design.restricted(features, self.alpha)
        W, n_iter = self._solved(features, small, W, state.residuals, tol, status)
        found = self._measured(features, small, W)
        has_failed = is_complete and found.pulls[features].max() >= found.pulls.max()
        return found._replace(failures=state.failures + has_failed, n_sets=state.n_sets + 1), n_iter

    def certify(self, iterate: Iterate, status: Status) -> Certificate:
        features, W, R, pulls, *_ = iterate
        loss, scale, unit = np.vdot(R, R) / 2, 1 / max(pulls.max(), 1.0), self.design.size**2
        objective = loss + self.alpha[features] @ row_norms(W)
        bound = scale * np.vdot(R, self.design.Y) - scale**2 * loss
        whole, b = self.design.from_units(features, W)
        point = Result(dict.fromkeys(self.problem.components, whole), b, float(unit * objective))
        return Certificate(point, max(float(unit * bound), 0.0))

    def adapt(self, iterate: Iterate, status: Status) -> Iterate:
        return iterate

    def is_exhausted(self, iterate: Iterate) -> bool:
        return iterate.failures >= MAX_FAILURES or iterate.n_sets >= MAX_SETS

    def _measured(self, features: Indices, small: Restricted, W: Array) -> Iterate:
        R = small.Y - small.Zt.T @ W
        bounds = self.design.correlations(R, self.enough, features, row_norms(small.Zt @ R))
        return Iterate(features, W, R, bounds / self.alpha)

    def _next_set(self, last: Iterate) -> tuple[Indices, Array, bool]:
        """The features, their coefficients, and whether they are all that are near entering."""
        is_used = nonzero_rows(last.W)
        used, priority = last.features[is_used], last.pulls - 1 / LOOKAHEAD
        priority[used] = np.inf
        features, size = np.flatnonzero(priority > 0), max(GROWTH * len(used), FIRST_SIZE)
        if not (is_complete := 0 < len(features) <= size):
            size = size if len(features) else 1
            features = np.sort(np.argpartition(-priority, size - 1)[:size])
        W = np.zeros((len(features), last.W.shape[1]))
        W[features.searchsorted(used)] = last.W[is_used]
        return features, W, is_complete or size == 1

    def _solved(
        self, features: Indices, small: Restricted, W: Array, R: Array, tol: float, status: Status
    ) -> tuple[Array, int]:
        """The solution on a set from W, whose residuals are R, and the iterations that it took."""
        design, (n_rows, n_tasks), size, n_iter = self.design, R.shape, len(W), 0
        excess = self.problem.allowed_excess(status.objective, tol) / design.size**2
        is_cheap = n_rows**3 < 10 * CALLS  # A factorisation, beside a splitting's many calls.
        by_newton = is_cheap or (size > n_rows and n_rows <= ROWS_PER_TASK * n_tasks)
        if size < design.hard_from and not self.is_hard:
            limit = min(_steps_per_solve(size, n_rows, n_tasks, by_newton), status.remaining)
            moved, n_iter, is_done = spectral_steps(small, W, R, excess, limit)
            if is_done or n_iter == status.remaining:
                return moved, n_iter
            design.hard_from, self.is_hard = size, True
            W = min(W, moved, key=small.objective)
        if by_newton:
            W, steps, is_done = newton_steps(small, W, excess, status.remaining - n_iter)
            if (n_iter := n_iter + steps) == status.remaining or is_done:
                return W, n_iter
        parts, limit = design.from_units(features, W)[0][None], status.remaining - n_iter
        if size < n_rows:  # Forming ZᵀZ again for a second try would cost more than further digits.
            tol /= 10
        inner = solve_on(features, self.problem, parts, self.solve, tol, limit)
        return design.to_units(features, inner.result().W), n_iter + inner.n_iter


def _steps_per_solve(size: int, n_rows: int, n_tasks: int, by_newton: bool) -> int:
    """How many gradient steps on a set of this size take about as long as a method that factorises.

    Newton's method takes about three factorisations and thirty steps' products. A splitting takes
    one factorisation and twice the products. Both make many more calls.
    """
    step = step_cost(size, n_rows, n_tasks)[0] + CALLS
    order, factorisations, products = (n_rows, 3, 30) if by_newton else (min(n_rows, size), 1, 60)
    factorisation = 3 * order * n_rows * size + 2 * order**3
    return int(products + (factorisations * factorisation + 40 * CALLS) / step)
