"""What happens to a problem before any route sees it."""

from ...errors import InputError
from ...fast import obstacle
from ...models import Problem
from ..conflicts import settle_knowledge
from .limits import require_within_limits
from .unbounded import require_finite_optimum


def prepare(problem: Problem, method: str) -> tuple[Problem, str]:
    """Refuse what cannot be solved, settle the margins, and choose the route."""
    if not problem.is_convex and method not in ("auto", "fast"):
        raise InputError("IASO is not convex, so only the method 'fast' applies. CASO relaxes it.")
    require_within_limits(problem, method)
    if method in ("auto", "fast"):
        reason = obstacle(problem)
        if reason and method == "fast":
            raise InputError(f"The fast route cannot solve this: {reason}. Use the method 'exact'.")
        method = "exact" if reason else "fast"
        require_within_limits(problem, method)
    require_finite_optimum(problem.relaxed())
    return settle_knowledge(problem), method
