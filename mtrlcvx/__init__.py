"""Convex multi-task learning with a task covariance, expert knowledge and certified optima.

The public names are listed in ``__init__.pyi`` and load on first use, so that a fast fit never
pays for importing CVXPY or scikit-learn.

Notation
--------
There are K tasks and d features. W is the d × K matrix of coefficients, with a column wₖ for each
task, and b holds the K intercepts. The *score* of a row x in task k is its linear predictor
x·wₖ + bₖ. Ω is the K × K covariance of the tasks.

A *term* is a penalty or a constraint, on W or on Ω. *Knowledge* is what an expert says about Ω, and
a *statement* is one piece of it. A *route* is a way to the optimum: the *exact* one calls CVXPY,
and the *fast* one runs an *engine*, which is an iterative algorithm in NumPy. A task's *mass* is
the sum of its rows' weights, and its *null loss* is the loss of predicting its mean.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
