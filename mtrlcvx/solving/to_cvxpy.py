"""`to_cvxpy`: hand a model over as a CVXPY problem."""

import copy
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from ..data import Data
from ..errors import InputError, listing
from ..models import Model, Problem
from ..models.named_penalties import named_in, with_named_penalties
from ..models.problem import check_arguments
from ..terms.cvxpy_form import distinct_names, penalty_name
from ..terms.cvxpy_types import Expression
from ..terms.penalty import Weighted
from .preparation import prepare_problem

if TYPE_CHECKING:
    import cvxpy as cp


class CvxpyProblem(NamedTuple):
    """A CVXPY problem, and its variables by name: "W", "b", "omega" and any others."""

    problem: "cp.Problem"
    variables: dict[str, Expression]


def to_cvxpy(model: Model, data: Data, parameters: bool = False) -> CvxpyProblem:
    """The model as a CVXPY problem in the data's own units, to inspect, edit or solve.

    Parameters
    ----------
    model : Model
        The loss and the terms, with a value for every hyperparameter.
    data : TaskData or TaskStatistics
        The tasks' rows, or their sufficient statistics.
    parameters : bool
        Leave the penalties as CVXPY Parameters, so that other values need no new compilation.
        ``problem.param_dict`` has them by the model's names or, in a list of terms, by the term's.

    Examples
    --------
    >>> import cvxpy as cp, mtrlcvx as mx
    >>> data = mx.TaskData.from_arrays([[[0], [1]], [[0], [2]]], [[0, 1], [0, 4]])
    >>> problem, variables = mx.to_cvxpy(mx.Ridge(0.01), data, parameters=True)
    >>> capped = cp.Problem(problem.objective, [*problem.constraints, variables["W"] <= 1.5])
    >>> for alpha in (0.01, 1.0):
    ...     capped.param_dict["alpha"].value = alpha
    ...     _ = capped.solve()
    ...     print(variables["W"].value.round(2))
    [[0.98 1.5 ]]
    [[0.33 1.33]]
    """
    from ..exact.formulation import Formulation

    check_arguments(model, data)
    bound = Problem.bind(_traced(model) if parameters else model, data)
    problem = prepare_problem(bound, "exact")[0]
    form = Formulation(_with_parameters(problem, model) if parameters else problem)
    names = distinct_names(variable.name() for variable in form.variables)
    made = zip(names, form.variables, strict=True)
    variables = {name: variable for name, variable in made if not name.startswith("_")}
    variables |= form.components | {"W": form.W, "b": form.b}
    return CvxpyProblem(
        form.problem, variables | ({} if form.omega is None else {"omega": form.omega})
    )


def _traced(model: Model) -> Model:
    """The model with its own numbers tagged by name, and Parameters for those of its functions."""
    import cvxpy as cp

    numbers = {n: x for n, x in model.term_parameters.items() if n in model.tunable_values}
    made = {n: cp.Parameter(nonneg=bool(x >= 0), name=n, value=x) for n, x in numbers.items()}
    return with_named_penalties(model).replace(**made)


def _with_parameters(problem: Problem, model: Model) -> Problem:
    """The problem with a CVXPY Parameter in the place of each hyperparameter.

    It must have been bound from `with_named_penalties`, which tags each number with its name.
    """
    import cvxpy as cp

    made: dict[str, cp.Parameter] = {}

    def parameter(name: str, value: float | None) -> cp.Parameter:
        return made.setdefault(name, cp.Parameter(nonneg=True, name=name, value=value))

    def swapped(term: object) -> object:
        changes = {key: parameter(x.name, x.value) for key, x in named_in(term).items()}
        if not changes and isinstance(term, Weighted):
            name = penalty_name(term)
            changes["weight"] = parameter(
                f"{name}_{len(made)}" if name in made else name, term.weight
            )
        duplicate = copy.copy(term)
        vars(duplicate).update(changes)  # A term's checks would refuse a Parameter.
        return duplicate

    changes = {
        "components": {name: list(map(swapped, own)) for name, own in problem.components.items()},
        "on_sum": list(map(swapped, problem.on_sum)),
        "omega": problem.omega and swapped(problem.omega),
    }
    if problem.intercept_ridge and model.shared is not None:
        changes["intercept_ridge"] = parameter("shared__intercept", model.shared.intercept)
    if (
        lost := set(model.tunable_values)
        - set(made)
        - set(model.term_parameters)
        - {"shared__intercept"}
    ):
        raise InputError(
            f"{type(model).__name__} computes with {listing(sorted(lost))} before its terms get "
            "it, so it cannot be left as a Parameter."
        )
    return replace(problem, **changes)  # type: ignore[arg-type]
