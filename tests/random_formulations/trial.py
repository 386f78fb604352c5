"""One random formulation, solved by the package and by plain CVXPY with Clarabel."""

import dataclasses
import warnings
from dataclasses import dataclass

import cvxpy as cp
import numpy as np

import mtrlcvx as mx
from formulations import losses
from formulations.kmtrl import squared
from tests.problems import joint
from tests.solving.oracle import synthetic

from .terms import Term, pick

LOSSES = {
    "squared": squared,
    "logistic": losses.logistic,
    "hinge": losses.hinge,
    "poisson": losses.poisson,
    "huber": losses.huber,
    mx.Quantile(0.5): losses.quantile,
}
PENALTIES = {
    mx.Ridge: lambda V: cp.sum_squares(V) / 2,
    mx.ElasticNet: lambda V: cp.sum(cp.abs(V)) + cp.sum_squares(V) / 2,
    mx.TemporalGroupLasso: lambda V: (
        cp.mixed_norm(V, 2, 1) + cp.sum_squares(cp.diff(V, axis=1)) + cp.sum_squares(V) / 2
    ),
}
"""Each model's penalty at weights of 1. All grow quadratically, so an optimum exists."""
N_WEIGHTS = {mx.Ridge: 1, mx.ElasticNet: 2, mx.TemporalGroupLasso: 3, mx.KMTRL: 2, mx.MTFL: 2}
WEIGHT = 0.1
BOUND_ERROR = 1e-6
"""The share by which the reference's optimum may be too low, so that a valid bound exceeds it."""
AGREE = 1e-5
FAULTS = ("false bound", "wrong optimum", "broken constraint", "wrong refusal", "traceback")


@dataclass
class Case:
    model: mx.Model
    Xs: list
    ys: list
    on_w: list
    on_omega: list
    options: dict
    on_all: Term | None = None
    """A term on W with further rows: b and, if there is an Ω, its first row and its diagonal."""

    def __str__(self):
        terms = [f"W: {term.described}" for term in self.on_w]
        terms += [f"Ω: {term.described}" for term in self.on_omega]
        terms += [f"W, b, Ω: {self.on_all.described}"] if self.on_all else []
        return f"{type(self.model).__name__} {self.options} {'; '.join(terms)}"


def stacked(W, b, omega=None):
    """One matrix of all the variables. Ω's entries are repeated or cut to the number of tasks."""
    at = np.arange(W.shape[1]) % (1 if omega is None else omega.shape[0])
    rows = [b] if omega is None else [b, omega[0, at], omega[at, at]]
    return cp.vstack([W, *(cp.reshape(row, (1, len(at)), order="F") for row in rows)])


def draw(seed):
    """A formulation that, now and then, has a joint term or a loss with only a CVXPY form."""
    case, (W, omega) = draw_separate(seed)
    rng, changes = np.random.default_rng([seed, 2]), {}
    if rng.random() < 0.25 and case.options["loss"] not in ("logistic", "hinge"):
        case.options["loss"] = changes["loss"] = pick(rng, joint.LOSSES)
    if rng.random() < 0.3:
        b = rng.normal(size=W.shape[1]) * case.model.fit_intercept
        term = case.on_all = Term((seed, 2), stacked(W, b, omega).value)
        with_omega = lambda W, b, omega: term(stacked(W, b, omega))  # noqa: E731
        without = lambda W, b: term(stacked(W, b))  # noqa: E731
        changes["penalties"] = [*case.on_w, without if omega is None else with_omega]
    case.model = case.model.replace(**changes)
    return case


def draw_separate(seed):
    """A formulation whose terms each see one variable, and a W and an Ω that meet them."""
    rng = np.random.default_rng(seed)
    d, K = rng.integers(2, 5), rng.integers(2, 6)
    loss = pick(rng, ["squared"] * 3 + [*LOSSES])
    Xs, ys = synthetic(seed, d, rng.integers(6, 12, K), labels=loss in ("logistic", "hinge"))
    if loss == "poisson":
        ys = [1.0 + rng.poisson(np.exp(y.clip(max=2))) for y in ys]
    kind = pick(rng, [*N_WEIGHTS, mx.Ridge, mx.KMTRL, mx.KMTRL])
    options = {"loss": loss, "weighting": pick(rng, ["tasks", "rows"])}
    options |= pick(
        rng,
        [{}] * 4
        + [{"nonnegative": True}, {"fit_intercept": False}, {"shared": mx.Shared(0.2, 0.5)}],
    )
    on_w, on_omega = [Term((seed, 0), rng.uniform(0.05, 0.5, (d, K)))], []
    anchors = [on_w[0].anchor, None]
    if kind in (mx.KMTRL, mx.MTFL):
        side = K if kind is mx.KMTRL else d
        root = rng.normal(size=(side, 2 * side))
        on_omega = [Term((seed, 1), root @ root.T / np.sum(root**2), symmetric=True)]
        anchors[1] = on_omega[0].anchor
        on_w, on_omega = pick(rng, [([], on_omega)] * 3 + [(on_w, on_omega), (on_w, [])])
        options |= {"epsilon": pick(rng, [0, 0, 0, 0.01])}
    terms = {"penalties": on_w} | ({"constraints": on_omega} if on_omega else {})
    model = kind(*[WEIGHT] * N_WEIGHTS[kind], **terms, **options)
    return Case(model, Xs, ys, on_w, on_omega, options), anchors


def reference(case):
    """The problem in plain CVXPY with the terms' plain spelling."""
    model, K, d = case.model, len(case.Xs), case.Xs[0].shape[1]
    V, u, omega = cp.Variable((d, K)), cp.Variable(K), None
    W, b, items = V, u if model.fit_intercept else np.zeros(K), []
    items += [V >= 0] * model.nonnegative
    if model.shared:
        w0 = cp.Variable((d, 1))
        W, b = V + w0 @ np.ones((1, K)), u + cp.Variable()
        items += [model.shared.alpha / 2 * cp.sum_squares(w0)]
        items += [model.shared.intercept / 2 * cp.sum_squares(u)]
    if model.loss in LOSSES:
        for k, (X, y) in enumerate(zip(case.Xs, case.ys, strict=True)):
            share = len(y) * K / sum(map(len, case.ys)) if model.weighting == "rows" else 1
            items += [share * LOSSES[model.loss](X, y, W[:, k], b[k])]
    else:
        items += joint.plain_loss(model, mx.TaskData.from_arrays(case.Xs, case.ys), W, b)
    if type(model) in PENALTIES:
        items += [WEIGHT * PENALTIES[type(model)](V)]
    else:
        A = V if type(model) is mx.KMTRL else V.T
        side = A.shape[1]
        A = cp.vstack([A, np.sqrt(model.epsilon) * np.eye(side)]) if model.epsilon else A
        omega = cp.Variable((side, side), symmetric=True)
        T = cp.Variable((A.shape[0],) * 2, symmetric=True)
        items += [cp.bmat([[omega, A.T], [A, T]]) >> 0, cp.trace(omega) == 1]
        items += [WEIGHT / 2 * (cp.sum_squares(V) + cp.trace(T))]
    return as_problem(items + plain_items(case, W, b, omega))


def plain_items(case, W, b, omega):
    pairs = [(term, W) for term in case.on_w] + [(term, omega) for term in case.on_omega]
    pairs += [(case.on_all, stacked(W, b, omega))] if case.on_all else []
    return [item for term, x in pairs for item in dataclasses.replace(term, awkward=False)(x)]


def as_problem(items):
    constraints = [item for item in items if isinstance(item, cp.Constraint)]
    costs = [item for item in items if not isinstance(item, cp.Constraint)]
    return cp.Problem(cp.Minimize(sum(costs)), constraints)


def optimum(problem, tol=1e-9):
    """Clarabel's optimal value, or None unless it reaches `tol`."""
    try:
        problem.solve("CLARABEL", tol_gap_abs=tol, tol_gap_rel=tol, tol_feas=tol)
    except Exception:  # CVXPY itself cannot take every expression that it lets one write.
        return None
    # The solver's own value: CVXPY evaluates some atoms badly at the edge of their domains.
    return problem.solution.opt_val if problem.status == "optimal" else None


def violation(case, solution):
    """The least distance from the answer's W, b and Ω to some that meet the terms, or None."""
    W, b = cp.Variable(solution.W.shape), cp.Variable(len(solution.b))
    distance, omega = cp.norm_inf(W - solution.W) + cp.norm_inf(b - solution.b), None
    if isinstance(case.model, mx.KMTRL | mx.MTFL):
        omega = cp.Variable(solution.omega.shape, symmetric=True)
        distance += cp.norm_inf(omega - solution.omega)
    terms = as_problem(plain_items(case, W, b, omega))
    # A weight of 0 would keep the penalties' domains too, but near their edges an epigraph variable
    # is huge, and Clarabel stops short. What is not DCP only says that a power's base is positive.
    domains = [each for each in terms.objective.expr.domain if each.is_dcp()]
    return optimum(cp.Problem(cp.Minimize(distance), terms.constraints + domains))


def trial(seed, method="auto"):
    """What came of one seed: one of `FAULTS`, or how well it was solved; and the details."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        case = draw(seed)
        try:
            best = optimum(reference(case))
        except (ValueError, NotImplementedError):
            best = None
        if best is None:
            return "no reference", ""
        try:
            solution = mx.solve(case.model, mx.TaskData.from_arrays(case.Xs, case.ys), method)
        except Exception as error:
            fault = "wrong refusal" if isinstance(error, mx.InputError) else "traceback"
            return fault, f"{case}: {error!r}"
        details = f"{case}: {solution.lower_bound} ≤ {best} ≤ {solution.objective}"
        size = max(abs(best), 0.1)
        if solution.proved and solution.lower_bound > best + BOUND_ERROR * size:
            return "false bound", details
        if not solution.converged:
            return "unconverged", details
        if (violation(case, solution) or 0) > AGREE:
            return "broken constraint", details
        if abs(solution.objective - best) > AGREE * size:
            return "wrong optimum", details
        return "proved" if solution.proved else "converged without a proof", details
