"""Which effects the model has for a table, and the scaling of its features.

The rules do not depend on how many levels a category has, once it has enough for a variance:

- A column that varies within tasks has a fixed slope and a random one in each task.
- A category has an effect for each level. If it varies within tasks, and some task has a level more
  than once, each pair of a task and a level has a random effect too.
- A column that is constant within tasks is an attribute. It has a fixed effect, and makes the tasks
  that are alike in it related.

θ is the vector of effects that all tasks share, and Ω the tasks' covariance, as in `posterior`.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ..data import Array, Indices, Mask, TaskData
from ..data.arrays import dense, varies
from ..errors import InputError, unknown
from ..models.mixed import Attributes, ColumnFeatures, Columns, MixedModel
from .design import MAX_DENSE_INTERACTION, MAX_DENSE_LEVELS
from .omega import TaskCovariance
from .posterior import Features
from .scaling import MixedScaling

FEWEST_RANDOM_LEVELS = 5
"""Fewer levels say too little about their variance, so they are fixed effects (Bolker, 2015)."""
MAX_DENSE_FEATURES = 3000
"""The most features, without the indicators of large categories. The work grows with its cube.
Wider data is left to a search on held-out rows."""
MAX_VARYING = 200
"""The most random slopes and interaction levels of one task. The work for each task grows with its
cube. Wider data is left to a search on held-out rows."""
MAX_SUMS = 3e7
"""Tasks × varying features × features, which bounds the memory. Past it, fewer slopes vary."""
MAX_ATTRIBUTE_LEVELS = 200
"""A category with more levels takes no part in Ω, whose rank would be too low to hold them."""


class OutOfScopeError(Exception):
    """The mixed model cannot take this loss or this much data. The text is a clause on why."""


@dataclass
class Structure:
    """The model's effects. Positions count the constant, which comes before the D − 1 features.

    Attributes
    ----------
    varying : array of q
        The features with a random slope. The constant is first.
    shared, interaction : arrays of D
        The number of the variance that the feature's entry of θ has, and of the one that its
        interaction with the task has. −1 stands for the constant, and for no interaction.
    omega : TaskCovariance or None
    through_omega : array
        The positions, among the varying features, of those with a random effect through Ω.
    row_effect, task_noise : bool
        Whether the rows of a shared design have random effects, and the tasks noise levels.
    """

    features: Features
    varying: Indices
    shared: Indices
    interaction: Indices
    n_tasks: int
    omega: TaskCovariance | None
    through_omega: Indices
    row_effect: bool = False
    task_noise: bool = False

    def shared_groups(self) -> list[tuple[bool, int]]:
        """For each variance of θ: whether it is a grouping factor's, and its number of columns."""
        groups = (self.shared == number for number in range(self.shared.max() + 1))
        features = self.features
        return [(features.is_random[at].any(), len(set(features.column[at]))) for at in groups]


def find_structure(
    data: TaskData,
    n_rows: float,
    model: MixedModel,
    sources: Sequence[ColumnFeatures] | None,
    attributes: Attributes,
    notes: list[str],
) -> tuple[Structure, MixedScaling]:
    """The structure, as yet without Ω. Without `sources`, each feature is a column of its own.

    The data's rows may stand for streamed statistics, so `n_rows` says how many the table has.
    """
    sources = sources or [
        ColumnFeatures(name, np.array([j])) for j, name in enumerate(data.feature_names)
    ]
    mean, variance, _ = data.feature_moments()
    used = varies(np.sqrt(variance), mean)
    moves = _moves_within_tasks(data, np.sqrt(variance) + 1e-3 * np.abs(mean)) & used
    variance, is_two_valued = _as_if_balanced(data, mean, variance)
    task_level = [each.name for each in sources if not moves[each.features].any()]
    categories = [each for each in sources if each.is_category and len(each.features) > 1]
    numerous = [
        each.name
        for each in categories
        if len(each.features) >= FEWEST_RANDOM_LEVELS
        and (each.ranks is None or len(each.features) > MAX_DENSE_LEVELS)
    ]
    grouping = _named(model.random_effects, numerous, sources)
    sloped = _named(model.random_slopes, [each.name for each in sources], sources)
    for name in () if isinstance(model.random_slopes, str) else sloped & set(task_level):
        raise InputError(f"Column {name!r} is constant within tasks, so its slope cannot vary.")
    # A grouping factor that was asked for by name has random intercepts, and nothing more.
    named = set() if isinstance(model.random_effects, str) else grouping
    sloped -= named if isinstance(model.random_slopes, str) else set()
    usual = [name for name in task_level if name not in named and data.n_tasks > 1]
    wanted = _named(attributes or (), usual, sources)
    for name in wanted - set(task_level):
        raise InputError(
            f"Column {name!r} is not a task attribute: it differs between rows of one task. "
            "Give each task one value, such as its mean."
        )

    column, shared, interaction, attribute = np.full((4, data.n_features), -1)
    is_indicator, is_random, has_slope = np.zeros((3, data.n_features), bool)
    rank, n_levels = np.full(data.n_features, np.nan), np.zeros(data.n_features)
    for number, source in enumerate(sources):
        at, name = source.features, source.name
        column[at], is_random[at] = number, name in grouping
        may_vary = name in sloped and moves[at].any() and data.n_tasks > 1
        if source.is_category and len(at) > 1:
            is_indicator[at], n_levels[at], mean[at], variance[at] = True, len(at), 0, 1
            if may_vary and _repeats_within_tasks(data, n_rows, at):
                interaction[at] = number
        else:
            has_slope[at] = may_vary & moves[at]
            # A factor of two levels has one indicator. As ±1/√2, it has both levels' variance.
            mean[at], variance[at] = (0.5, 0.5) if name in grouping else (mean[at], variance[at])
        # The fixed effects have one variance within tasks, and another between them.
        shared[at] = 2 + number if name in grouping else int(name in task_level)
        if name in wanted and used[at].any():
            if len(at) <= MAX_ATTRIBUTE_LEVELS:
                attribute[at], rank[at] = number, np.nan if source.ranks is None else source.ranks
            elif moves.any():
                notes.append(
                    f"Column {name!r} has more than {MAX_ATTRIBUTE_LEVELS} levels, so each level "
                    "has an intercept, but the tasks that share a level do not share slopes."
                )
    transform = 1 / np.sqrt(np.where(used, variance, np.inf))
    n_dense = int(np.sum(n_levels <= MAX_DENSE_LEVELS))
    if n_dense > MAX_DENSE_FEATURES:
        raise OutOfScopeError(f"there are more than {MAX_DENSE_FEATURES:,} features")
    n_cells = np.sum((interaction >= 0) & (n_levels <= MAX_DENSE_INTERACTION))
    varying = _affordable(
        data, n_rows, np.flatnonzero(has_slope), transform, n_dense, n_cells, notes
    )
    features = Features(
        column=np.append(-1, column),
        is_indicator=np.append(False, is_indicator),
        is_random=np.append(False, is_random),
        is_task_level=np.append(False, used & ~moves),
        attribute=np.append(-1, attribute),
        rank=np.append(np.nan, rank),
        is_two_valued=np.append(False, is_two_valued),
    )
    structure = Structure(
        features,
        np.append(0, 1 + varying),
        _numbered(shared),
        _numbered(interaction),
        data.n_tasks,
        omega=None,
        through_omega=np.arange(0),
    )
    return structure, replace(MixedScaling.identity(data), centre=mean, transform=transform)


def _named(
    given: Columns, usual: Sequence[Hashable], sources: Sequence[ColumnFeatures]
) -> set[Hashable]:
    """The columns that were given by name, or the `usual` ones for "auto"."""
    if isinstance(given, str):
        return set(usual)
    names = [source.name for source in sources]
    for name in set(given) - set(names):
        raise unknown("column", name, names)
    return set(given)


def _numbered(labels: Indices) -> Indices:
    """−1 for the constant, and then the labels from 0 without gaps. A label of −1 stays."""
    return np.unique(np.append(-1, labels), return_inverse=True)[1] - 1


def _as_if_balanced(data: TaskData, mean: Array, variance: Array) -> tuple[Array, Mask]:
    """The variances, but a column of two values has the one it would if both were equally common.

    Its effect is the difference between two groups, which is no larger for one of them being rare
    (Gelman and others, 2008). Only such a column has the variance (high − mean)(mean − low). The
    rows that stand for streamed statistics have lost their extremes, so 0 and 1 are tried too.
    The mask says which columns have two values.
    """
    is_two_valued = np.zeros(data.n_features, bool)
    if not data.n_features:
        return variance, is_two_valued
    extremes = dense(data.X.min(axis=0)).ravel(), dense(data.X.max(axis=0)).ravel()
    result = variance
    for low, high in (extremes, (0.0, 1.0)):
        has_two = np.isclose(variance, (high - mean) * (mean - low), rtol=1e-7, atol=0)
        result = np.where(has_two, (high - low) ** 2 / 4, result)
        is_two_valued |= has_two
    return result, is_two_valued


def _moves_within_tasks(data: TaskData, size: Array) -> Mask:
    """Which features differ between rows of one task, by more than rounding at their `size`."""
    if data.shared_design or not data.n_features:
        return np.ones(data.n_features, bool)
    steps = abs(data.X - data.X[data.starts[data.task]])
    return dense(steps.max(axis=0)).ravel() > 1e-9 * size


def _repeats_within_tasks(data: TaskData, n_rows: float, indicators: Indices) -> bool:
    """Whether the data can tell an interaction from the noise, and from the levels' own effects."""
    rows = data.origin if data.shared_design else np.arange(data.n_rows)
    of_tasks = sparse.csr_array(
        (np.ones(data.n_rows), (data.task, rows)), (data.n_tasks, data.X.shape[0])
    )
    has_level = of_tasks @ sparse.csr_array(data.X[:, indicators]) > 1e-9
    return np.count_nonzero(has_level.sum(axis=0)) < has_level.sum() < n_rows


def _affordable(
    data: TaskData,
    n_rows: float,
    slopes: Indices,
    transform: Array,
    n_dense: int,
    n_cells: int,
    notes: list[str],
) -> Indices:
    """As many random slopes as memory allows, by the size of their products with the targets."""
    room = int(MAX_SUMS / (data.n_tasks * (n_dense + 2)))
    could_learn_more = len(slopes) > room and n_rows > data.n_tasks * room / 2
    if len(slopes) + n_cells > MAX_VARYING or could_learn_more:
        raise OutOfScopeError(
            f"too many features vary within tasks (at most {MAX_VARYING}, and fewer in many tasks)"
        )
    if len(slopes) <= room:
        return slopes
    notes.append(
        f"To bound the memory, only {room} of the {len(slopes)} slopes vary with the task: those "
        "that go most with the target."
    )
    relevance = np.linalg.norm(data.cross_products(), axis=1) * transform
    return np.sort(slopes[np.argsort(-relevance[slopes])[:room]])
