"""Algorithms 1 and 2 of Lin and Zhou, for teaching and reproduction. They miss the optimum."""

from .alternation import require_applicable, solve_paper
from .projection import paper_orders, project_paper
from .w_step import WStep

__all__ = ["WStep", "paper_orders", "project_paper", "require_applicable", "solve_paper"]
