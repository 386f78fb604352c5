"""Convex multi-task learning with a task covariance, expert knowledge and certified optima.

The public names are listed in ``__init__.pyi`` and load on first use, so that a fast fit never
pays for importing CVXPY or scikit-learn.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
