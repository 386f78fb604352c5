"""The fast route: NumPy and SciPy engines that stop on a duality gap. It never imports CVXPY."""

from .route import obstacle, solve_fast

__all__ = ["obstacle", "solve_fast"]
