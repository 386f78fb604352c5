"""Refuse to drop tasks under a term that refers to tasks by their position.

W has a column of coefficients for each task, and Ω is the tasks' covariance. After a task is
dropped, ``W[:, 0] == W[:, 1]`` would tie two other tasks, and a penalty on neighbours would
join tasks that are not neighbours.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, TypeAlias, cast

import numpy as np

from .. import terms
from ..data import Array, Data, TaskIndex
from ..errors import InputError
from ..knowledge import NearPrior
from ..knowledge.statement import Statement
from ..models import AnyModel, MixedModel, Model
from ..terms.constraint import OmegaTerm
from ..terms.covariance import LearntCovariance
from ..terms.cvxpy_form import call_jointly, describe, form_on_omega, form_on_w
from ..terms.joint import JointTerm, Variables, asked_by
from ..terms.penalty import FunctionOfW
from ..terms.signature import TermFunction

if TYPE_CHECKING:
    from ..terms.cvxpy_adapter import Node

Term: TypeAlias = terms.Penalty | OmegaTerm

POSITION_FREE = (
    *(terms.L1Norm, terms.SquaredNorm, terms.NonNegative, terms.EqualColumns),
    *(terms.RowNorms, terms.RowMaxima, terms.ColumnNorms, terms.KroneckerGaussian),
    *(terms.NuclearNorm, terms.NuclearBall, terms.SquaredNuclearNorm),
    *(terms.SharedSubspace, terms.NearSubspace, NearPrior),
)
"""Built-in terms that treat all tasks alike, or hold a matrix that is checked against the tasks."""
PROBE_SIZES = 1.0, 1e9, -1e9
"""Factors on the random test point. A hinge such as pos(W − 1000) is 0 but at large ones."""


def require_no_term_by_position(model: AnyModel, data: Data, reason: str) -> None:
    """Raise unless every term treats all tasks alike or finds them by name.

    `reason` is a clause that says why tasks are about to be dropped.
    """
    if isinstance(model, MixedModel):
        model = model.as_mtrl()  # It has the same constraints.
    model = model.replace(**dict.fromkeys(model.unset, 1))
    listed = (term for own in model.components(data).values() for term in own)
    over_features = any(isinstance(x, LearntCovariance) and x.over_features for x in listed)
    for term, on_omega in _terms_over_tasks(model, data):
        known = type(term) in POSITION_FREE or isinstance(term, Statement)
        if not known and not _is_permutation_invariant(term, on_omega, data, over_features):
            name = type(term).__name__ if isinstance(term, terms.Penalty) else describe(term)
            raise InputError(
                f"{reason}, and {name} in {type(model).__name__} may refer to tasks by position, "
                "so it would act on other tasks than you meant."
            )


def _terms_over_tasks(model: Model, data: Data) -> Iterator[tuple[Term, bool]]:
    """Each term that sees the tasks, and whether it is listed among those on Ω."""
    for component in [*model.components(data).values(), model.further_penalties]:
        for term in component:
            if not isinstance(term, LearntCovariance):
                if not (isinstance(term, terms.Penalty) and term.vanishes):
                    yield term, False
            else:
                over_tasks = (x for x in term.constraints if asked_by(x) or not term.over_features)
                yield from ((constraint, True) for constraint in over_tasks)


def _is_permutation_invariant(term: Term, on_omega: bool, data: Data, over_features: bool) -> bool:
    """Whether reordering the tasks only reorders the entries of each part of the CVXPY form.

    It is tried at random points, with a swap and a rotation, which generate all permutations. A
    form with variables of its own has no value at a point, and counts as not invariant.
    """
    size, rng = data.n_tasks, np.random.default_rng(0)
    side = data.n_features if over_features else size
    W, b, root = (rng.uniform(1, 2, x) for x in [(data.n_features, size), (size,), (side, side)])

    def values_in_order(order: Array) -> Array:
        import cvxpy as cp

        moved = root if over_features else root[order]
        point = W[:, order], b[order], moved @ moved.T
        on_w, on_b = cp.Variable(W.shape), cp.Variable(size)
        omega = cp.Variable((side, side), symmetric=True)
        if isinstance(term, terms.Penalty):
            form = form_on_w(term, on_w)
        elif asked_by(term):
            function, owner = cast(TermFunction, term), 0 if on_omega else -1
            joint = JointTerm(function, data.take_tasks(order), owner=owner)
            form = call_jointly(joint, Variables({"W": on_w}, on_b, omega)).checked()
        elif on_omega or isinstance(term, terms.Constraint):
            form = form_on_omega(term, omega, TaskIndex([data.names[k] for k in order]))
        else:
            form = form_on_w(FunctionOfW(term), on_w)
        if form.variables:
            return np.array([np.nan])
        values = [np.empty(0)]
        for factor in PROBE_SIZES:
            on_w.value, on_b.value, omega.value = (factor * part for part in point)
            with np.errstate(all="ignore"):
                values += [x for item in form.penalties + form.constraints for x in _parts(item)]
        found = np.nan_to_num(np.concatenate(values))
        # A function that loops over the data's tasks lists its parts in their order.
        return np.sort(found) if "data" in asked_by(term) else found

    same = np.arange(size)
    given = values_in_order(same)
    others = map(values_in_order, [np.r_[same[:2][::-1], same[2:]], np.roll(same, 1)])
    return all(x.shape == given.shape and np.allclose(x, given, 1e-9, 0) for x in others)


def _parts(node: "Node") -> Iterator[Array]:
    """The sorted entries of every subexpression that depends on a variable."""
    import cvxpy as cp

    from ..terms.cvxpy_adapter import kind

    if kind(node) in ("<=", "=="):
        node = node.expr  # The difference of the sides pairs each entry with its own limit.
    if node.variables():
        if isinstance(node, cp.Expression):
            yield np.sort(np.real(node.value), axis=None)
        for argument in node.args:
            yield from _parts(argument)
