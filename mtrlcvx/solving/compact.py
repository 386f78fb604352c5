"""A solution held as what its K tasks have in common, and a sparse rest.

A mixed model has a coefficient for each level of a grouping factor, which is the same in all tasks.
The d × K matrix W would repeat it K times, so it is made only when it is asked for.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from ..data import Array, Indices, Matrix
from ..data.arrays import dense
from ..data.products import scores_by_task
from ..models.problem import SHARED
from .solution import Solution

OWN = "own"
"""The component that also holds how a task's common vector differs from the first."""


@dataclass(eq=False)
class Coefficients:
    """Task k has the coefficients scales[k] · common[groups[k]], plus row k of each of the parts.

    Attributes
    ----------
    common : array of G × d
        The first is the shared component. Tasks that were added later have another, since their
        rows moved the shared effects while the earlier tasks' coefficients stayed.
    groups, scales : arrays of K
    parts : dict of sparse K × d arrays
        The other components, by name.
    name : str
        That of the shared component.
    """

    common: Array
    groups: Indices
    scales: Array
    parts: dict[str, sparse.csr_array]
    name: str = SHARED

    @classmethod
    def around(cls, common: Array, parts: dict[str, sparse.csr_array], name: str = SHARED) -> Self:
        """Those of tasks that all have one common vector."""
        n_tasks = parts[OWN].shape[0]
        return cls(common[None], np.zeros(n_tasks, np.intp), np.ones(n_tasks), parts, name)

    @cached_property
    def rest(self) -> sparse.csr_array:
        """The sum of the parts."""
        return sparse.csr_array(sum(self.parts.values()))

    def scores(self, X: Matrix, tasks: Indices) -> Array:
        """x·wₖ for each row, in the task at its position."""
        common = scores_by_task(X, self.common.T, self.groups[tasks]) * self.scales[tasks]
        if not sparse.issparse(X):
            own = self.rest.toarray()[tasks] if len(tasks) > len(self.groups) else self.rest[tasks]
            return common + np.vecdot(X, dense(own))
        return common + scores_by_task(X, self.rest.T, tasks) if X.nnz else common

    def in_every_task(self, X: Matrix) -> Array:
        """XW."""
        return (X @ self.common.T)[:, self.groups] * self.scales + dense(X @ self.rest.T)

    def of(self, features: Indices | slice) -> Array:
        """These rows of W."""
        found = self.common[:, features][self.groups]
        found *= self.scales[:, None]
        rest = sparse.coo_array(self.rest[:, features])
        found[rest.coords] += rest.data
        return found.T

    def components(self) -> dict[str, Array]:
        """The d × K matrices that sum to W."""
        found = {name: part.toarray().T for name, part in self.parts.items()}
        if self.groups.any():
            found[OWN] += (self.common - self.common[0])[self.groups].T * self.scales
        return found | {self.name: np.outer(self.common[0], self.scales)}

    def mapped(self, matrix: Matrix, scales: Array) -> Self:
        """Each task's coefficients, as a row, times this matrix and times its scale."""
        parts = {
            name: sparse.csr_array(sparse.diags_array(scales) @ part @ matrix)
            for name, part in self.parts.items()
        }
        return replace(self, common=self.common @ matrix, scales=self.scales * scales, parts=parts)

    def joined(self, others: "Coefficients", order: Indices) -> Self:
        """Of these tasks followed by the others, those at the positions `order`."""
        parts = {}
        for name in self.parts | others.parts:
            both = [x.parts.get(name, sparse.csr_array(x.rest.shape)) for x in (self, others)]
            parts[name] = sparse.vstack(both, "csr")[order]
        return replace(
            self,
            common=np.vstack([self.common, others.common]),
            groups=np.append(self.groups, len(self.common) + others.groups)[order],
            scales=np.append(self.scales, others.scales)[order],
            parts=parts,
        )


def on_features(values: Array, features: Indices, n_features: int) -> sparse.csr_array:
    """A part that has these values, with a row for each task, and 0 for all other features."""
    ends = np.arange(0, values.size + 1, len(features))
    entries = values.ravel(), np.tile(features, len(values)), ends
    return sparse.csr_array(entries, (len(values), n_features))


@dataclass(eq=False, repr=False)
class CompactSolution(Solution):
    """A `Solution` whose `W` and `components` are made from `coefficients` on first use."""

    W: Array = field(init=False)
    components: dict[str, Array] = field(init=False)
    coefficients: Coefficients = field(kw_only=True)

    @classmethod
    def like(cls, solution: Solution, coefficients: Coefficients) -> Self:
        """The solution with these coefficients."""
        names = (each.name for each in fields(cls) if each.init and not each.kw_only)
        return cls(**{name: getattr(solution, name) for name in names}, coefficients=coefficients)

    def __getattr__(self, name: str) -> Array | dict[str, Array]:
        if name == "W":
            self.W = self.coefficients.of(slice(None))
        elif name == "components":
            self.components = self.coefficients.components()
        else:
            raise AttributeError(f"A solution has no attribute {name!r}.", name=name, obj=self)
        return self.W if name == "W" else self.components

    def scores_at(self, X: Matrix, positions: Indices | None) -> Array:
        if positions is None:
            return self.coefficients.in_every_task(X) + self.b
        return self.coefficients.scores(X, positions) + self.b[positions]

    def coefficients_of(self, features: Indices | slice) -> Array:
        return self.coefficients.of(features)

    @property
    def shared_w(self) -> Array | None:
        held = self.coefficients
        return held.common[0] * held.scales[0] if held.name == SHARED else None

    @property
    def shared_b(self) -> float | None:
        return float(self.b.mean()) if self.coefficients.name == SHARED else None

    @property
    def selected_features(self) -> list[Hashable]:
        held = self.coefficients
        sizes = np.abs(held.common).sum(axis=0) + abs(held.rest).sum(axis=0)
        return [self.feature_names[j] for j in np.flatnonzero(sizes > 1e-14 * sizes.max())]

    @property
    def outlier_tasks(self) -> list[Hashable]:
        return []
