"""`to_cvxpy`: hand a model over as a CVXPY problem."""

from typing import Any, NamedTuple

from ..data import Data
from ..models import Model, Problem
from .preparation import prepare


class Posed(NamedTuple):
    """A CVXPY problem, and its variables by name: "W", "b", "omega" and any components."""

    problem: Any
    variables: dict[str, Any]


def to_cvxpy(model: Model, data: Data) -> Posed:
    """The model as a CVXPY problem in the data's own units, to inspect, edit or solve.

    Examples
    --------
    >>> import cvxpy as cp, mtrlcvx as mx
    >>> data = mx.TaskData.from_arrays([[[0], [1]], [[0], [2]]], [[0, 1], [0, 4]])
    >>> problem, variables = mx.to_cvxpy(mx.Ridge(0.01), data)
    >>> capped = cp.Problem(problem.objective, [*problem.constraints, variables["W"] <= 1.5])
    >>> _ = capped.solve()
    >>> variables["W"].value.round(1)
    array([[1. , 1.5]])
    """
    from ..exact.formulation import Formulation

    form = Formulation(prepare(Problem.bind(model, data), "exact")[0])
    variables = form.components | {"W": form.W, "b": form.b}
    return Posed(form.problem, variables | ({} if form.omega is None else {"omega": form.omega}))
