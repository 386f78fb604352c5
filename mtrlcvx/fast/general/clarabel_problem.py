"""A splitting's tree as one conic problem for Clarabel, and its answer as the splitting's state.

    minimise  ⟨x, Px⟩/2 + ⟨q, x⟩    subject to  Gx + g in a product of cones

x holds each graph's variables, the components of W, the matrix T of the Schur cone, a common
intercept, and the epigraph variables of `compiler.cone_form`. The value u on the tree's edges is
affine in x. Each row of G is a function of u, so the rows' multipliers give those of the edges. The
objective is divided by the splitting's `level`.

W holds the coefficients, of d features by K tasks, and Ω is the K × K covariance of the tasks.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import clarabel
import numpy as np
from scipy import sparse

from ...compiler.affine import Affine, picking
from ...compiler.cone_form import cone_form
from ...compiler.cones import Exponential, Semidefinite
from ...compiler.packing import packing
from ...data import Array, Indices, Matrix
from .nodes import CompiledNode, flat, unflat
from .schur_cone import SchurCone
from .splitting import TreeSplitting


class _Rows(NamedTuple):
    """Clarabel's cones, the rows of Gx + g that lie in them, and those rows' derivative in u."""

    cones: list[object]
    matrix: Matrix
    constant: Array
    in_edges: Matrix


class ClarabelProblem:
    """The problem of a tree, given the `twins` of its nodes with a prox: their terms, compiled.

    A twin's edges follow the tree's own in u. Its copy of W gives that node's multiplier.

    Attributes
    ----------
    rows, cones
        Gx + g, and Clarabel's cones in that order.

    Raises
    ------
    NotCompiled
        If a function has no form in those cones.
    """

    u: Affine
    sizes: Array
    cost: Array
    equations: Affine
    copies: list[Matrix]

    def __init__(self, tree: TreeSplitting, twins: Sequence[CompiledNode | None]) -> None:
        self.tree, n_edges = tree, len(tree.rho)
        self.nodes = tree.compiled_nodes
        self.links = [
            link for link in tree.links if any(_holds(span, link[1]) for _, _, span in tree.graphs)
        ]
        self.twinned: list[tuple[slice, slice]] = []
        for (at, _, span), twin in zip(tree.proxed, twins, strict=True):
            if twin is not None:
                self.links.append((at, copy := slice(n_edges, n_edges + tree.units.size)))
                self.twinned.append((span, copy))
                self.nodes.append((twin, slice(n_edges, n_edges := n_edges + len(twin.first_u))))
        self._lay_out(n_edges)
        pieces = [
            (function, slice(span.start + own.start, span.start + own.stop))
            for node, span in self.nodes
            for function, own in node.pieces[node.linked :]
        ]
        native = [piece for piece in pieces if isinstance(piece[0], Semidefinite | Exponential)]
        others = [piece for piece in pieces if not isinstance(piece[0], Semidefinite | Exponential)]
        functions, spans = [f for f, _ in others], [span for _, span in others]
        form = cone_form(functions, spans, self.u, self.sizes, self.cost)
        self.cost, n_in_cones = form.cost, sum(length * count for length, count in form.shapes)
        for matrix in [self.u.matrix, *self.copies, self.equations.matrix]:
            matrix.resize(matrix.shape[0], len(self.cost))
        self.squares = form.rows.take(np.arange(n_in_cones, len(form.rows.constant)))
        self.squares_in_edges = form.in_arguments[n_in_cones:]
        groups = [
            _Rows(cones, *form.rows.take(order)[:2], form.in_arguments[order])
            for cones, order in _cone_by_cone(form.shapes)
        ]
        for function, span in native:
            edges = np.arange(span.start, span.stop)
            if isinstance(function, Semidefinite):
                cones = [clarabel.PSDTriangleConeT(function.packing.size)]
                edges = edges[_by_columns(function.packing.place)]
            else:
                cones = [clarabel.ExponentialConeT()] * (len(edges) // 3)
            groups.append(self._of_edges(cones, edges, 1 / self.sizes[edges]))
        matrix, constant, *_ = self.equations
        no_edges = sparse.csr_array((len(constant), n_edges))
        groups.append(_Rows([clarabel.ZeroConeT(len(constant))], matrix, constant, no_edges))
        groups += self._ties()
        groups += [self._schur_rows(tree.cone)] if tree.cone else []
        self.cones = [cone for group in groups for cone in group.cones]
        self.in_edges = sparse.vstack([group.in_edges for group in groups], format="csr")
        self.rows = Affine(
            sparse.vstack([group.matrix for group in groups], format="csr"),
            np.concatenate([group.constant for group in groups]),
        )

    def objective(self, W: Array) -> tuple[Matrix, Array]:
        """P and q, with the loss's second-order model at W."""
        tree, total, (R, r, *_) = self.tree, self.copies[-1], self.squares
        curvature, identity = tree.loss.curvature(W), np.eye(len(W))
        blocks = np.broadcast_to(curvature.along(identity), (W.shape[1], *identity.shape))
        places = np.arange(len(blocks) + 1)
        hessian = sparse.csr_array(sparse.bsr_array((blocks.copy(), places[:-1], places)))
        hessian.eliminate_zeros()
        # The Hessian is H − ccᵀ, and −(c·w)² is the least of τ² − 2τ c·w over the intercept τ.
        c = np.zeros(W.size) if curvature.coupling is None else flat(curvature.coupling)
        slope = flat(tree.loss.evaluate(W)[1]) - hessian @ flat(W) + c * (c @ flat(W))
        tau = picking(np.array([self._intercept]), len(self.cost), np.sqrt(tree.level))
        cross = tau.T @ (sparse.csr_array(c[None]) @ total)
        P = total.T @ hessian @ total + R.T @ R + tau.T @ tau - cross - cross.T
        for place, copy in zip(tree.places, self.copies, strict=False):
            P = P + place.ridge * (copy.T @ copy)
        return P / tree.level, (self.cost + slope @ total + r @ R) / tree.level

    def coefficients(self, x: Array) -> Array:
        return unflat(self.copies[-1] @ x, self.tree.shape[0])

    def fixed_point(self, x: Array, z: Array) -> Array:
        """The splitting's v, for the solver's variables and multipliers."""
        tree, signs = self.tree, np.ones(len(self.tree.rho))
        y = self.squares(x) @ self.squares_in_edges - tree.level * (z @ self.in_edges)
        for _, _, span in tree.graphs:
            signs[span] = -1
        if tree.cone and tree.joint:
            y[tree.omega_span] = y[tree.cone_spans[0]]
        for span, copy in self.twinned:
            y[span] = -y[copy]
        return self.u(x)[: len(signs)] + signs * y[: len(signs)] / tree.rho

    def _lay_out(self, n_edges: int) -> None:
        """Set u and its `sizes`, the `cost`, the `equations`, and the loss's `copies` of W.

        Those are the components, and last their sum.
        """
        tree, units, cone = self.tree, flat(self.tree.units), self.tree.cone
        widths = [node.program.width for node, _ in self.nodes]
        widths += [len(units)] * len(tree.problem.components) + [len(cone.rhos[2]) if cone else 0]
        ends = np.cumsum([0, *widths])
        columns, self._intercept = np.split(np.arange(ends[-1]), ends[1:-1]), ends[-1]
        width = int(ends[-1]) + 1
        parts = [picking(own, width, units) for own in columns[len(self.nodes) : -1]]
        self.copies = [*parts, sum(parts[1:], parts[0].copy())]
        self.cost, self.sizes = np.zeros(width), np.ones(n_edges)
        edges, equations = {}, [Affine(sparse.csr_array((0, width)), np.zeros(0))]
        for (node, span), own in zip(self.nodes, columns, strict=False):
            edges[span.start] = node.graph.map.in_columns(own, width)
            equations.append(node.graph.equations.in_columns(own, width))
            self.cost[own], self.sizes[span] = node.program.cost, node.graph.sizes
        for at, _, span in tree.proxed:
            edges[span.start] = Affine(self.copies[at], np.zeros(len(units)))
        if cone:
            omega, V, T = tree.cone_spans
            if tree.joint:
                _, node, span = tree.graphs[-1]
                edges[omega.start] = edges[span.start].take(np.r_[node.graph.spans[1]])
            edges[V.start] = Affine(parts[tree.tied], np.zeros(len(units)))
            sizes = np.sqrt(tree.level / cone.rhos[2])
            edges[T.start] = Affine(picking(columns[-1], width, sizes), np.zeros(len(sizes)))
            self.cost[columns[-1]] = cone.omega.weight * cone.size / 2 * cone.rest.identity * sizes
        self.u, self.equations = _stacked([edges[at] for at in sorted(edges)]), _stacked(equations)

    def _ties(self) -> Iterator[_Rows]:
        """The equations between each graph's copy of a component, or of W, and the loss's."""
        scales = 1 / flat(self.tree.units)
        for at, span in self.links:
            rows = self._of_edges([clarabel.ZeroConeT(len(scales))], np.r_[span], scales)
            yield rows._replace(matrix=rows.matrix - sparse.diags_array(scales) @ self.copies[at])

    def _schur_rows(self, cone: SchurCone) -> _Rows:
        """[[KΩ, Vᵀ], [V, T]] ⪰ 0, scaled on both sides as the splitting scales it."""
        omega, V, T = (np.r_[span] for span in self.tree.cone_spans)
        V = cone.omega.oriented(unflat(V, self.tree.shape[0]))
        places = np.block([[omega[cone.packed.place], V.T], [V, T[packing(len(V)).place]]])
        edges = _by_columns(places)
        scales = np.sqrt(self.tree.rho[edges] / self.tree.level)
        return self._of_edges([clarabel.PSDTriangleConeT(len(places))], edges, scales)

    def _of_edges(self, cones: list[object], edges: Indices, scales: Array) -> _Rows:
        """The rows that put these entries of u, times their scales, in the cones."""
        picked = picking(edges, len(self.sizes), scales)
        return _Rows(cones, picked @ self.u.matrix, picked @ self.u.constant, picked)


def _holds(span: slice, part: slice) -> bool:
    return bool(span.start <= part.start < span.stop)


def _stacked(maps: list[Affine]) -> Affine:
    """Without the bounds on their rounding, on which nothing here rests."""
    matrix = sparse.vstack([own.matrix for own in maps], format="csr")
    return Affine(matrix, np.concatenate([own.constant for own in maps]))


def _cone_by_cone(shapes: list[tuple[int, int]]) -> Iterator[tuple[list[object], Indices]]:
    """For each run of a `ConeForm`, Clarabel's cones and the rows in their order."""
    start = 0
    for length, count in shapes:
        order = start + np.arange(length * count).reshape(length, count).T.ravel()
        if length == 1:
            yield [clarabel.NonnegativeConeT(count)], order
        else:
            yield [clarabel.SecondOrderConeT(length)] * count, order
        start += length * count


def _by_columns(places: Indices) -> Indices:
    """The upper triangle of a symmetric matrix, column after column, as Clarabel packs it."""
    return places[np.tril_indices(len(places))]
