"""Linear constraints on Ω as sparse rows: the NumPy form of the statements.

Row i says ⟨Aᵢ, Ω⟩ ≥ cᵢ or ⟨Aᵢ, Ω⟩ = cᵢ, and ⟨Aᵢ, Ω⟩ − cᵢ is its *slack*. An engine needs the map
from Ω to the slacks, and its adjoint μ ↦ Σ μᵢAᵢ. Both take time in the number of coefficients, and
not in K².

Ω is the covariance matrix of the K tasks.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from ..data import Array, Indices, Mask, Matrix
from ..tolerances import ROUNDING

PER_TERM = ("row", "first", "second", "coefficient")
PER_ROW = ("bound", "equality", "confidence", "owner", "error")


@dataclass(frozen=True, eq=False)
class Rows:
    """Constraints ⟨Aᵢ, Ω⟩ ≥ cᵢ (or = cᵢ) with symmetric, sparse Aᵢ.

    Attributes
    ----------
    row, first, second, coefficient : arrays
        One item for each term coefficient · Ω[first, second] of a row. Terms may repeat.
    bound, equality, confidence, owner : arrays
        For each row: cᵢ; whether it is an equation; its confidence, or 0 if it is hard; and the
        position of the statement that it comes from.
    error : array
        For each row, the most by which rounding in reading it has changed its slack, at any Ω ⪰ 0
        with trace 1. It is 0 for the built-in statements.
    """

    n_tasks: int
    row: Indices
    first: Indices
    second: Indices
    coefficient: Array
    bound: Array
    equality: Mask
    confidence: Array
    owner: Indices
    error: Array

    @classmethod
    def from_lists(
        cls,
        n_tasks: int,
        terms: Sequence[tuple[int, int, int, float]] | Array,
        rows: Sequence[tuple[float, bool, float, int]] | Array,
    ) -> Self:
        """Build from tables with the columns `PER_TERM` and, but for the error, `PER_ROW`."""
        term_table, row_table = (np.array(t, dtype=float).reshape(-1, 4).T for t in (terms, rows))
        row, first, second = term_table[:3].astype(np.intp)
        bound, equality, confidence, owner = row_table.copy()
        return cls(
            *(n_tasks, row, first, second, term_table[3].copy()),
            *(bound, equality > 0, confidence, owner.astype(np.intp), np.zeros(len(bound))),
        )

    def __len__(self) -> int:
        return len(self.bound)

    def __add__(self, other: Self) -> Self:
        parts = {
            name: np.concatenate([getattr(self, name), getattr(other, name)])
            for name in PER_TERM + PER_ROW
        }
        parts["row"][len(self.row) :] += len(self)
        return type(self)(self.n_tasks, **parts)

    def take(self, mask: Mask) -> Self:
        """Only the rows that the mask selects."""
        terms = mask[self.row]
        parts = {name: getattr(self, name)[terms] for name in PER_TERM}
        parts |= {name: getattr(self, name)[mask] for name in PER_ROW}
        parts["row"] = (np.cumsum(mask) - 1)[parts["row"]]
        return type(self)(self.n_tasks, **parts)

    def labelled(self, confidence: float, owner: int) -> Self:
        """The rows with this confidence and owner, less the hard ones that hold for every Ω."""
        count = len(self)
        rows = replace(self, confidence=np.full(count, confidence), owner=np.full(count, owner))
        constant = np.bincount(rows.row, minlength=count) == 0
        return rows if confidence else rows.take(~constant | (rows.violation(-rows.bound) > 0))

    def with_soft_equations_split(self) -> Self:
        """The rows with two opposite inequalities in the place of each soft equation."""
        split = self.equality & (self.confidence > 0)
        if not split.any():
            return self
        rows = replace(self, equality=self.equality & ~split)
        twins = rows.take(split)
        return rows + replace(twins, coefficient=-twins.coefficient, bound=-twins.bound)

    @cached_property
    def sizes(self) -> Array:
        """The 2-norm of each row's coefficients, which tolerances on its slack are relative to."""
        return np.sqrt(self._sum(self.coefficient**2)).clip(1e-300)

    def slack(self, omega: Array) -> Array:
        """⟨Aᵢ, Ω⟩ − cᵢ."""
        return self._sum(self.coefficient * omega[self.first, self.second]) - self.bound

    def slack_at_factor(self, R: Array) -> Array:
        """The slack at Ω = RRᵀ, which is formed only if the rows touch much of it."""
        if len(self.row) > self.n_tasks**2 / 16:
            return self.slack(R @ R.T)
        entries = np.vecdot(R.take(self.first, axis=0), R.take(self.second, axis=0))
        return self._sum(self.coefficient * entries) - self.bound

    def violation(self, slack: Array) -> Array:
        """By how much each row is missed."""
        return np.where(self.equality, np.abs(slack), np.maximum(-slack, 0))

    def rounding_cost(self, multipliers: Array) -> float:
        """The most by which rounding can change Σ μᵢ(⟨Aᵢ, Ω⟩ − cᵢ), at any Ω ⪰ 0 with trace 1.

        It counts each row's `error`, and that of forming the sum. A proof by these multipliers
        must subtract it (Jansson, Chaykin and Keil, 2007).
        """
        summands = self._sum(np.abs(self.coefficient)) + np.abs(self.bound)
        return float(np.abs(multipliers) @ (self.error + ROUNDING * summands))

    def combination(self, multipliers: Array) -> Matrix:
        """Σ μᵢAᵢ as a sparse matrix. It is overwritten by the next call."""
        row, _, _, half = self.mirrored
        self._pattern.data = multipliers[row] * half
        return self._pattern

    @cached_property
    def mirrored(self) -> tuple[Indices, Indices, Indices, Array]:
        """The entries (row, i, j, value) of the symmetric matrices Aᵢ, sorted by i."""
        i = np.concatenate([self.first, self.second])
        j = np.concatenate([self.second, self.first])
        order = np.argsort(i, kind="stable")
        term = order % max(len(self.row), 1)
        return self.row[term], i[order], j[order], self.coefficient[term] / 2

    @cached_property
    def _pattern(self) -> Matrix:
        """A matrix with the sparsity pattern of Σ μᵢAᵢ, which is slow to build on every call."""
        _, i, j, half = self.mirrored
        ends = np.searchsorted(i, np.arange(self.n_tasks + 1))
        return sparse.csr_array((half.copy(), j.copy(), ends), shape=(self.n_tasks,) * 2)

    def _sum(self, terms: Array) -> Array:
        """For each row, the sum of its terms' values."""
        return np.bincount(self.row, terms, len(self)).astype(float, copy=False)
