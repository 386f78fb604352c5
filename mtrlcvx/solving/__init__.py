"""`solve` and `verify`, and what they return."""

from .account import Entry
from .conflicts import drop_conflicts, largest_margin
from .posed import to_cvxpy
from .prices import price_knowledge
from .projection import project_omega
from .solution import Solution
from .solve import solve
from .term_check import check_term
from .verify import Report, verify

__all__ = [
    "Entry",
    "Report",
    "Solution",
    "check_term",
    "drop_conflicts",
    "largest_margin",
    "price_knowledge",
    "project_omega",
    "solve",
    "to_cvxpy",
    "verify",
]
