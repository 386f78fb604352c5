"""Check an answer, or a term's NumPy methods, against CVXPY."""

from .report import Report
from .term_check import check_term
from .verify import verify

__all__ = ["Report", "check_term", "verify"]
