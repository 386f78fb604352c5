"""Algorithms 1 and 2 of Lin and Zhou, for teaching and reproduction. They miss the optimum.

References
----------
Lin and Zhou (2016), Interactive multi-task relationship learning, ICDM. Equations, theorems and
algorithms are numbered as there. The closed form for Ω is from Zhang and Yeung, A convex
formulation for learning task relationships in multi-task learning, arXiv:1203.3536.
"""

from .alternation import require_applicable, solve_paper
from .projection import paper_orders, project_paper
from .w_step import WStep

__all__ = ["WStep", "paper_orders", "project_paper", "require_applicable", "solve_paper"]
