"""Show that compiled constraints on Ω can be met, by finding a point that meets them."""

from dataclasses import replace

import numpy as np

from ...compiler.packing import packing
from ...compiler.program import Program
from ...knowledge.feasibility import HardKnowledge
from ...knowledge.row_program import covariance_program, row_program
from .interior import Interior


def has_interior(hard: HardKnowledge, margin: float) -> bool:
    """False proves nothing: a conic solver must then decide."""
    knowledge = hard.knowledge
    if knowledge.obstacles:
        return False
    rows = replace(hard.rows, bound=hard.rows.bound + margin * (hard.least > 0))
    owners = [*hard.exact_only, *(region.owner for region in hard.regions)]
    others = [knowledge.program(owner, soft_unit=1.0) for owner in owners]
    program = Program.joined([covariance_program(hard.n_tasks), row_program(rows, 1.0), *others])
    start = np.zeros(program.width)
    start[: program.n_given] = packing(hard.n_tasks).identity
    return Interior(program, start).anchor is not None
