"""The part that each feature plays in the hierarchy, and the scaling that goes with it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from ..data import Array, Indices, Matrix, TaskData
from ..data.arrays import Mask, varies
from ..errors import InputError
from ..mixed.scaling import MixedScaling
from ..models.mixed import Attributes, ColumnFeatures

MAX_VARYING_LEVELS = 20
"""A category with more levels has effects that all tasks share, with a variance of their own."""
MAX_VARYING = 200
"""The work for each task grows with its cube. Wider data is left to a search on held-out rows."""
MAX_SUMS = 3e7
"""Tasks × varying features × features, which bounds the memory. Past it, fewer slopes vary."""
MAX_SEPARATE_ATTRIBUTES = 30
"""More attributes than this share one scale, as the evidence could not tell theirs apart."""


@dataclass
class FeatureRoles:
    """Positions here count the constant, which the scaling puts before the features.

    Attributes
    ----------
    varying : array of q
        The features on which tasks may depart from the common coefficient. The constant is first.
    source, ridge : arrays
        For each feature, the column that it came from, and the group whose common coefficients
        share a variance. Both are −1 for the constant.
    levels, constant : masks
        The indicators of a category that sum to 1, and the features that differ only between tasks.
    attribute : array
        The attribute that each feature belongs to, or −1.
    ranks : array
        For the levels of an ordered attribute, their places. Otherwise NaN.
    """

    varying: Indices
    source: Indices
    ridge: Indices
    levels: Mask
    constant: Mask
    attribute: Indices
    ranks: Array

    @classmethod
    def find(
        cls, data: TaskData, sources: Sequence[ColumnFeatures] | None, attributes: Attributes
    ) -> tuple[Self, MixedScaling] | None:
        """Without `sources`, each feature is a column of its own. None if too many would vary."""
        sources = sources or [
            ColumnFeatures(n, np.array([j])) for j, n in enumerate(data.feature_names)
        ]
        mean, variance, _ = data.feature_moments()
        used = varies(np.sqrt(variance), mean)
        moves = _moves_within_tasks(data, np.sqrt(variance) + 1e-3 * np.abs(mean)) & used
        source, ridge, attribute = np.full((3, data.n_features), -1)
        levels, ranks = np.zeros(data.n_features, bool), np.full(data.n_features, np.nan)
        wanted, constant = _wanted(data, sources, attributes, moves), used & ~moves
        for number, column in enumerate(sources):
            at = column.features
            source[at], ridge[at] = number, int(not moves[at].any())
            if column.is_category and len(at) > 1:
                levels[at], variance[at] = True, variance[at].sum()
            if len(at) > MAX_VARYING_LEVELS:
                ridge[at], mean[at], moves[at] = 2 + number, 0, False
            if column.name in wanted and used[at].any():
                attribute[at] = number * (len(wanted) <= MAX_SEPARATE_ATTRIBUTES)
                ranks[at] = np.nan if column.ranks is None else column.ranks
        transform = 1 / np.sqrt(np.where(used, variance, np.inf))
        ridge = np.unique(ridge, return_inverse=True)[1]
        if (varying := _varying(data, np.flatnonzero(moves), transform)) is None:
            return None
        roles = cls(
            np.append(0, 1 + varying),
            np.append(-1, source),
            np.append(-1, ridge),
            np.append(False, levels),
            np.append(False, constant),
            np.append(-1, attribute),
            np.append(np.nan, ranks),
        )
        scaling = replace(MixedScaling.identity(data), centre=mean, transform=transform)
        return roles, scaling

    @property
    def has_few_levels(self) -> Mask:
        return np.bincount(self.source + 1)[self.source + 1] <= MAX_VARYING_LEVELS

    def coordinates(self, rows: Matrix) -> list[Array]:
        """Where each attribute puts these scaled rows."""
        found = []
        for number in np.unique(self.attribute[self.attribute >= 0]):
            at = np.flatnonzero(self.attribute == number)
            block, ranks = dense(rows[:, at]), self.ranks[at]
            ordered = len(at) > 1 and not np.isnan(ranks).any()
            found.append(block @ ranks[:, None] / ranks.std() if ordered else block)
        return found

    def moving_attributes(self, scaled: TaskData) -> list[Hashable]:
        """The features of attributes that differ between rows of one of these further tasks."""
        moves = _moves_within_tasks(scaled, np.ones(scaled.n_features)) & (self.attribute >= 0)
        return [scaled.feature_names[at] for at in np.flatnonzero(moves)]

    def values(self, rows: Matrix) -> Matrix:
        """These scaled rows' attributes, but for categories of very many levels. The rest is 0."""
        values = sparse.csr_array(rows * (self.has_few_levels & (self.attribute >= 0)))
        values.eliminate_zeros()
        return values


def dense(matrix: Matrix) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def _moves_within_tasks(data: TaskData, size: Array) -> Mask:
    if data.shared_design:
        return np.ones(data.n_features, bool)
    steps = abs(data.X - data.X[data.starts[data.task]])
    return dense(steps.max(axis=0)).ravel() > 1e-9 * size


def _wanted(
    data: TaskData, sources: Sequence[ColumnFeatures], attributes: Attributes, moves: Mask
) -> set[Hashable]:
    """The names of the columns that are attributes."""
    constant = {column.name for column in sources if not moves[column.features].any()}
    if isinstance(attributes, str):
        return constant if data.n_tasks > 1 else set()
    for name in attributes or ():
        if name not in constant:
            raise InputError(
                f"Column {name!r} is not a task attribute: it differs between rows of one task. "
                "Give each task one value, such as its mean."
            )
    return set(attributes or ())


def _varying(data: TaskData, candidates: Indices, transform: Array) -> Indices | None:
    """As many as memory allows, those first that go most with the targets within tasks.

    None if they are too many, or if the tasks have the rows to learn those that would be left out.
    """
    room = int(MAX_SUMS / (data.n_tasks * (data.n_features + 2)))
    if len(candidates) > MAX_VARYING and data.n_tasks > 1:
        return None
    if len(candidates) <= room or data.n_tasks == 1:
        return candidates[: len(candidates) * (data.n_tasks > 1)]
    if data.n_rows > data.n_tasks * room / 2:
        return None
    relevance = np.linalg.norm(data.cross_products(), axis=1) * transform
    return np.sort(candidates[np.argsort(-relevance[candidates])[:room]])
