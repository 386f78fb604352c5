"""A `Solution` as a record of the model file, and back."""

import numpy as np

from ..solving import Entry, Solution
from ..solving.compact import Coefficients, CompactSolution
from ..terms.cvxpy_form import describe
from .calls import from_calls, to_calls_or
from .schema import CompactRecord, ConstraintRecord, SolutionRecord


def solution_record(solution: Solution) -> SolutionRecord:
    held = solution.coefficients if isinstance(solution, CompactSolution) else None
    return {
        "tasks": list(solution.names),
        "features": list(solution.feature_names),
        "coefficients": solution.W if held is None else None,
        "intercepts": solution.b,
        "components": solution.components if held is None else {},
        "compact": None if held is None else _compact_record(held),
        "omega_factor": solution.omega_factor,
        "omega_over_features": solution.omega_over_features,
        "softmax": solution.is_softmax,
        "subspace_rank": solution.subspace_rank,
        "variables": solution.variables,
        "objective": solution.objective,
        "lower_bound": solution.lower_bound,
        "relative_gap": solution.gap,
        "assumption": solution.assumption,
        "converged": solution.converged,
        "local": solution.local,
        "method": solution.method,
        "iterations": solution.n_iter,
        "history": solution.history,
        "constraints": list(map(_constraint_record, solution.account)),
        "row_multipliers": solution.row_multipliers,
    }


def solution_from(record: SolutionRecord) -> Solution:
    W = record["coefficients"]
    solution = Solution(
        names=tuple(record["tasks"]),
        feature_names=tuple(record["features"]),
        W=np.zeros((0, 0)) if W is None else W,
        b=record["intercepts"],
        components=record["components"],
        omega_factor=record["omega_factor"],
        omega_over_features=record["omega_over_features"],
        is_softmax=record["softmax"],
        subspace_rank=record["subspace_rank"],
        variables=record["variables"],
        objective=record["objective"],
        lower_bound=record["lower_bound"],
        gap=record["relative_gap"],
        assumption=record["assumption"],
        converged=record["converged"],
        local=record["local"],
        method=record["method"],
        n_iter=record["iterations"],
        history=record["history"],
        account=list(map(_entry_from, record["constraints"])),
        row_multipliers=record["row_multipliers"],
    )
    if (held := record["compact"]) is None:
        return solution
    parts = held["common"], held["groups"], held["scales"], held["parts"], held["common_name"]
    return CompactSolution.like(solution, Coefficients(*parts))


def _compact_record(held: Coefficients) -> CompactRecord:
    return {
        "common": held.common,
        "groups": held.groups,
        "scales": held.scales,
        "parts": held.parts,
        "common_name": held.name,
    }


def _constraint_record(entry: Entry) -> ConstraintRecord:
    return {
        "statement": to_calls_or(entry.statement, describe(entry.statement)),
        "slack": entry.slack,
        "multiplier": entry.multiplier,
        "met": entry.met,
        "binding": entry.binding,
        "price": entry.price,
        "margin": entry.margin,
    }


def _entry_from(record: ConstraintRecord) -> Entry:
    return Entry(
        statement=from_calls(record["statement"]),
        slack=record["slack"],
        multiplier=record["multiplier"],
        met=record["met"],
        binding=record["binding"],
        price=record["price"],
        margin=record["margin"],
    )
