"""Read somebody's W, b and Ω as a point of a problem. What is missing is chosen at its best."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from ..data import Array, as_numbers
from ..errors import InputError
from ..fast import obstacle
from ..fast.loss import profile_loss
from ..models.omega import Omega
from ..models.problem import SHARED, Problem
from ..models.result import Result
from ..solving.limits import MAX_LIFTED, conic_size, is_quick_to_solve
from ..solving.scoring import VARIANCE_FLOOR, TermScore
from ..terms import EqualColumns, SquaredNorm
from ..terms.covariance import closed_form_factor
from .proposal import propose

DIVERGED = 1e100
"""Past this size, sums of squares of the scores can overflow."""
UNFINISHED = (
    "The search for the best of what the candidate leaves open (Ω, b or the split of W) did not "
    "finish, so it may fail for that alone. Give omega and b if you have them."
)


class Subject(NamedTuple):
    """A point of the problem, and the faults of the candidate that the point does not show.

    `doubt` is set if the solver that completed the point did not finish.
    """

    result: Result
    faults: tuple[TermScore, ...] = ()
    doubt: str = ""


class Candidate(NamedTuple):
    """Somebody's arrays. b and Ω may be missing."""

    W: Array
    b: Array | None
    omega: Array | None

    @classmethod
    def read(cls, problem: Problem, W: Any, b: Any, omega: Any) -> Self:
        """Check the shapes. An axis that has the data's names is put in their order."""
        if W is None:
            raise InputError("A candidate needs W.")
        features, tasks = problem.data.feature_names, problem.data.names
        W = _shaped(W, "W", features, tasks)
        if np.abs(W).max() > DIVERGED:
            raise InputError(f"W holds {np.abs(W).max():.0e} in magnitude: its solver diverged.")
        if b is not None:
            b = b.squeeze() if hasattr(b, "axes") and len(tasks) > 1 else np.ravel(b)
            b = _shaped(b, "b", tasks)
        if omega is None or problem.omega is None:
            return cls(W, b, None)
        names = tuple(problem.knowledge.tasks)
        return cls(W, b, _shaped(omega, "omega", names, names))

    def as_point(self, problem: Problem, tol: float) -> Subject:
        W, b, matrix = self
        omega, faults = problem.omega, []
        if not problem.fit_intercept:
            size = float(np.abs(problem.data.as_rows().scores(W, np.zeros(len(W.T)))).max()) or 1.0
            missed = 0.0 if b is None else float(np.abs(b).max())
            faults.append(TermScore("b = 0", 0.0, missed / size, size))
            b = np.zeros(problem.data.n_tasks)
        elif b is None and hasattr(problem.loss, "value") and hasattr(problem.loss, "derivatives"):
            b = profile_loss(problem).linearize(W).intercepts
        components = dict.fromkeys(problem.components, W) if len(problem.components) == 1 else None
        factor = None
        if omega is not None and matrix is not None:
            factor, fault = _factorised(matrix)
            faults.append(fault)
            components = components or _split_off_shared(problem, omega, W, factor)
        elif omega is not None and components and not omega.terms:
            factor = closed_form_factor(omega.oriented(W), omega.epsilon)
        if components and b is not None and (omega is None or factor is not None):
            return Subject(Result(components, b, factor=factor), tuple(faults))
        known = Candidate(W, b, None if factor is None else _with_unit_trace(factor))
        if factor is None and _is_for_the_fast_route(problem):
            found = known._proposed(problem, tol)
        else:
            found, fault = known._completed(problem, tol)
            faults += [fault, *_trace_fault(factor)]
        finished = problem.overall_gap(found.objective, found.lower_bound) <= 10 * tol
        return Subject(found, tuple(faults), "" if finished else UNFINISHED)

    def _proposed(self, problem: Problem, tol: float) -> Result:
        """With the rest from the fast route, except b, which only the loss decides."""
        if (b := self.b) is None:
            alone = replace(problem, components={"W": []}, omega=None)
            b = self._completed(alone, tol)[0].b
        return propose(_without_terms_on_all_of_w(problem), self.W, b, tol)

    def _completed(self, problem: Problem, tol: float) -> tuple[Result, TermScore]:
        """With the rest from a conic solver."""
        from ..exact.completion import Given, complete

        given = {name: Given(x) for name, x in self._asdict().items() if x is not None}
        found, missed = complete(_without_terms_on_all_of_w(problem), given, tol)
        first = next(iter(problem.components))
        found.components[first] = found.components[first] + (self.W - found.W)
        found.b = found.b if self.b is None else self.b
        return found, TermScore("the constraints together", 0.0, missed)


def _without_terms_on_all_of_w(problem: Problem) -> Problem:
    """W alone decides those, so they have no part in a search for the rest."""
    terms = problem.components
    terms = terms if len(terms) > 1 else {name: [] for name in terms}
    return replace(problem, components=terms, on_sum=())


def _is_for_the_fast_route(problem: Problem) -> bool:
    """Past Clarabel's size, a conic search seldom reaches the tolerance in its time."""
    block, entries = conic_size(_without_terms_on_all_of_w(problem))
    if block > MAX_LIFTED:
        raise InputError(
            "The search for what the candidate leaves open (Ω or the split of W) needs a matrix "
            f"of size {block:,}, and the limit is {MAX_LIFTED:,}. Give omega if the model has one."
        )
    return not is_quick_to_solve(block, entries) and not obstacle(problem)


def _factorised(matrix: Array) -> tuple[Array, TermScore]:
    """R for a matrix that should be RRᵀ, and how far it is from symmetric and semidefinite.

    No eigenvalue is taken to be below the error that the most negative one shows. Their sum is
    kept, so that this is not counted again as a wrong trace.
    """
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
    missed = float(max(-values[0], np.abs(matrix - matrix.T).max()))
    if values[0] < 0:
        lifted = values.clip(-values[0])
        values = lifted * max(values.sum(), 0) / lifted.sum()
    return vectors * np.sqrt(values), TermScore("Ω = Ωᵀ ⪰ 0", 0.0, missed)


def _with_unit_trace(R: Array) -> Array:
    return R @ R.T / np.sum(R * R) if R.any() else np.eye(len(R)) / len(R)


def _trace_fault(R: Array | None) -> list[TermScore]:
    return [] if R is None else [TermScore("tr Ω = 1", 0.0, float(abs(np.sum(R * R) - 1)))]


def _split_off_shared(
    problem: Problem, omega: Omega, W: Array, R: Array
) -> dict[str, Array] | None:
    """Where the penalties are quadratic at a fixed Ω, w₀ is a weighted mean of W's columns."""
    quadratic = all(isinstance(term, SquaredNorm | EqualColumns) for term in problem.terms)
    if set(problem.components) != {omega.component, SHARED} or omega.over_features or not quadratic:
        return None
    terms: dict[str, list[Any]] = problem.components
    ridge, common = (sum(t.weight for t in terms[name]) for name in (omega.component, SHARED))
    vectors, lengths, _ = np.linalg.svd(R)
    precisions = ridge + omega.weight / (lengths**2).clip(VARIANCE_FLOOR)
    weights = vectors @ (precisions * vectors.sum(axis=0))
    shared = W @ weights / max(weights.sum() + common, 1e-300)
    return {omega.component: W - shared[:, None], SHARED: np.tile(shared[:, None], len(R))}


def _labelled(frame: Any, axes: tuple[tuple[Any, ...], ...]) -> list[bool]:
    """Which axes hold their names. The 0, 1, … that pandas gives by default are no names."""
    return [
        len(labels) == len(names)
        and set(labels) == set(names)
        and not (hasattr(labels, "step") and labels.step == 1)
        for labels, names in zip(frame.axes, axes, strict=True)
    ]


def _shaped(values: Any, name: str, *axes: tuple[Any, ...]) -> Array:
    if hasattr(values, "axes") and values.ndim == len(axes):
        values = max(values, values.T, key=lambda frame: sum(_labelled(frame, axes)))
        for at in np.flatnonzero(_labelled(values, axes)):
            values = values.reindex(**{("index", "columns")[at]: list(axes[at])})
    array, shape = as_numbers(values, name), tuple(map(len, axes))
    if array.shape != shape:
        turned = " It may be transposed: W is features × tasks." * (array.shape == shape[::-1])
        raise InputError(
            f"The candidate's {name} has shape {array.shape}, and should have {shape}.{turned}"
        )
    return array
