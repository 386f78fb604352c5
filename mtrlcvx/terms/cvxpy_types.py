"""Names for CVXPY's types in annotations, which do not import CVXPY, since that is slow.

At run time they are placeholders, which ``isinstance`` refuses: test against CVXPY's own classes.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NewType, TypeAlias

if TYPE_CHECKING:
    import cvxpy as cp

    Expression: TypeAlias = cp.Expression
    Variable: TypeAlias = cp.Variable
    CvxpyConstraint: TypeAlias = cp.Constraint
    CvxpyProblem: TypeAlias = cp.Problem
else:
    Expression = NewType("Expression", object)
    Variable = NewType("Variable", object)
    CvxpyConstraint = NewType("CvxpyConstraint", object)
    CvxpyProblem = NewType("CvxpyProblem", object)

CvxpyForm: TypeAlias = Expression | CvxpyConstraint | Iterable[Expression | CvxpyConstraint]
"""What a term's `cvxpy` returns: a convex scalar penalty, a constraint, or a list of both."""
