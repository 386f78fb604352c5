"""Resume the splitting where a solve of a nearby problem ended.

ADMM converges in the pair of its variables and their multipliers, at a rate that depends on the
penalty parameter ρ. So the coefficients alone are hardly a better start than none, and all three
are kept (Boyd et al., 2011, section 3.4.6). Any start leads to the same optimum.

References
----------
Boyd, Parikh, Chu, Peleato and Eckstein (2011), Distributed optimization and statistical learning
via the alternating direction method of multipliers.
"""

from zlib import crc32

import numpy as np

from ...models.result import SplittingState
from .. import douglas_rachford as dr
from .schur_cone import SchurCone
from .splitting import TreeSplitting, TreeStep

SAME_UNITS = 100.0
"""The largest factor of change in the loss's curvature at which an earlier state is resumed. ρ is
in the units of that curvature, so past this a fresh ρ is the better."""


def saved(tree: TreeSplitting, last: dr.Round[TreeStep]) -> SplittingState:
    """The state after a round, without the scores of a nonsmooth loss, which belong to the rows."""
    x, kept = last.last.x, slice(_n_kept(tree))
    return SplittingState(
        layout=_layout(tree),
        curvature=tree.metric.mean(axis=1),
        units=tree.units,
        x=x[kept],
        multipliers=(tree.rho * (last.v - x))[kept],
        rho=tree.rho[kept],
        cone_scales=None if tree.cone is None else tree.cone.scales,
    )


def resumed(tree: TreeSplitting, state: SplittingState | None) -> dr.State | None:
    """Factorise for an earlier state and return it, or None if it is of another kind of problem."""
    if state is None or state.layout != _layout(tree):
        return None
    if np.abs(np.log(tree.metric.mean(axis=1) / state.curvature)).max() > np.log(SAME_UNITS):
        return None
    fresh = slice(len(state.x), None)
    rho, cone = np.concatenate([state.rho, tree.rho[fresh]]), tree.cone
    if cone is not None and state.cone_scales is not None:
        cone = SchurCone(cone.omega, cone.null, state.cone_scales)
    tree.factorise(rho, cone)
    pair = dr.PrimalDual(
        np.concatenate([state.x, tree.start[fresh]]),
        np.concatenate([state.multipliers, 0 * rho[fresh]]),
    )
    return dr.start(pair.v(rho), rho)._replace(reference=pair)


def _n_kept(tree: TreeSplitting) -> int:
    return len(tree.start) if tree.scores is None else tree.score_span.start


def _layout(tree: TreeSplitting) -> tuple[object, ...]:
    """What each entry of the state stands for. It also says which entries must share one ρ."""
    compiled = [
        (type(function).__name__, crc32(function.pooled(np.arange(at.start, at.stop, 1.0)).data))
        for node, _ in tree.compiled_nodes
        for function, at in node.pieces
    ]
    proxed = [(at, node.entrywise, node.sum.rowwise) for at, node, _ in tree.proxed]
    over_features = None if tree.cone is None else tree.cone.omega.over_features
    return tree.shape, _n_kept(tree), tree.by_task, over_features, *proxed, *compiled
