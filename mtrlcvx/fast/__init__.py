"""The fast route: NumPy and SciPy engines that stop on a duality gap. It calls no solver.

Start with `driver`, which defines an engine and runs it. `dispatch` chooses among the three
families of engines, `proximal`, `factored` and `general`, and `route` calls the chosen one.
`duality` derives the lower bound that their certificates share.
"""

from .dispatch import obstacle
from .route import solve_fast

__all__ = ["obstacle", "solve_fast"]
