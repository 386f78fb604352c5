"""Every use of CVXPY's internals, so that a new CVXPY can break this file only.

Other modules rely on CVXPY's documented interface, and on an expression being a tree whose
children are its `args`. They learn what a node is from `kind`, which goes by the exact class: a
subclass or a new atom has no kind, and is left to CVXPY's own canonicalisation.
"""

import functools
import hashlib
import re
from collections.abc import Callable, Iterator
from numbers import Number
from types import EllipsisType, NoneType
from typing import Any, Literal, NamedTuple, TypeAlias

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine import add_expr, binary_operators, diag, index, unary_operators, wraps
from cvxpy.atoms.affine.concatenate import Concatenate
from cvxpy.atoms.affine.hstack import Hstack
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.trace import Trace
from cvxpy.atoms.affine.vstack import Vstack
from cvxpy.atoms.elementwise.elementwise import Elementwise
from cvxpy.atoms.elementwise.power import Power, PowerApprox
from cvxpy.atoms.pnorm import Pnorm, PnormApprox
from cvxpy.atoms.quad_form import QuadForm, decomp_quad
from cvxpy.atoms.suppfunc import SuppFuncAtom
from cvxpy.reductions.dcp2cone.dcp2cone import Dcp2Cone
from cvxpy.transforms.partial_optimize import PartialProblem
from scipy import sparse

from ..data import Array, Indices, Matrix
from ..errors import NotCompiled
from .cvxpy_types import CvxpyConstraint, CvxpyProblem, Expression

Node: TypeAlias = Expression | CvxpyConstraint
"""A node of a CVXPY tree."""

Kind: TypeAlias = Literal[
    "variable", "constant", "parameter",
    "index", "upper_tri", "rearrangement", "add", "negate", "multiply", "divide", "matmul", "sum",
    "trace", "cumsum", "convolution",
    "abs", "exp", "logistic", "log", "entr", "power", "maximum", "minimum", "huber",
    "log1p", "kl_div",
    "norm1", "norm_inf", "pnorm", "geo_mean", "max", "min", "sum_largest", "dotsort", "log_sum_exp",
    "quad_over_lin", "quad_form", "log_det", "tr_inv", "von_neumann_entr", "normNuc", "sigma_max",
    "lambda_max", "matrix_frac", "indicator", "partial_optimize",
    "<=", ">= 0", "==", "PSD", "SOC", "ExpCone", "FiniteSet",
]  # fmt: skip

_CLASSES: dict[Kind, list[type]] = {
    "variable": [cp.Variable],
    "constant": [cp.Constant],
    "parameter": [cp.Parameter],
    "index": [index.index],
    "upper_tri": [cp.upper_tri],
    "rearrangement": [
        *(index.special_index, cp.transpose, cp.reshape, Promote, cp.broadcast_to),
        *(Hstack, Vstack, Concatenate, diag.diag_vec, diag.diag_mat, cp.conj, cp.real),
        *(wraps.symmetric_wrap, wraps.hermitian_wrap, wraps.psd_wrap, wraps.nsd_wrap),
        *(wraps.nonneg_wrap, wraps.nonpos_wrap),
    ],
    "add": [add_expr.AddExpression],
    "negate": [unary_operators.NegExpression],
    "multiply": [cp.multiply],
    "divide": [binary_operators.DivExpression],
    "matmul": [binary_operators.MulExpression],
    "sum": [Sum],
    "trace": [Trace],
    "cumsum": [cp.cumsum],
    "convolution": [cp.conv, cp.convolve, cp.kron],
    "abs": [cp.abs],
    "exp": [cp.exp],
    "logistic": [cp.logistic],
    "log": [cp.log],
    "log1p": [cp.log1p],
    "entr": [cp.entr],
    "kl_div": [cp.kl_div, cp.rel_entr],
    "power": [Power, PowerApprox],
    "maximum": [cp.maximum],
    "minimum": [cp.minimum],
    "huber": [type(cp.huber(0))],
    "norm1": [cp.norm1],
    "norm_inf": [cp.norm_inf],
    "max": [cp.max],
    "min": [cp.min],
    "sum_largest": [cp.sum_largest],
    "dotsort": [cp.dotsort],
    "log_sum_exp": [cp.log_sum_exp],
    "pnorm": [Pnorm, PnormApprox],
    "geo_mean": [type(cp.geo_mean(np.ones(2)))],
    "quad_over_lin": [cp.quad_over_lin],
    "quad_form": [QuadForm],
    "log_det": [cp.log_det],
    "tr_inv": [cp.tr_inv],
    "von_neumann_entr": [cp.von_neumann_entr],
    "normNuc": [cp.normNuc],
    "sigma_max": [cp.sigma_max],
    "lambda_max": [cp.lambda_max, cp.lambda_sum_largest],
    "matrix_frac": [cp.MatrixFrac],
    "indicator": [cp.transforms.indicator],
    "partial_optimize": [PartialProblem],
    "<=": [cp.constraints.Inequality],
    ">= 0": [cp.constraints.NonNeg],
    "==": [cp.constraints.Equality, cp.constraints.Zero],
    "PSD": [cp.constraints.PSD],
    "SOC": [cp.constraints.SOC],
    "FiniteSet": [cp.constraints.FiniteSet],
    "ExpCone": [cp.constraints.ExpCone],
}
_KINDS = {cls: name for name, classes in _CLASSES.items() for cls in classes}

REARRANGEMENTS = frozenset({"index", "upper_tri", "rearrangement"})
"""The kinds that only select, repeat or move entries."""
PRODUCTS = frozenset({"multiply", "divide", "matmul", "convolution"})
"""The kinds that are linear in one argument, and take their coefficients from the other."""
LINEAR_OPERATORS = REARRANGEMENTS | PRODUCTS | {"add", "negate", "sum", "trace", "cumsum"}
LINEAR_CONSTRAINTS = frozenset({"<=", ">= 0", "=="})
"""The constraints on the sign of their `expr`. For "<=" it is the left side less the right."""
SYMMETRIC_ARGUMENT = {"lambda_max": 0, "matrix_frac": 1}
"""The kinds whose cone form constrains an argument to be symmetric, and its position."""


def kind(node: Node) -> Kind | None:
    """What a node is, or None if it is not known exactly."""
    return _KINDS.get(type(node))


def nodes(root: Node) -> Iterator[Node]:
    """The root and everything below it."""
    pending = [root]
    while pending:
        yield (node := pending.pop())
        if kind(node) == "partial_optimize":
            objective, constraints = unwrapped(node)
            pending += [objective, *constraints]
        else:
            pending += node.args


def with_arguments(node: Node, arguments: list[Node]) -> Node:
    """The same operation on other arguments. With its own arguments, it is the node itself."""
    unchanged = all(new is old for new, old in zip(arguments, node.args, strict=True))
    return node if unchanged else node.copy(arguments)


def replaced(node: Node, replacement: Callable[[Node], Node | None]) -> Node:
    """The tree with each topmost node replaced for which `replacement` gives something."""
    if (new := replacement(node)) is not None:
        return new
    return with_arguments(node, [replaced(argument, replacement) for argument in node.args])


def applied(atom: Node, values: list[Matrix]) -> Array:
    """The atom's value, for these values of its arguments."""
    return _in_shape_of(atom, dense(atom.numeric(values)))


def numeric_value(atom: Node, values: list[Any]) -> Array:
    """`applied` for values that may be complex. It raises NotImplementedError if there is none."""
    if isinstance(atom, SuppFuncAtom):
        raise NotImplementedError("A support function has a value only through a solver.")
    is_power = kind(atom) == "power"
    value = np.power(values[0], solved_exponent(atom)) if is_power else atom.numeric(values)
    return _in_shape_of(atom, np.asarray(value.toarray() if sparse.issparse(value) else value))


def _in_shape_of(atom: Node, value: Array) -> Array:
    return value.reshape(atom.shape) if value.size == atom.size else value + np.zeros(atom.shape)


def value_or_inf(scalar: Node) -> float:
    """The value at the variables' values. Outside its domain an atom gives NaN, or raises."""
    try:
        with np.errstate(all="ignore"):
            value = float(np.sum(scalar.value))
    except (ValueError, AssertionError):
        return np.inf
    return np.inf if np.isnan(value) else value


def dense(value: Matrix) -> Array:
    """A value as a dense array of floats."""
    return np.asarray(value.toarray() if sparse.issparse(value) else value, dtype=float)


def assign(variable: Node, value: Array) -> None:
    """Set a variable's value, even if it misses the variable's sign or bounds by rounding."""
    variable.save_value(value)


def as_symmetric(matrix: Node) -> Node:
    """The same expression, which CVXPY now takes to be symmetric."""
    return matrix if matrix.is_symmetric() else wraps.symmetric_wrap(matrix)


def structure(variable: Node) -> Literal["full", "symmetric", "diagonal", "other"]:
    """Which entries of a variable are free."""
    attributes = variable.attributes
    if variable.is_complex() or attributes["sparsity"] not in (None, False):
        return "other"
    if attributes["diag"] or attributes["symmetric"] or attributes["PSD"] or attributes["NSD"]:
        return "other" if variable.ndim != 2 else "diagonal" if attributes["diag"] else "symmetric"
    return "full"


def stated_attributes(variable: Node) -> dict[str, Any]:
    """Those that the variable was made with, such as nonneg=True."""
    return {k: x for k, x in variable.attributes.items() if x is not False and x is not None}


def is_continuous(variable: Node) -> bool:
    return not (variable.attributes["boolean"] or variable.attributes["integer"])


def is_entrywise(atom: Node) -> bool:
    return isinstance(atom, Elementwise)


def magnitude(expression: Node) -> Array:
    """The size of each entry's summands at the variables' values, which rounding is relative to."""
    if kind(expression) not in LINEAR_OPERATORS or expression.is_complex():
        return np.abs(dense(expression.value))
    if any(argument.is_complex() or not argument.size for argument in expression.args):
        return np.abs(dense(expression.value))
    return np.abs(applied(expression, [magnitude(argument) for argument in expression.args]))


def single_number(node: Node) -> float | None:
    """The value of a real constant scalar, also if it has been promoted to a matrix."""
    node = node.args[0] if type(node) is Promote else node
    is_number = kind(node) == "constant" and node.size == 1 and not node.is_complex()
    return dense(node.value).item() if is_number else None


def digest(value: object, variables: list[Node]) -> bytes | None:
    """A hash of all that CVXPY trees hold, in which each variable counts by its place in the list.

    It is None if they hold an object that is not known to be plain data.
    """
    places, words = {v.id: at for at, v in enumerate(variables)}, list[object]()
    pending: list[Any] = [value, variables]
    while pending:
        item = pending.pop()
        words.append(name := _digested_as(item.__class__))
        if name.startswith("plain"):
            words.append(item)
        elif name in ("list", "tuple"):
            words.append(len(item))
            pending += item
        elif name.startswith("node"):
            contents = {k: x for k, x in vars(item).items() if _is_contents(k)}
            words += contents
            pending += contents.values()
        elif name == "variable":
            # One that is not listed was made in rewriting an atom, and counts as it comes.
            words += [places.setdefault(item.id, len(places)), item.shape]
            pending.append(stated_attributes(item))
        elif name == "leaf":
            pending.append(item.value)
        elif name == "dict":
            pending.append(list(item.items()))
        elif name == "array" and item.dtype != object:
            words += [item.dtype.str, item.shape, hashlib.sha256(item.tobytes()).digest()]
        elif sparse.issparse(item):
            entries = sparse.coo_array(item)
            pending += [entries.shape, entries.coords, entries.data]
        else:
            return None
    return hashlib.sha256(repr(words).encode()).digest()


@functools.cache
def _digested_as(cls: type) -> str:
    """How `digest` reads an object of this class. A loop has thousands of each, so it is cached."""
    if issubclass(cls, NoneType | Number | np.generic | str | slice | EllipsisType):
        return f"plain {cls.__name__}"
    if issubclass(cls, cp.atoms.atom.Atom | cp.Constraint) and cls.__module__.startswith("cvxpy."):
        return f"node {cls.__name__}"
    kinds: dict[str, Any] = {"list": list, "tuple": tuple, "dict": dict, "array": np.ndarray}
    kinds |= {"variable": cp.Variable, "leaf": cp.Constant | cp.Parameter}
    return next((name for name, base in kinds.items() if issubclass(cls, base)), "other")


def operation(atom: Node) -> bytes | None:
    """A `digest` that is equal for atoms that differ only in the arguments that vary."""
    if not _digested_as(atom.__class__).startswith("node"):
        return None
    arguments = [x if x.is_constant() else x.shape for x in atom.args]
    return digest([type(atom).__name__, atom.get_data(), arguments], [])


@functools.cache
def _is_contents(attribute: str) -> bool:
    """False for the attributes of a node that identify it, or that follow from the others."""
    return not re.search(r"^(id|constr_id|dual_variables|_expr)$|cache|_lazy_", attribute)


# The arguments of atoms that are not among their `args`.


def exponent(atom: Node) -> float:
    """The p of a "power" or a "pnorm"."""
    return float(atom.p.value if kind(atom) == "power" else atom.p)


def solved_exponent(atom: Node) -> float:
    """The p that CVXPY solves a "power" with. By default it is a fraction near the given one."""
    is_rounded = type(atom) is PowerApprox and atom.p_used is not None
    return float(atom.p_used) if is_rounded else exponent(atom)


def huber_threshold(atom: Node) -> float:
    return float(np.asarray(atom.M.value).item())


def sorted_coefficients(atom: Node) -> Array:
    """The c₁ ≥ c₂ ≥ … with which a maximum is Σ cⱼ u₍ⱼ₎, over a group's sorted entries.

    It serves "max", "sum_largest", "dotsort" and, on the eigenvalues, "lambda_max". A "min" has
    those of a "max".
    """
    argument = atom.args[0]
    length = argument.shape[-1] if kind(atom) == "lambda_max" else argument.size // atom.size
    if kind(atom) == "dotsort":
        given = dense(atom.args[1].value).ravel()
        return np.sort(np.pad(given, (0, length - len(given))))[::-1]
    count = float(atom.k) if isinstance(atom, cp.sum_largest | cp.lambda_sum_largest) else 1.0
    return np.clip(count - np.arange(length), 0, 1)


def is_approximated(atom: Node) -> bool:
    """Whether a "von_neumann_entr" was asked to be replaced by a quadrature."""
    return bool(atom.quad_approx)


def entry_picked(atom: Node) -> tuple[int, int]:
    """The row and column of a scalar "index" into a matrix."""
    return atom.key[0].start, atom.key[1].start


def reduced_groups(atom: Node) -> Indices:
    """For a sum or norm along axes: row i lists the argument's entries that make up its entry i.

    Entries are numbered column after column.
    """
    argument = atom.args[0]
    numbers = np.arange(argument.size).reshape(argument.shape, order="F")
    if kind(atom) != "dotsort" and atom.axis is not None and argument.ndim:
        axes = np.atleast_1d(atom.axis)
        numbers = np.moveaxis(numbers, axes, np.arange(-len(axes), 0))
    return numbers.reshape(atom.size, -1, order="F")


def cone_entries(cone: Node) -> Indices:
    """For an "SOC" ‖xᵢ‖ ≤ tᵢ: row i lists the entries of its second argument that make up xᵢ."""
    t, x = cone.args
    return np.arange(x.size).reshape(t.size, -1, order="F" if cone.axis else "C")


def unwrapped(node: Node) -> tuple[Node, list[Node]]:
    """An "indicator" or a "partial_optimize" as an expression and the constraints that it holds."""
    if kind(node) == "indicator":
        return cp.Constant(0.0), list(node.args)
    return node.args[0].objective.expr, list(node.args[0].constraints)


# Constraints and domains.


class Slack(NamedTuple):
    """An affine expression that a constraint holds at 0 or, without `equality`, at or above 0."""

    expression: Node
    equality: bool


def linear_slack(constraint: Node) -> Slack | None:
    """The slack of an affine equation or inequality, and None for any other constraint."""
    name = kind(constraint)
    if name not in LINEAR_CONSTRAINTS:
        return None
    expression = constraint.expr
    if not expression.is_affine() or expression.is_complex():
        return None
    return Slack(-expression if name == "<=" else expression, name == "==")


def domain_of(node: Node, below: bool = True) -> list[Node]:
    """The convex constraints without which an atom in the tree has no value, whatever its weight.

    One that CVXPY's rules do not accept is left out. It says that a convex argument is not
    negative, which the rules have already required of that argument's sign. Without `below`, only
    the node's own atom counts.
    """
    found: list[Node] = []
    for atom in nodes(node) if below else [node]:
        if not isinstance(atom, cp.atoms.atom.Atom) or kind(atom) in LINEAR_OPERATORS:
            continue
        if kind(atom) == "geo_mean" and not all(atom.w):  # A small weight was rounded to 0.
            found.append(atom._aligned_arg()[np.flatnonzero(atom.w)] >= 0)
            continue
        if kind(atom) == "power" and (p := solved_exponent(atom)) > 1 and np.frexp(p)[0] == 0.5:
            continue  # CVXPY solves x**4.0 for any x, as it does x**4, but reports x ≥ 0.
        # The domain of "lambda_max" is only the symmetry of its argument, which is added below.
        found += [] if kind(atom) == "lambda_max" else atom._domain()
        at = SYMMETRIC_ARGUMENT.get(kind(atom) or "")
        if at is not None and not (matrix := atom.args[at]).is_symmetric():
            found.append(matrix == cp.swapaxes(matrix, -2, -1))
    return [item for item in found if item.variables() and item.is_dcp()]


# CVXPY's own transformations.


def in_cones(node: Node) -> tuple[Node, list[Node]]:
    """The node with a new variable for each atom, and cone constraints that bound the variables.

    Raises
    ------
    NotCompiled
        If CVXPY needs to know the solver for this, or has no cone form of an atom.
    """
    try:
        canonical, pending = Dcp2Cone().canonicalize_tree(node, False)
    except Exception as error:
        raise NotCompiled(f"CVXPY gives no cone form of it ({error})") from error
    if not _is_affine(canonical):
        raise NotCompiled("CVXPY gives no cone form of one of its atoms")
    constraints = []
    for constraint in pending:
        if not _is_affine(constraint):
            constraint, further = in_cones(constraint)
            constraints += further
        constraints.append(constraint)
    return canonical, constraints


def _is_affine(node: Node) -> bool:
    return all(
        part.is_affine() for part in (node.args if isinstance(node, cp.Constraint) else [node])
    )


def gradient_matrix(atom: Node, at: int, values: list[Matrix]) -> Matrix:
    """A linear operator's matrix in the argument `at`, by CVXPY's gradient, checked at one point.

    Raises
    ------
    NotCompiled
        If CVXPY has no gradient for it, or one that does not give the operator's value.
    """
    point = np.random.default_rng(0).uniform(1, 2, atom.args[at].shape)
    arguments = [cp.Constant(value) for value in values]
    arguments[at] = cp.Variable(point.shape, value=point)
    try:
        operator = atom.copy(arguments)
        gradient = operator.grad[arguments[at]]
        matrix = sparse.csr_array(
            gradient.T if sparse.issparse(gradient) else np.atleast_2d(gradient).T
        )
        missed = matrix @ point.ravel("F") - dense(operator.value).ravel("F")
    except Exception as error:
        raise NotCompiled(f"CVXPY gives no matrix of {type(atom).__name__} ({error})") from error
    if (np.abs(missed) > 1e-9 * (abs(matrix) @ point.ravel("F"))).any():
        raise NotCompiled(f"CVXPY's matrix of {type(atom).__name__} does not give its value")
    return matrix


def sparse_root(matrix: Matrix) -> Matrix | None:
    """An R with RᵀR equal to a sparse matrix, or None if that is not positive semidefinite."""
    scale, positive, negative = decomp_quad(sparse.csc_array(matrix))
    return None if negative.size else sparse.csr_array(positive.T) * np.sqrt(scale)


def semidefinite_sizes(problem: CvxpyProblem) -> list[int]:
    """The size of each semidefinite block that a solver will see."""
    sizes = [v.shape[-1] for v in problem.variables() if v.attributes["PSD"] or v.attributes["NSD"]]
    for root in [problem.objective, *problem.constraints]:
        for node in nodes(root):
            if kind(node) in ("normNuc", "sigma_max", "matrix_frac"):
                sizes.append(sum(node.args[0].shape))
            elif kind(node) in ("PSD", "lambda_max", "log_det"):
                sizes.append(node.args[0].shape[-1])
    return sizes


def first_columns(data: dict[str, Any]) -> tuple[dict[int, int], int]:
    """From `get_problem_data`: each variable's start in the solver's x, by id, and x's size."""
    compiled = data[cp.settings.PARAM_PROB]
    return compiled.var_id_to_col, compiled.x.size
