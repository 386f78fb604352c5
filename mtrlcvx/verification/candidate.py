"""Complete somebody's W, b and Ω to a point of a problem, by minimising over what is missing.

W holds the coefficients, of d features by K tasks, b the intercepts, and Ω the covariance of the
tasks. If W is a sum of components, the split into them is always missing.
"""

from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, Self, TypeGuard

import numpy as np

from ..data import Array, ArrayLike, as_numbers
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

if TYPE_CHECKING:
    import pandas as pd

DIVERGED = 1e100
"""Past this size, sums of squares of the scores can overflow."""
UNFINISHED = (
    "The search for the best of what the candidate leaves open (Ω, b or the split of W) did not "
    "finish, so it may fail for that alone. Give omega and b if you have them."
)


class Subject(NamedTuple):
    """The point that is checked.

    `faults` are violations in the candidate's arrays that were repaired to make the point, such as
    an Ω that is not symmetric. `doubt` is a message, set if the search for the missing parts did
    not converge.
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
    def read(
        cls, problem: Problem, W: ArrayLike | None, b: ArrayLike | None, omega: ArrayLike | None
    ) -> Self:
        """Check the shapes. An axis that has the data's names is put in their order."""
        if W is None:
            raise InputError("A candidate needs W.")
        features, tasks = problem.data.feature_names, problem.data.names
        W = _shaped(W, "W", features, tasks)
        if np.abs(W).max() > DIVERGED:
            raise InputError(f"W holds {np.abs(W).max():.0e} in magnitude: its solver diverged.")
        if b is not None:
            b = b.squeeze() if _is_pandas(b) and len(tasks) > 1 else np.ravel(b)
            b = _shaped(b, "b", tasks)
        if omega is None or problem.omega is None:
            return cls(W, b, None)
        names = tuple(problem.knowledge.tasks)
        return cls(W, b, _shaped(omega, "omega", names, names))

    def as_point(self, problem: Problem, tol: float) -> Subject:
        """Fill in the missing parts, in closed form if possible and otherwise by a solver."""
        W, b, matrix = self
        omega, faults = problem.omega, []
        if not problem.fit_intercept:
            size = float(np.abs(problem.data.as_rows().scores(W, np.zeros(len(W.T)))).max()) or 1.0
            missed = 0.0 if b is None else float(np.abs(b).max())
            faults.append(TermScore("b = 0", 0.0, missed / size, size))
            b = np.zeros(problem.data.n_tasks)
        elif b is None and problem.has_smooth_loss and not problem.joint:
            b = profile_loss(problem).linearize(W).intercepts
        components = dict.fromkeys(problem.components, W) if len(problem.components) == 1 else None
        factor = None
        if omega is not None and matrix is not None:
            factor, fault = _factorised(matrix)
            faults.append(fault)
            components = components or _split_off_shared(problem, omega, W, factor)
        elif omega is not None and components and not (omega.terms or omega.in_joint_terms):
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
        """Find Ω and the components by the fast route, and a missing b from the loss alone."""
        if (b := self.b) is None:
            alone = replace(problem, components={"W": []}, omega=None)
            b = self._completed(alone, tol)[0].b
        return propose(_without_terms_on_all_of_w(problem), self.W, b, tol)

    def _completed(self, problem: Problem, tol: float) -> tuple[Result, TermScore]:
        """Find the missing parts by a conic solver. The second result is the least violation."""
        from ..exact.completion import Given, complete

        given = {name: Given(x) for name, x in self._asdict().items() if x is not None}
        found, missed = complete(_without_terms_on_all_of_w(problem), given, tol)
        first = next(iter(problem.components))
        found.components[first] = found.components[first] + (self.W - found.W)
        found.b = found.b if self.b is None else self.b
        return found, TermScore("the constraints together", 0.0, missed)


def _without_terms_on_all_of_w(problem: Problem) -> Problem:
    """Drop the terms that depend on W alone, which are constant in the search for the rest."""
    terms = problem.components
    terms = terms if len(terms) > 1 else {name: [] for name in terms}
    return replace(problem, components=terms, on_sum=())


def _is_for_the_fast_route(problem: Problem) -> bool:
    """Whether the fast route should find the missing parts, since a conic solver would be slow."""
    block, entries = conic_size(_without_terms_on_all_of_w(problem))
    if block > MAX_LIFTED:
        raise InputError(
            "The search for what the candidate leaves open (Ω or the split of W) needs a matrix "
            f"of size {block:,}, and the limit is {MAX_LIFTED:,}. Give omega if the model has one."
        )
    return not is_quick_to_solve(block, entries) and not (problem.is_joint or obstacle(problem))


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
    """The best split W = V + w₀1ᵀ at Ω = RRᵀ, if every penalty is quadratic, and otherwise None.

    With P = λ₁I + λ₂Ω⁻¹, minimising tr(VPVᵀ) + λ₀‖w₀‖² gives w₀ = WP1 / (1ᵀP1 + λ₀).
    """
    quadratic = all(isinstance(term, SquaredNorm | EqualColumns) for term in problem.terms)
    quadratic = quadratic and not problem.joint
    if set(problem.components) != {omega.component, SHARED} or omega.over_features or not quadratic:
        return None
    ridge, common = (
        sum(t.weight for t in problem.components[name] if isinstance(t, SquaredNorm | EqualColumns))
        for name in (omega.component, SHARED)
    )
    vectors, lengths, _ = np.linalg.svd(R)
    precisions = ridge + omega.weight / (lengths**2).clip(VARIANCE_FLOOR)
    weights = vectors @ (precisions * vectors.sum(axis=0))
    shared = W @ weights / max(weights.sum() + common, 1e-300)
    return {omega.component: W - shared[:, None], SHARED: np.tile(shared[:, None], len(R))}


def _is_pandas(values: object) -> TypeGuard["pd.Series | pd.DataFrame"]:
    import pandas as pd

    return isinstance(values, pd.Series | pd.DataFrame)


def _labelled(
    frame: "pd.Series | pd.DataFrame", axes: tuple[tuple[Hashable, ...], ...]
) -> list[bool]:
    """Which axes hold their names. The 0, 1, … that pandas gives by default are no names."""
    import pandas as pd

    return [
        len(labels) == len(names)
        and set(labels) == set(names)
        and not (isinstance(labels, pd.RangeIndex) and labels.step == 1)
        for labels, names in zip(frame.axes, axes, strict=True)
    ]


def _shaped(values: ArrayLike, name: str, *axes: tuple[Hashable, ...]) -> Array:
    """An array with these axes. A pandas object is transposed and reordered by its labels."""
    if _is_pandas(values) and values.ndim == len(axes):
        frame = max(values, values.T, key=lambda turned: sum(_labelled(turned, axes)))
        for at in np.flatnonzero(_labelled(frame, axes)):
            frame = frame.reindex(**{("index", "columns")[at]: list(axes[at])})
        values = frame
    array, shape = as_numbers(values, name), tuple(map(len, axes))
    if array.shape != shape:
        turned = " It may be transposed: W is features × tasks." * (array.shape == shape[::-1])
        raise InputError(
            f"The candidate's {name} has shape {array.shape}, and should have {shape}.{turned}"
        )
    return array
