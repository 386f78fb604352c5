"""The fast route: NumPy and SciPy engines that stop on a duality gap. It calls no solver."""

from .dispatch import obstacle
from .route import solve_fast

__all__ = ["obstacle", "solve_fast"]
