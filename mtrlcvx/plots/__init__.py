"""Pictures of what a model has learnt. Each function takes matplotlib axes, and returns them."""

from .curves import convergence, learning_curves, path
from .projection_paths import projections
from .relations import correlation
from .weights import coefficients, effects

__all__ = [
    "coefficients",
    "convergence",
    "correlation",
    "effects",
    "learning_curves",
    "path",
    "projections",
]
