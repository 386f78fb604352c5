"""Read somebody's W, b and Ω as a point of a problem."""

from typing import Any

import numpy as np

from ..data import Array, as_numbers
from ..errors import InputError
from ..fast.factored.lagrangian import ridge_on_related
from ..models.problem import SHARED, Problem, Result
from ..solving.evaluate import VARIANCE_FLOOR
from ..terms import EqualColumns


def read_candidate(
    problem: Problem, W: Any, b: Any, omega: Any, like: Result | None
) -> tuple[Result, float]:
    """The point, and how far its Ω is from being symmetric and positive semidefinite.

    What the candidate leaves open, such as the split of W into components, is chosen at its best.
    `like` only suggests the units for that.
    """
    n_tasks = problem.data.n_tasks
    if W is None or b is None:
        raise InputError("A candidate needs both W and b.")
    W = _shaped(W, "W", problem.shape)
    answer = Result({next(iter(problem.components)): W}, _shaped(np.ravel(b), "b", (n_tasks,)))
    covariance, flaw = problem.omega, 0.0
    if covariance is not None and omega is not None:
        omega = _shaped(omega, "omega", (covariance.size,) * 2)
        values, vectors = np.linalg.eigh((omega + omega.T) / 2)
        flaw = max(-values[0], np.abs(omega - omega.T).max())
        values = _without_noise(values)
        answer.factor = vectors * np.sqrt(values)
        if set(problem.components) == {covariance.component, SHARED}:
            answer.components = _split_off_shared(problem, W, values, vectors)
    lacks_omega = covariance is not None and omega is None and not covariance.has_closed_form
    if lacks_omega or len(answer.components) < len(problem.components):
        from ..exact.route import solve_exact
        from ..solving.exact_route import allowed_components

        best, outcome = solve_exact(problem, 1e-9, like=like, fixed_W=W)
        if outcome.status == "infeasible":
            # No split is allowed, so any split shows the violation.
            answer.components = dict.fromkeys(problem.components, 0 * W) | answer.components
            return answer, float(flaw)
        if best is None:
            raise InputError(f"W could not be split as the model asks: {outcome.status}.")
        answer.components = allowed_components(problem, best)
        answer.factor = best.factor if answer.factor is None else answer.factor
    return answer, float(flaw)


def _without_noise(values: Array) -> Array:
    """Ascending eigenvalues, none below the error that the most negative one shows.

    Their sum is kept, so that the repair is not counted as a wrong trace.
    """
    if values[0] >= 0:
        return values
    lifted = values.clip(-values[0])
    return lifted * max(values.sum(), 0) / lifted.sum()


def _split_off_shared(
    problem: Problem, W: Array, values: Array, vectors: Array
) -> dict[str, Array]:
    """For a fixed Ω the penalties are quadratic, so w₀ is a weighted mean of W's columns."""
    assert problem.omega is not None
    common = problem.components[SHARED][0]
    assert isinstance(common, EqualColumns)
    precisions = ridge_on_related(problem) + problem.omega.weight / values.clip(VARIANCE_FLOOR)
    weights = vectors @ (precisions * vectors.sum(axis=0))
    shared = W @ weights / max(weights.sum() + common.weight, 1e-300)
    return {
        problem.omega.component: W - shared[:, None],
        SHARED: np.tile(shared[:, None], len(values)),
    }


def _shaped(values: Any, name: str, shape: tuple[int, ...]) -> Array:
    array = as_numbers(values, name)
    if array.shape != shape:
        raise InputError(
            f"The candidate's {name} has shape {array.shape}, and should have {shape}."
        )
    return array
