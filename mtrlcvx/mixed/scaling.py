"""From the user's data to that of the mixed model's convex problem, and back."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ..data import Array, Data, Indices, Matrix, TaskData, TaskIndex
from ..models.problem import SHARED
from ..solving import Solution
from ..solving.compact import Coefficients, CompactSolution
from ..solving.scaling import Scaling

CONSTANT = "(constant)"
OUTLIER_WEIGHT = 1e-3
"""The factor on an outlier's weight. It is not 0, which could leave a task empty."""


@dataclass(eq=False)
class MixedScaling(Scaling):
    """A `Scaling` that also puts a feature of ones first, so that intercepts have random effects.

    Attributes
    ----------
    level, offset : float
        The first is subtracted from the scaled targets. `restore` adds both to the intercepts.
    attributes : sparse array of K × (d + 1), or None
        Each task's scaled attributes. See `restore`.
    outliers : array of n × 2, or None
        A task's position and a target. Rows with both lose nearly all their weight. Only
        fits from model files of format 2 have this, or `attributes`.
    task_offsets : array of K, or None
        What `restore` also adds to each task's intercept.
    """

    level: float = 0.0
    offset: float = 0.0
    attributes: Matrix | None = None
    outliers: Array | None = None
    task_offsets: Array | None = None

    def apply(self, data: Data) -> TaskData:
        """The data as the model sees it. Statistics become rows that have those statistics."""
        given = data.as_rows()
        rows = super().apply(given)
        if self.outliers is not None:
            tasks = TaskIndex(self.names).positions(given.names)[given.task]
            pairs = tasks + 1j * given.y  # As complex numbers, `isin` can match pairs.
            rows.weights[np.isin(pairs, self.outliers @ [1, 1j])] *= OUTLIER_WEIGHT
        return replace(rows, y=rows.y - self.level, feature_names=(CONSTANT, *rows.feature_names))

    def restore(self, solution: Solution) -> Solution:
        """The solution in the user's units, with the constant's coefficients in the intercepts.

        Where the random intercepts that go through Ω have a linear trend in an attribute, that
        trend is counted as the attribute's fixed effect, which changes no prediction.
        """
        b, at = (
            solution.b + self.level + self.offset,
            TaskIndex(self.names).positions(solution.names),
        )
        b = b if self.task_offsets is None else b + self.task_offsets[at]
        if isinstance(solution, CompactSolution):
            held, b = self.restored(solution.coefficients, b, self.target_scale[at])
            return replace(
                solution, coefficients=held, b=b, feature_names=solution.feature_names[1:]
            )
        W, parts = solution.W, dict(solution.components)
        trend = np.zeros((len(W), 1))
        if self.attributes is not None and "related" in parts:
            trend = self.attribute_effects(parts["related"][:1].T, at)
            b = b - self.attributes[at] @ trend[:, 0]
        if "common" in parts:
            parts[SHARED] = parts.pop("common") + trend
        without_constant = replace(
            solution,
            W=(W + trend)[1:],
            b=b + W[0],
            feature_names=solution.feature_names[1:],
            components={name: V[1:] for name, V in parts.items()},
        )
        return super().restore(without_constant)

    def restored(self, scaled: Coefficients, b: Array, scales: Array) -> tuple[Coefficients, Array]:
        """Coefficients and intercepts in the user's units, for tasks with these target scales."""
        origin, size = self.rows(np.zeros((1, len(self.centre)))), len(self.centre)
        per_unit = sparse.diags_array(self.transform, offsets=-1, shape=(size + 1, size))
        found = replace(scaled.mapped(per_unit, scales), name=SHARED)
        return found, (b + scaled.in_every_task(origin)[0]) * scales

    def rows(self, X: Matrix) -> Matrix:
        scaled, ones = super().rows(X), np.ones((X.shape[0], 1))
        if sparse.issparse(scaled):
            return sparse.hstack([sparse.csr_array(ones), scaled], "csr")
        return np.hstack([ones, scaled])

    def attribute_effects(self, values: Array, tasks: Indices | slice = slice(None)) -> Array:
        """Regress columns with a value for each task on the tasks' attributes."""
        assert self.attributes is not None
        used = np.unique(self.attributes.indices)
        design = self.attributes[tasks][:, used].toarray()
        effects = np.zeros((self.attributes.shape[1], values.shape[1]))
        effects[used] = np.linalg.lstsq(design - design.mean(axis=0), values, rcond=1e-8)[0]
        return effects
