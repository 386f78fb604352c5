"""The nodes of the splitting: each takes the prox of some terms, with a ρ for each entry.

`LossNode` is the loss, `ProxNode` is terms that have a prox of their own, and `CompiledNode` is
terms that were compiled from their CVXPY forms. A matrix travels between nodes as a flat vector,
column after column.

W holds the coefficients, of d features by K tasks, and Ω is the K × K covariance of the tasks.
ρ is ADMM's penalty parameter, and 1/ρ the step of a prox.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...compiler.cones import Semidefinite
from ...compiler.functions import Zero
from ...compiler.packing import Packing
from ...compiler.program import Program
from ...data import Array, Indices
from ...terms.protocols import Proximable
from ..douglas_rachford import Movement
from ..loss import ProfiledLoss
from ..numerics.lbfgs import descend
from ..proximal.penalties import PenaltySum, Prox
from ..score_splitting import ScoreSplitting
from .graph import Graph, GraphPoint
from .minorants import ProgramDual, ProgramMinorant
from .schur_cone import ROW_DAMPING, ROW_LIMIT
from .slater_point import Interior

LEVEL_RANGE, ENTRY_RANGE = 1e5, 5.0
"""The factors by which a node's ρ may differ from its neighbour's, and an entry's from the node's.
Wider ranges adapt further, and make the linear systems worse conditioned."""
ROW_RANGE = 100.0
"""The same for the factor on one row of a semidefinite block."""
INNER_STEPS, INNER_REDUCTION = 12, 1e-6
"""The prox of a loss that is not quadratic gets this many quasi-Newton steps, or ends once the
Newton decrement has fallen by this factor."""


def flat(W: Array) -> Array:
    return W.T.ravel()


def unflat(v: Array, n_features: int) -> Array:
    return v.reshape(-1, n_features).T


class LossNode:
    """Minimises loss(Σ Vᵢ) + Σ ρᵢ‖Vᵢ − aᵢ‖²/2 + ρ‖Σ Vᵢ − a‖²/2 over the components Vᵢ.

    For W = Σ Vᵢ this is the prox of the loss with the weight ρ + 1/Σ ρᵢ⁻¹, and the components share
    W − Σ aᵢ in proportion to 1/ρᵢ. With `scores`, the loss is their least-squares problem. Unless
    ρ may differ `by_task`, all tasks share one factorisation.
    """

    def __init__(
        self, loss: ProfiledLoss, scores: ScoreSplitting | None, W: Array, by_task: bool
    ) -> None:
        self.loss, self.scores, self.by_task, self._warm_start = loss, scores, by_task, W
        self.gradient_at_zero = loss.evaluate(0 * W)[1] if loss.is_quadratic else None

    def factorise(self, rhos: Array, rho_of_sum: Array) -> None:
        self.rhos, self.joint = rhos, 1 / np.sum(1 / rhos, axis=0)
        self.total = self.joint + rho_of_sum
        self._solver: Callable[[Array], Array] | None = None

    def prox(self, weighted: Array, of_sum: Array, score_targets: Array) -> tuple[Array, Array]:
        """The components and W, given each ρᵢaᵢ (`weighted`) and ρa (`of_sum`)."""
        at_zero = self.scores.gradient(score_targets) if self.scores else self.gradient_at_zero
        targets = weighted / self.rhos
        centre = targets.sum(axis=0)
        right = self.joint * centre + of_sum
        W = (
            self._quasi_newton(right / self.total)
            if at_zero is None
            else self.solve(right - at_zero)
        )
        if len(weighted) == 1:
            return W[None], W
        return targets + (W - centre) * self.joint / self.rhos, W

    def solve(self, right: Array) -> Array:
        """Solve with the Hessian plus ρ, which is factorised when it is first needed."""
        if self._solver is None:
            shift = self.total if self.by_task else self.total[:, :1]
            if self.scores is not None:
                self._solver = self.scores.curvature.solver(shift)
            else:
                self._solver = self.loss.curvature(self._warm_start, damping=0.01).solver(shift)
        return self._solver(right)

    def _quasi_newton(self, centre: Array) -> Array:
        """The prox at `centre` by L-BFGS, preconditioned by the Hessian at an earlier result."""
        shape, start = centre.shape, self._warm_start.ravel()

        def function(x: Array) -> tuple[float, Array]:
            value, gradient = self.loss.evaluate(x.reshape(shape))
            difference = x.reshape(shape) - centre
            value += float(np.sum(self.total * difference**2)) / 2
            return value, (gradient + self.total * difference).ravel()

        def precondition(gradient: Array) -> Array:
            return self.solve(gradient.reshape(shape)).ravel()

        at_start = function(start)
        enough = INNER_REDUCTION * float(at_start[1] @ precondition(at_start[1]))
        n_steps = 0
        for point in descend(function, start, precondition, INNER_STEPS, at_start):
            n_steps += 1
            if point.decrease <= enough:
                break
        self._warm_start = W = point.x.reshape(shape)
        if n_steps > INNER_STEPS // 2 or not point.decrease <= enough:  # The Hessian has changed.
            self._solver = None
        return W


class ProxNode:
    """Terms whose sum has an exact prox."""

    def __init__(self, terms: Sequence[Proximable], n_features: int, by_task: bool) -> None:
        self.sum, self.n_features = PenaltySum(terms), n_features
        self.entrywise = self.sum.entrywise and by_task

    def prox(self, v: Array, step: Array) -> Prox:
        return self.sum.prox(unflat(v, self.n_features), unflat(step, self.n_features))

    def pooled(self, values: Array) -> Array:
        """The mean over each group of entries that must share one step."""
        if self.entrywise:
            return values
        if not self.sum.rowwise:
            return np.full(len(values), values.mean())
        return np.tile(unflat(values, self.n_features).mean(axis=1), len(values) // self.n_features)


class CompiledNode:
    """A program, minimise ⟨cost, x⟩ + Σ fⱼ(uⱼ) subject to u = Ax + a and equations in x.

    It is two nodes: the projection onto the `Graph` of all such (x, u), and the proxes of the fⱼ.
    The first `n_copies` blocks of u are copies of Ω or of W. Other nodes take the proxes of the
    first `linked`. `n_held` is for `ProgramDual`, and is by default all the given entries.
    """

    def __init__(
        self,
        program: Program,
        start: Array,
        linked: int = 1,
        n_copies: int = 1,
        n_held: int | None = None,
    ) -> None:
        self.program, self.graph = program, Graph(program)
        self.start = np.concatenate([start, np.zeros(program.width - len(start))])
        self.first_u = self.graph.map(self.start)
        self.dual = ProgramDual(self.graph, program.n_given if n_held is None else n_held, n_copies)
        self.pieces = list(zip(self.graph.functions, self.graph.spans, strict=True))
        self.linked = linked

    @cached_property
    def interior(self) -> Interior:
        return Interior(self.program, self.start)

    def factorise(self, rho: Array) -> None:
        self.step, self._roots = 1 / rho, np.sqrt(rho)
        self.graph.factorise(rho.copy())

    def project(self, v: Array) -> Array:
        return self.graph.project(v).u

    def prox(self, v: Array, out: Array) -> None:
        for function, span in self.pieces[self.linked :]:
            if isinstance(function, Semidefinite):  # It is projected as DXD (see `balanced_rows`).
                out[span] = function.nearest(v[span] * self._roots[span]) / self._roots[span]
            else:
                out[span] = function.prox(v[span], self.step[span])

    def natural_rho(self, given: Array | float) -> Array:
        """The ρ that suits each entry of u, if the next node gives the copy of Ω or W these.

        Taking 1/ρ for a variance, it is the variance of u = Ax when x's entries are independent.
        """
        graph = self.graph
        variances = graph.columns**2 / np.exp(np.mean(np.log(given)))
        variances[: self.program.n_given] = 1 / given
        sizes = graph.pooled(graph.map.matrix.power(2) @ variances)
        return 1 / np.where(sizes > 0, sizes, variances.mean())

    def balanced(self, rho: Array, given: Array | float, movement: Movement) -> Array:
        """A new ρ for each function, near the `natural_rho`."""
        natural, parts = self.natural_rho(given), []
        for function, at in self.pieces:
            pooled = None if isinstance(function, Zero) else function.pooled
            parts.append(balanced_rho(rho[at], natural[at], movement.at(at), pooled))
            if isinstance(function, Semidefinite):
                parts[-1] *= balanced_rows(function.packing, rho[at], movement.at(at))
        return np.concatenate(parts)


@dataclass(frozen=True)
class CompiledStep:
    """A compiled node's part of one iteration. It holds until the node is factorised again.

    `projected` is the argument of the projection, and `v` and `u` the argument and the result of
    the functions' proxes.
    """

    node: CompiledNode
    projected: Array
    v: Array
    u: Array

    @cached_property
    def point(self) -> GraphPoint:
        """The projection, solved to full accuracy."""
        return self.node.graph.project(self.projected, refinements=2)

    @property
    def value(self) -> float:
        """The program's cost at the projection, plus its functions at their proxes."""
        node = self.node
        total = node.program.constant + float(node.program.cost @ self.point.x)
        return total + sum(f.value(self.u[span]) for f, span in node.pieces[node.linked :])

    def minorant(self, limits: Sequence[float] = ()) -> ProgramMinorant | None:
        """An affine minorant of the program, from the subgradients that the proxes give."""
        subgradients = (self.v - self.u) / self.node.step
        return self.node.dual.minorant(self.point, self.u, subgradients, np.array(limits))

    def sparsified(self, x: Array, zeros: Sequence[Indices], first: int = 0) -> Array:
        """A feasible x with exact zeros, if it stays feasible, from its entry `first` on.

        They are the given ones, and those that the functions' proxes set.
        """
        node, graph = self.node, self.node.graph
        matrix, sparser = graph.map.matrix, x.copy()
        single = (np.diff(matrix.indptr) == 1) & (graph.map.constant == 0) & (self.u == 0)
        single[graph.spans[0]] = False
        at = np.concatenate([matrix.indices[matrix.indptr[:-1][single]], *zeros])
        sparser[at[at >= first]] = 0
        # A zero can be feasible and yet cost without limit, as the t in w²/t does.
        is_allowed = node.interior.admits(sparser) and np.isfinite(node.program.value(sparser))
        return sparser if is_allowed else x


def balanced_rho(
    rho: Array, natural: Array, movement: Movement, pooled: Callable[[Array], Array] | None
) -> Array:
    """Adapt ρ so that the variables and their multipliers would have moved equally.

    The result is `natural` times one common level, times a factor for each entry. `pooled` averages
    over the entries that must share a factor. With None, there are no factors.
    """
    level = np.exp(np.mean(np.log(rho / natural))) * movement.ratio()
    rho = np.clip(level, 1 / LEVEL_RANGE, LEVEL_RANGE) * natural
    if pooled is None:
        return rho
    return rho * Movement(*map(pooled, movement)).relative_ratios(1.0, ENTRY_RANGE)


def balanced_rows(packed: Packing, rho: Array, movement: Movement) -> Array:
    """Factors dᵢdⱼ on the ρ of a semidefinite block, which balance the movement in each row.

    X is semidefinite just if DXD is, for a diagonal D. So under such a ρ, the projection is still
    that of one matrix. The dᵢ change from those in the given ρ, and have the geometric mean 1.
    """
    rows = Movement(*((each / packed.weights**2)[packed.place].sum(axis=1) for each in movement))
    logs = np.log(rho[packed.place.diagonal()]) / 2
    logs += np.log(rows.relative_ratios(ROW_DAMPING, ROW_LIMIT))
    logs = (logs - logs.mean()).clip(-np.log(ROW_RANGE), np.log(ROW_RANGE))
    d = np.exp(logs - logs.mean())
    return d[packed.first] * d[packed.second]
