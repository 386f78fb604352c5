"""The gradient of the Gaussian model's −2 log marginal likelihood, and its average information.

With V the covariance of the observations y over σ², this *deviance* is log det V + yᵀV⁻¹y/σ². Its
derivative is tr(V⁻¹dV) − yᵀV⁻¹dV V⁻¹y/σ², which needs only the posterior's second moments. The
average of the observed and the expected information is FᵀV⁻¹F/σ², where F has the column dV V⁻¹y
for each hyperparameter (Gilmour, Thompson and Cullis, 1995). That takes one more solve.

The notation is that of `posterior` and `equations`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..data import Array, Indices
from .absorption import Absorbed
from .equations import Equations
from .grouped import row_dots
from .hyperprior import Hyperprior, Setting
from .roots import Inverses
from .shape import Shape


class Derivatives(NamedTuple):
    """The derivatives of −2 log marginal likelihood in the vector of hyperparameters.

    Attributes
    ----------
    gradient, information : arrays
        In the vector, and then along each of `changes`.
    changes : array of 0 × q × q, or of 1 × q × q
        If the shape's entries are too many to be in the vector, the fixed-point step in its S.
    shape : Shape
        With its derivatives along that.
    """

    gradient: Array
    information: Array
    changes: Array
    shape: Shape


def deviance_derivatives(
    hyperprior: Hyperprior, setting: Setting, equations: Equations, noise: float, freedom: float
) -> Derivatives:
    """The gradient of −2 log marginal likelihood, and the average information, at one setting.

    σ² is `noise`. It is profiled out with `freedom` degrees of freedom, which is ∞ if it is known.
    """
    prior, mean, size = setting.prior, equations.mean, len(setting.vector)
    L, B, Phi, q = prior.own, prior.related, prior.factor, len(prior.varying)
    alpha, surpluses = equations.multipliers, [_surplus(part, noise) for part in equations.parts]
    own = _Tasks(equations, surpluses, [part.roots.own_inverses for part in equations.parts])
    in_turns = _span(hyperprior.shape) if hyperprior.shape.size else slice(size, size + 1)
    size = max(size, in_turns.stop)

    # First, each hyperparameter that is the log standard deviation of some independent unknowns.
    owners = _owners(hyperprior, equations)
    scalar = np.flatnonzero(owners >= 0)
    shares = 1 - equations.variances[scalar] - mean[scalar] ** 2 / noise
    gradient = 2 * np.bincount(owners[scalar], shares, size).astype(float)
    directions = np.zeros((len(mean), size))
    directions[scalar, owners[scalar]] = 2 * mean[scalar]

    # Then those of the covariance G of all tasks' intercepts and slopes. `moved` is dG α.
    own_alpha = prior.own_scales * alpha
    factors = [(L, 2 * own.total(np.ones(len(alpha))) @ L, own, own_alpha)]
    observed = (own_alpha @ L).T @ (own_alpha @ L)
    if prior.own_scale is not None:
        by_power = 2 * np.log(prior.own_scale[:, 0]) * (1 - hyperprior.rho(setting.vector))
        gradient[hyperprior.power] = by_power @ own.traces(L)
        moved = by_power[:, None] * (own_alpha @ L @ L.T)
        own.add_moves(directions[:, _span(hyperprior.power)], moved[:, :, None])
    if omega := hyperprior.structure.omega:
        tasks = _Tasks(equations, surpluses, [part.roots.inverses for part in equations.parts])
        gamma = equations.related_mean / noise
        parts = equations.parts
        cross = sum(part.roots.inverses.summed(part.related_covariances()) for part in parts)
        in_B = 2 * (tasks.total(prior.unexplained) @ B - cross - alpha.T @ Phi @ gamma)
        mixed_alpha = Phi @ (Phi.T @ alpha) + prior.unexplained[:, None] * alpha
        factors.append((B, in_B, tasks, mixed_alpha))
        observed += (alpha @ B).T @ (mixed_alpha @ B)
        if hyperprior.rates.size:
            traces = [part.related_traces(part.roots.inverses.solve(B)) for part in parts]
            in_Phi = equations.design.in_task_order(traces) + alpha @ B @ gamma.T
            in_Phi += Phi * tasks.traces(B)[:, None]
            dPhi = omega.derivatives(prior)
            gradient[hyperprior.rates] = -2 * (dPhi.reshape(len(dPhi), -1) @ in_Phi.ravel())
            moved = dPhi @ (Phi.T @ alpha) + Phi @ (dPhi.mT @ alpha)
            moved -= 2 * row_dots(dPhi, Phi)[:, :, None] * alpha
            moved = (moved @ (B @ B.T)).transpose(1, 2, 0)
            tasks.add_moves(directions[:, _span(hyperprior.rates)], moved)

    shape, changes = setting.shape, np.zeros((0, q, q))
    if not hyperprior.shape.size:
        # Half the gradient in E as L and B become L(I + E) and B(I + E) is expected − observed.
        observed /= noise
        half = np.sum([F.T @ in_F for F, in_F, *_ in factors], axis=0) / 4
        improved = shape.improved(half + half.T + observed, observed, hyperprior.freedom)
        shape = shape.along(changes := (improved - shape.base)[None])
    by_factor = hyperprior.factor_changes(setting._replace(shape=shape))
    for (at, rows, turns), (F, in_F, tasks, mixed_alpha) in zip(by_factor, factors, strict=True):
        gradient[at] += row_dots(in_F, F)[rows]
        tasks.add_scalings(directions[:, _span(at)], F @ F.T, _span(rows), mixed_alpha)
        gradient[in_turns] += turns.reshape(len(turns), -1) @ in_F.ravel()
        turned = turns @ F.T
        moved = mixed_alpha @ (turned + turned.mT).T.reshape(q, -1)
        tasks.add_moves(directions[:, in_turns], moved.reshape(len(alpha), q, -1))

    with_noise = mean @ directions / noise
    information = equations.information(directions) / noise
    information -= np.outer(with_noise, with_noise) / freedom
    return Derivatives(gradient, information, changes, shape)


def _surplus(part: Absorbed, noise: float) -> Array:
    """The gradient in the prior covariance of each task's unknowns for its slopes."""
    mean = part.own_mean[:, : part.stratum.n_slopes]
    return part.revealed - mean[:, :, None] * (mean[:, None] / noise)


class _Tasks:
    """Sums of Qₖ, the gradient in task k's block of G, and the directions of changes of G.

    Qₖ is q × q, and is never formed. Each part has it as a surplus, in terms of the tasks' own
    unknowns. With `Roots.own_inverses`, G is the covariance before each task scales it.
    """

    def __init__(
        self, equations: Equations, surpluses: list[Array], inverses: list[Inverses]
    ) -> None:
        self.equations, self.surpluses, self.inverses = equations, surpluses, inverses

    def total(self, weights: Array) -> Array:
        """Σₖ weightₖ Qₖ."""
        totals = map(Inverses.total, self.inverses, self.surpluses, self._split(weights))
        return np.sum(list(totals), axis=0)

    def traces(self, factor: Array) -> Array:
        """Each trace of FᵀQₖF."""
        parts = zip(self.inverses, self.surpluses, strict=True)
        traces = [inverses.traces(surplus, factor) for inverses, surplus in parts]
        return self.equations.design.in_task_order(traces)

    def add_moves(self, directions: Array, moved: Array) -> None:
        """Add to n directions of all unknowns what moves the slopes by this K × q × n array."""
        for inverses, moves, change in self._each(directions, moved):
            moves += inverses.solve(change)

    def add_scalings(self, directions: Array, G: Array, rows: slice, alpha: Array) -> None:
        """The same for dG α, where each direction scales one of these rows of G, and its column."""
        for inverses, moves, some in self._each(directions, alpha):
            moves += inverses.solve_diagonal(some @ G)[:, :, rows]
            moves += inverses.solve(G[:, rows]) * some[:, None, rows]

    def _each(self, directions: Array, values: Array) -> Iterator[tuple[Inverses, Array, Array]]:
        """For each part: its inverses, a view of its slopes' directions, and its tasks' values."""
        equations = self.equations
        blocks = equations.split(directions)[:-1]
        parts = zip(self.inverses, equations.parts, blocks, self._split(values), strict=True)
        for inverses, part, block, some in parts:
            yield inverses, part.grouped.own(block)[:, : part.stratum.n_slopes], some

    def _split(self, values: Array) -> list[Array]:
        members = self.equations.design.members
        return [values] if len(members) == 1 else [values[tasks] for tasks in members]


def _span(positions: Indices) -> slice:
    """Consecutive positions as a slice, through which a large array is not copied."""
    return slice(positions[0], positions[-1] + 1)


def _owners(hyperprior: Hyperprior, equations: Equations) -> Indices:
    """For each unknown, the position of its log standard deviation in the vector, or −1."""
    structure, design = hyperprior.structure, equations.design
    shared = np.append(hyperprior.shared, -1)[structure.shared]
    interaction = np.append(hyperprior.interactions, -1)[structure.interaction]
    parts = []
    for stratum in design.strata:
        own = np.append(np.full(stratum.n_slopes, -1), interaction[stratum.roles.cells])
        parts.append(np.tile(own, stratum.n_tasks))
        for term in stratum.levels:
            if term.features is None:
                parts.append(hyperprior.row.repeat(term.size))
            else:
                parts.append((shared if term.tasks is None else interaction)[term.features])
    through_omega = np.full(len(equations.dense_mean) - len(design.columns), -1)
    return np.concatenate([*parts, shared[design.columns], through_omega])
