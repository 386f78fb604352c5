"""`solve` and `verify`, and what they return."""

from .account import Entry
from .solution import Solution
from .solve import solve, to_cvxpy
from .term_check import check_term
from .verify import Report, verify

__all__ = ["Entry", "Report", "Solution", "check_term", "solve", "to_cvxpy", "verify"]
