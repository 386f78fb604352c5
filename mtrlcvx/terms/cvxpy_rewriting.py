"""Rewrite a term into an equal one, where CVXPY's canonicalisation or value would be wrong.

- xᵀPx becomes ‖Rx‖², since CVXPY's own factor of P drops the directions that are in small units.
- A semidefinite M whose rows are in mixed units becomes DMD, with a diagonal D that evens them.
- Equations E = 0 that are nearly dependent become TE = 0, with a T that separates them.
- A product with 0 becomes 0, and the domain of its other factor becomes constraints.
- The constraints inside an indicator or a partial minimisation join the term's own.
- Empty pieces and infinite limits are left out.

`without_cancellation` also zeroes what cancels to rounding, before a conic solver sees it.

Ω is the covariance matrix of the K tasks.

References
----------
van der Sluis (1969), Condition numbers and equilibration of matrices.
"""

from collections.abc import Callable
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from ..data import Array, Matrix
from . import cvxpy_adapter as adapter
from .cvxpy_adapter import Node, dense, kind
from .dependence import DEPENDENT

EPSILON = float(np.finfo(float).eps)
CANCELLATION_TOL = 64 * EPSILON
"""A sum that is this small a share of its summands' sizes is taken to be 0.

A larger share would erase small true coefficients, and a smaller one would keep rounding errors.
"""
LARGEST_DENSE = 500
"""A sparse matrix up to this size is factorised as a dense one.

That reveals its rank better, and takes time that is cubic in the size.
"""
UNEVEN_DIAGONAL = 100.0
"""A semidefinite matrix is scaled if its diagonal spans more than this. Scaling a matrix that needs
none would only slow the projections onto its cone."""
NEARLY_DEPENDENT = 1e-4
"""Equations are separated if a singular value lies below this share of their size, and above
rounding. With a larger one, a tolerance on each row still holds the point."""
MOST_EQUATIONS = 200
"""The most rows that are separated. Finding their singular values takes two samples for each."""
MIXED_UNITS = 1e6
"""The ratio of P's largest to smallest diagonal entry from which xᵀPx is always rewritten.

Below it a P that holds a Parameter is left to CVXPY, so that the Parameter can still be changed.
"""


def rewritten(item: Node) -> list[Node]:
    """A penalty or constraint as a list of them that says the same."""
    lifted: list[Node] = []

    def rewrite(node: Node) -> Node:
        if kind(node) in ("indicator", "partial_optimize"):
            node, constraints = adapter.unwrapped(node)
            lifted.extend(part for constraint in constraints for part in rewritten(constraint))
            return rewrite(node)
        if not node.args:
            return node
        if isinstance(node, cp.Expression) and not node.size:
            return cp.Constant(np.zeros(node.shape))
        node = adapter.with_arguments(node, [rewrite(argument) for argument in node.args])
        if kind(node) in ("PSD", "log_det", "tr_inv", "matrix_frac"):
            return _with_even_diagonal(node)
        if kind(node) == "==":
            return _with_separated_rows(node)
        return _simplified(node, lifted) if isinstance(node, cp.Expression) else node

    if isinstance(item, cp.Constraint):
        is_empty = any(not argument.size for argument in item.args[:1])
        return [] if is_empty else [*_without_infinite_limits(rewrite(item)), *lifted]
    return [rewrite(item), *lifted]


def with_parameter_values(item: Node) -> Node:
    """The item with a constant in the place of each part that depends on Parameters alone."""

    def value(node: Node) -> Node | None:
        is_fixed = isinstance(node, cp.Expression) and node.is_constant()
        return cp.Constant(node.value) if is_fixed and node.parameters() else None

    return adapter.replaced(item, value)


def _simplified(atom: Node, lifted: list[Node]) -> Node:
    """An atom whose arguments are already rewritten. Constraints that it implies join `lifted`."""
    name, first = kind(atom), atom.args[0]
    if name == "upper_tri":
        # CVXPY gives it the shape (n, 1) but a value of shape (n,), which sums would broadcast.
        return cp.reshape(atom, atom.shape, order="F")
    if name == "power" and atom.is_dcp() and adapter.exponent(atom) in (0, 1):
        return first if adapter.exponent(atom) else cp.Constant(np.ones(atom.shape))
    if name == "power" and adapter.solved_exponent(atom) != adapter.exponent(atom):
        # CVXPY would solve with one exponent, and evaluate with the other.
        return cp.power(first, adapter.solved_exponent(atom))
    if name in ("add", "multiply") and any(map(_is_sparse, atom.args)):
        # Few atoms can take the sparse value that the result might have.
        return atom.copy([cp.Constant(dense(x.value)) if _is_sparse(x) else x for x in atom.args])
    if name == "quad_form" and not atom.is_complex():
        return _as_sum_of_squares(atom)
    if not first.size and atom.is_constant():
        return cp.Constant(adapter.applied(atom, [argument.value for argument in atom.args]))
    if name in adapter.PRODUCTS and not all(argument.is_affine() for argument in atom.args):
        return _without_zero_weights(atom, lifted)
    return atom


def _with_even_diagonal(node: Node) -> Node:
    """A node on a semidefinite matrix M, written on DMD, whose diagonal has coefficients near 1.

    A tolerance on eigenvalues is relative to the largest, so it would ignore the rows of M that are
    in small units. M ⪰ 0 if and only if DMD ⪰ 0, and xᵀM⁻¹x = (Dx)ᵀ(DMD)⁻¹(Dx).
    """
    name, M = kind(node), node.args[-1]
    with np.errstate(all="ignore"):
        sample = _sampler(None, 1.0)(M) if M.ndim == 2 else None
    if sample is None or not np.isfinite(sample.linear_size).all():
        return node
    sizes = np.where(sample.cancelled, 0, sample.linear_size).diagonal()
    if sizes.max() <= UNEVEN_DIAGONAL * sizes.min(where=sizes > 0, initial=np.inf):
        return node
    # A constant entry is its own size. Powers of 2 round nothing.
    sizes = np.where(sizes > 0, sizes, np.abs(sample.constant.diagonal()))
    d = np.exp2(-np.round(np.log2(np.where(sizes > 0, sizes, 1.0)) / 2))
    scaled = cp.multiply(np.outer(d, d), M)
    if name == "PSD":
        return scaled >> 0
    if name == "log_det":
        return cp.log_det(scaled) - 2 * np.log(d).sum()
    if name == "tr_inv":  # Like log_det, it sees only the symmetric part.
        symmetric = adapter.as_symmetric((scaled + scaled.T) / 2)
        return d.max() ** 2 * cp.matrix_frac(np.diag(d / d.max()), symmetric)
    x = node.args[0]
    scaled = adapter.as_symmetric(scaled) if M.is_symmetric() else scaled
    return cp.matrix_frac(cp.multiply(d if x.ndim == 1 else d[:, None], x), scaled)


def _with_separated_rows(equations: Node) -> Node:
    """Equations E = 0 with a matrix product in them, as TE = 0 or ET = 0 if that is better posed.

    Nearly dependent rows can each hold to a solver's tolerance at a point that is far from meeting
    them all. Samples of E at random points span what its rows do. With their singular value
    decomposition UΣVᵀ, the invertible T = Σ⁻¹Uᵀ makes the rows about orthonormal.
    """
    products = (node for node in adapter.nodes(equations) if kind(node) == "matmul")
    if not any(x.is_constant() and x.ndim == 2 for node in products for x in node.args):
        return equations
    E = equations.expr
    for axis, n_rows in enumerate(E.shape if E.ndim <= 2 else ()):
        if not 1 < n_rows <= MOST_EQUATIONS:
            continue
        with np.errstate(all="ignore"):
            count = -(-2 * n_rows**2 // E.size)
            samples = [_sampler(None, 1.0, seed)(E) for seed in range(count)]
        if samples[0] is None or not np.isfinite(samples[0]).all():
            return equations
        linear, size = (
            np.hstack([np.moveaxis(s[at], axis, 0).reshape(n_rows, -1) for s in samples if s])
            for at in (0, 1)
        )
        scales = 1 / np.where(size.any(axis=1), size.max(axis=1), 1)
        left, values, _ = np.linalg.svd(scales[:, None] * linear, full_matrices=False)
        # Beside the summands' sizes, so that rows which all cancel are not taken for equations.
        shares = values / (np.linalg.norm(scales[:, None] * size) or 1.0)
        if ((shares > DEPENDENT) & (values < NEARLY_DEPENDENT * values[0])).any():
            T = (left / np.where(shares > DEPENDENT, values, values[0])).T * scales
            E = E @ T.T if axis else T @ E
            equations = E == 0
    return equations


def _is_sparse(node: Node) -> bool:
    return kind(node) == "constant" and sparse.issparse(node.value)


def _without_zero_weights(product: Node, lifted: list[Node]) -> Node:
    """Rewrite c · f(x) so that f is not evaluated where the constant c is 0.

    At the boundary of f's domain the product would be 0 · inf. The domain itself still applies, so
    its constraints join `lifted`.
    """
    at = int(product.args[0].is_constant())
    factor, weights = product.args[at], product.args[1 - at]
    if not weights.is_constant() or weights.parameters() or kind(product) == "divide":
        return product
    if weights.is_zero():
        lifted += adapter.domain_of(factor)
        return cp.Constant(np.zeros(product.shape))
    is_entrywise = kind(product) == "multiply" or (kind(product) == "matmul" and factor.ndim == 1)
    if not is_entrywise or weights.shape != factor.shape:
        return product
    if (used := dense(weights.value) != 0).all():
        return product

    def at_one(node: Node) -> Node:
        """The node with its unused entries taken at 1, which is inside every atom's domain."""
        if kind(node) == "negate":
            return -at_one(node.args[0])
        if not adapter.is_entrywise(node) or not (domain := adapter.domain_of(node)):
            return node
        moved = node.copy([cp.multiply(1.0 * used, x) + 1.0 * ~used for x in node.args])
        if moved.curvature != node.curvature:
            return node
        lifted.extend(domain)
        return moved

    return adapter.with_arguments(product, [weights, at_one(factor)][:: 1 if at else -1])


def _as_sum_of_squares(atom: Node) -> Node:
    """xᵀPx as ±‖Rx‖². With D² the diagonal of ±P, R is a Cholesky factor of ±D⁻¹PD⁻¹ times D.

    This scaling all but minimises the condition number (van der Sluis, 1969). An indefinite form
    is left as it is, to be refused.
    """
    x, P = atom.args[0], atom.args[1].value
    if x.is_complex() or np.iscomplexobj(P):
        return atom
    P = P.astype(float) if sparse.issparse(P) and x.size > LARGEST_DENSE else dense(P)
    if not np.isfinite(abs(P).max()):
        return atom
    sign = 1.0 if P.diagonal().sum() >= 0 else -1.0
    diagonal = sign * P.diagonal()
    scales = np.sqrt(np.where(diagonal > 0, diagonal, diagonal.max() or 1.0))
    if atom.args[1].parameters() and (scales.max() / scales.min()) ** 2 < MIXED_UNITS:
        return atom  # The user may yet change the Parameter, in a problem from `to_cvxpy`.
    # A diagonal entry that is only rounding can make the scaled matrix indefinite.
    for units in (scales, np.full(x.size, scales.max())):
        scaled = P * (sign / units) * (1 / units)[:, None]
        if (root := _root(scaled)) is None:
            continue
        if not root.shape[0]:
            return cp.Constant(0.0)
        if not x.is_affine():  # R has entries of both signs, which CVXPY's rules would refuse.
            scaled_x = cp.multiply(units.reshape(x.shape), x)
            # Under `pos` it goes into cones. CVXPY's quadratic objectives need an affine x.
            return sign * cp.pos(cp.quad_form(scaled_x, (scaled + scaled.T) / 2, assume_PSD=True))
        squares = cp.sum_squares((root * units) @ x)
        return squares if sign > 0 else -squares
    return atom


def _root(matrix: Array | Matrix) -> Array | Matrix | None:
    """An R with RᵀR = matrix, whose diagonal is at most 1, or None if the matrix is indefinite."""
    if sparse.issparse(matrix):
        return adapter.sparse_root(matrix)
    factor, pivots, rank, _ = lapack.dpstrf(
        matrix, tol=max(len(matrix) * EPSILON, CANCELLATION_TOL)
    )
    root = np.triu(factor)[:rank, np.argsort(pivots)]
    is_factor = rank == len(matrix) or np.abs(matrix - root.T @ root).max() <= np.sqrt(EPSILON)
    return root if is_factor else None


def _without_infinite_limits(item: Node) -> list[Node]:
    """A constraint without the entries that say nothing: those of x ≤ inf and of −inf ≤ x."""
    if kind(item) != "<=":
        return [item]
    leaves = (node for node in adapter.nodes(item) if kind(node) in ("constant", "parameter"))
    infinite = [n for n in leaves if not sparse.issparse(n.value) and np.isinf(n.value).any()]
    if not infinite:
        return [item]
    finite = {id(n): cp.Constant(np.where(np.isinf(n.value), 0, n.value)) for n in infinite}
    ones = {id(variable): cp.Constant(np.ones(variable.shape)) for variable in item.variables()}

    def swapped(swaps: dict[int, Node]) -> Node:
        return adapter.replaced(item.expr, lambda node: swaps.get(id(node)))

    with np.errstate(all="ignore"):
        given, cleaned = (np.ravel(swapped(swaps).value) for swaps in (ones, ones | finite))
    kept = given != -np.inf
    if not np.array_equal(given[kept], cleaned[kept]):
        return [item]  # An entry that nothing meets, which is refused where it is compiled.
    return [cp.vec(swapped(finite), order="C")[kept] <= 0] if kept.any() else []


class _Sample(NamedTuple):
    """An affine expression's linear part at a random point, and its constant.

    Each comes with its size: the same sum, over the absolute values of the summands.
    """

    linear: Array
    linear_size: Array
    constant: Array
    constant_size: Array

    @property
    def cancelled(self) -> Array:
        """The entries whose linear part has summands, and cannot be told from 0."""
        size = self.linear_size
        return (np.abs(self.linear) <= CANCELLATION_TOL * size) & (size > 0) & (size < np.inf)


def without_cancellation(items: list[Node], argument: Node) -> list[Node]:
    """The items with an exact 0 for each entry of an affine expression that cancels to rounding.

    A conic solver's rows are scaled to one size, which would turn 10⁻¹⁷ w = 0 into w = 0. An entry
    that vanishes at a random point vanishes everywhere, with probability 1. `mtrlcvx.compiler`
    finds the same entries in another way, from their coefficients.

    `argument` is the expression that the term was called on, such as W or Ω. Any other variable is
    one of the term's own: an auxiliary variable that it made.
    """
    sample, sample_own = _sampler(argument, 1.0), _sampler(argument, 0.0)
    given = {variable.id for variable in argument.variables()}

    def own_as_zero(node: Node) -> Node | None:
        is_own = kind(node) == "variable" and node.id not in given
        return cp.Constant(np.zeros(node.shape)) if is_own else node if node is argument else None

    def zeroed(expression: Node, found: _Sample) -> Node:
        # A variable of the term's own is free to grow, so its rounding matters even beside W.
        ids = {variable.id for variable in expression.variables()}
        own = sample_own(expression) if ids - given and ids & given else None
        if own is not None and own.cancelled.any():
            without = adapter.replaced(expression, own_as_zero)
            expression = _where(own.cancelled, without, expression)
        return _zeroed(expression, found)

    def cleaned(node: Node) -> Node:
        if node is argument or not node.args:
            return node
        if kind(node) in ("<=", "==") and (found := sample(node.expr)) is not None:
            if (difference := zeroed(node.expr, found)) is node.expr:
                return node
            return difference <= 0 if kind(node) == "<=" else difference == 0
        if (found := sample(node)) is not None:
            return zeroed(node, found)
        arguments = [cleaned(part) for part in node.args]
        at = adapter.SYMMETRIC_ARGUMENT.get(kind(node) or "")
        if at is not None and node.args[at].ndim == 2 and _is_symmetric(sample(node.args[at])):
            arguments[at] = adapter.as_symmetric(arguments[at])
        return adapter.with_arguments(node, arguments)

    with np.errstate(all="ignore"):
        return [cleaned(item) for item in items]


def _sampler(argument: Node | None, size: float, seed: int = 0) -> Callable[[Node], _Sample | None]:
    """Samples at one random point, where the argument has this size and other variables size 1."""
    rng, samples = np.random.default_rng(seed), dict[int, _Sample | None]()

    def sample(node: Node) -> _Sample | None:
        if id(node) in samples:
            return samples[id(node)]
        if node is argument or kind(node) == "variable":
            found = _random(node, size if node is argument else 1.0, rng)
        else:
            found = _sampled(node, sample)
        samples[id(node)] = found
        return found

    return sample


def _random(variable: Node, size: float, rng: np.random.Generator) -> _Sample | None:
    if variable.is_complex():
        return None
    point = np.asarray(size * rng.uniform(1, 2, variable.shape))
    if variable.ndim == 2 and variable.is_symmetric():
        point = (point + point.T) / 2
    return _Sample(point, point, 0 * point, 0 * point)


def _sampled(atom: Node, sample: Callable[[Node], _Sample | None]) -> _Sample | None:
    """The sample of a linear operator from those of its arguments. None if it is not affine."""
    name = kind(atom)
    if name not in adapter.LINEAR_OPERATORS or atom.is_constant() or atom.is_complex():
        return None
    parts: list[tuple[Array, ...] | None] = []
    for argument in atom.args:
        if not argument.is_constant():
            parts.append(sample(argument))
        elif name in adapter.PRODUCTS:
            factor = argument.value if name == "matmul" else dense(argument.value)
            parts.append((factor, abs(factor)) * 2)  # It multiplies both parts and their sizes.
        else:
            value = dense(argument.value)
            parts.append((np.zeros(value.shape), np.zeros(value.shape), value, np.abs(value)))
    if any(part is None for part in parts):
        return None
    linear, size, constant, constant_size = (
        adapter.applied(atom, list(values)) for values in zip(*filter(None, parts), strict=True)
    )
    return _Sample(linear, np.abs(size), constant, np.abs(constant_size))


def _zeroed(expression: Node, sample: _Sample) -> Node:
    """The expression with its constant alone in each entry whose linear part cancels."""
    if not (cancelled := sample.cancelled).any():
        return expression
    is_significant = np.abs(sample.constant) > CANCELLATION_TOL * (
        sample.constant_size + sample.linear_size
    )
    constant = np.where(is_significant | ~np.isfinite(sample.constant), sample.constant, 0)
    if (
        expression.parameters()
        and not (sample.linear + sample.constant - constant)[cancelled].any()
    ):
        return expression  # Nothing is rounded, and the user may yet change a Parameter.
    return _where(cancelled, np.where(cancelled, constant, 0), expression)


def _where(mask: Array, chosen: Node, otherwise: Node) -> Node:
    """`np.where` for expressions."""
    return cp.multiply(1.0 * mask, chosen) + cp.multiply(1.0 * ~mask, otherwise)


def _is_symmetric(sample: _Sample | None) -> bool:
    """Whether the sampled matrix is symmetric, up to rounding."""
    if sample is None:
        return False
    value, size = sample.linear + sample.constant, sample.linear_size + sample.constant_size
    return bool((np.abs(value - value.T) <= CANCELLATION_TOL * (size + size.T)).all())
