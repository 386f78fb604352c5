"""Holding an answer, or a term's NumPy form, against CVXPY."""

from .term_check import check_term
from .verify import Report, verify

__all__ = ["Report", "check_term", "verify"]
