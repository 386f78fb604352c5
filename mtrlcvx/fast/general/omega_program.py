"""All the terms on Ω as one program."""

from dataclasses import replace

from ...compiler.functions import Reciprocal
from ...compiler.program import Block, Program
from ...compiler.spectral import OfEigenvalues
from ...knowledge.row_program import covariance_program, row_program
from ...models.problem import Problem


def omega_program(problem: Problem) -> Program:
    """Its blocks are Ω ⪰ 0, the trace, those of the rows, and then the others'."""
    omega, knowledge, unit = problem.omega, problem.knowledge, problem.soft_unit
    assert omega is not None
    covariance = covariance_program(omega.size)
    owners = [*knowledge.programs, *(region.owner for region in knowledge.regions)]
    programs = [covariance, row_program(knowledge.rows, unit)]
    programs += [knowledge.program(owner, unit) for owner in owners]
    if weight := omega.weight / 2 * omega.epsilon * omega.size:
        inverse = OfEigenvalues(Reciprocal(weight), omega.size)  # (λ₂ε/2) tr Ω⁻¹
        programs.append(replace(covariance, blocks=[Block(inverse, covariance.blocks[0].map)]))
    return Program.joined(programs)
