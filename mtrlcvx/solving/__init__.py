"""`solve` and its `Solution`, with the checks before a solve and the diagnostics after it."""

from .account import Entry
from .conflicts import drop_conflicts, largest_margin
from .optimality import Optimality, optimality
from .prices import price_knowledge
from .projection import project_omega
from .solution import Solution
from .solve import solve
from .to_cvxpy import to_cvxpy

__all__ = [
    "Entry",
    "Optimality",
    "Solution",
    "drop_conflicts",
    "largest_margin",
    "optimality",
    "price_knowledge",
    "project_omega",
    "solve",
    "to_cvxpy",
]
