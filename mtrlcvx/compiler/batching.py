"""Expand the like atoms of a loop into cones together.

CVXPY writes each atom's epigraph as a dozen new expressions, and for a loop over the tasks, making
and reading those takes longer than the solve. So one atom of each kind is expanded, on placeholders
for its arguments. That gives its value and its cones as affine maps Tz + c, where z holds the
arguments and the epigraph's own variables. The cones of all are then TZ + c, for a matrix Z with a
column for each atom.
"""

from collections.abc import Hashable, Sequence

import cvxpy as cp
import numpy as np
from scipy import sparse

from ..errors import NotCompiled
from ..terms import cvxpy_adapter as adapter
from ..terms.cvxpy_adapter import Node, kind
from ..terms.cvxpy_types import CvxpyConstraint, Expression
from .reading import Part, Picks, Reader

FEWEST_ATOMS = 6
"""Fewer like atoms are left to CVXPY, since the one on placeholders costs as much as a few."""


def in_cones(items: Sequence[Node]) -> tuple[list[Node], list[CvxpyConstraint]]:
    """`adapter.in_cones` of several expressions or constraints, with the cones of all."""
    items, cones = list(items), list[CvxpyConstraint]()
    while bounds := _bounds_of_innermost(items, cones):
        items = [adapter.replaced(item, lambda node: bounds.get(id(node))) for item in items]
    for at, item in enumerate(items):
        if not all(part.is_affine() for part in (item.args if _is_constraint(item) else [item])):
            items[at], own = adapter.in_cones(item)
            cones += own
    return items, cones


def _is_constraint(node: Node) -> bool:
    return isinstance(node, cp.Constraint)


def _bounds_of_innermost(items: list[Node], cones: list[CvxpyConstraint]) -> dict[int, Expression]:
    """By id, the affine stand-ins for like atoms of affine arguments. Their cones join `cones`."""
    atoms: dict[int, Expression] = {}
    pending = list(items)
    while pending:
        node = pending.pop()
        if _is_constraint(node) or not node.is_affine():
            if _is_constraint(node) or not all(part.is_affine() for part in node.args):
                pending += reversed(node.args)
            elif node.args and not any(part.is_complex() for part in node.args):
                atoms[id(node)] = node
    alike: dict[Hashable, list[Expression]] = {}
    for atom in reversed(atoms.values()) if len(atoms) >= FEWEST_ATOMS else ():
        alike.setdefault(adapter.operation(atom) or id(atom), []).append(atom)
    bounds: dict[int, Expression] = {}
    for group in (group for group in alike.values() if len(group) >= FEWEST_ATOMS):
        try:
            values, own = _together(group)
        except NotCompiled:
            continue
        cones += own
        bounds |= dict(zip(map(id, group), values, strict=True))
    return bounds


def _together(atoms: list[Expression]) -> tuple[list[Expression], list[CvxpyConstraint]]:
    """The stand-ins for like atoms, and their cones.

    Raises
    ------
    NotCompiled
        If the epigraph needs a semidefinite cone, or a variable with attributes.
    """
    first, count = atoms[0], len(atoms)
    places = {at: cp.Variable(x.shape) for at, x in enumerate(first.args) if not x.is_constant()}
    template = first.copy([places.get(at, x) for at, x in enumerate(first.args)])
    value, constraints = adapter.in_cones(template)
    known = {variable.id for variable in places.values()}
    own = {v.id: v for item in [value, *constraints] for v in item.variables() if v.id not in known}
    if not own or any(v.domain or adapter.structure(v) != "full" for v in own.values()):
        raise NotCompiled("its epigraph has a variable with attributes")

    columns = [_as_columns([atom.args[at] for atom in atoms]) for at in places]
    copies = cp.Variable((sum(v.size for v in own.values()), count))
    Z = cp.vstack([*columns, copies])
    variables, identity = [*places.values(), *own.values()], sparse.eye_array(Z.shape[0]).tocsr()
    ends = np.cumsum([variable.size for variable in variables])
    matrices = {v.id: identity[end - v.size : end] for v, end in zip(variables, ends, strict=True)}
    reader = Reader(matrices, Z.shape[0])

    def of_all(arguments: list[Expression], jacobian: Picks | float = 1.0) -> Expression:
        """Some affine expressions of the template, with a column for each atom."""
        rows = reader.read_parts([Part(arguments, jacobian)]).without_rounding()
        product = rows.matrix @ Z
        return product + rows.constant[:, None].repeat(count, 1) if rows.constant.any() else product

    cones: list[CvxpyConstraint] = []
    for each in constraints:
        if slack := adapter.linear_slack(each):
            rows = of_all([slack.expression])
            cones.append(rows == 0 if slack.equality else rows >= 0)
        elif kind(each) == "SOC" and each.args[1].ndim <= 2:
            entries = adapter.cone_entries(each)
            tails = of_all(each.args[1:], Picks(entries.ravel()))
            tails = cp.reshape(tails, (entries.shape[1], len(entries) * count), order="F")
            cones.append(cp.SOC(cp.vec(of_all(each.args[:1]), order="F"), tails))
        elif kind(each) == "ExpCone":
            cones.append(cp.ExpCone(*(of_all([part]) for part in each.args)))
        else:
            raise NotCompiled(f"its epigraph needs the cone {type(each).__name__}")
    # CVXPY walks the whole tree under each stand-in, so that tree must not hold the arguments.
    rows = reader.read([value])
    if rows.constant.any() or rows.matrix[:, : -copies.shape[0]].nnz:
        excess = (values := cp.Variable((first.size, count))) - of_all([value])
        cones.append(excess >= 0 if first.is_atom_convex() else excess <= 0)
    else:
        values = rows.matrix[:, -copies.shape[0] :] @ copies
    if not first.shape:
        return [values[0, at] for at in range(count)], cones
    return [cp.reshape(values[:, at], first.shape, order="F") for at in range(count)], cones


def _as_columns(expressions: list[Expression]) -> Expression:
    """The matrix with each expression's entries as a column."""
    flat = [each if each.ndim <= 1 else cp.vec(each, order="F") for each in expressions]
    return cp.vstack(flat).T
