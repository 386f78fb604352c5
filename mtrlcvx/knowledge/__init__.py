"""What an expert can say about the tasks, by name.

Every statement takes ``confidence``: None for a hard constraint, or the weight of a soft one.
A ``margin`` of None is chosen when the model is solved, so that it can be met.
"""

from .entries import Bound, Independent, MustLink, Sign, Similar
from .groups import Clusters, EqualVariances
from .orders import Chain, Decay, Order, Ranking
from .prior import NearPrior
from .statement import Statement

__all__ = [
    "Bound",
    "Chain",
    "Clusters",
    "Decay",
    "EqualVariances",
    "Independent",
    "MustLink",
    "NearPrior",
    "Order",
    "Ranking",
    "Sign",
    "Similar",
    "Statement",
]
