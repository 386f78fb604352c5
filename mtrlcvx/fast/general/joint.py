"""The terms that see several variables, as one program over x = (Ω, the components of W, b).

A loss that has only a CVXPY form is one more such term, a function of the scores x·wₖ + bₖ. Every
constraint of the problem joins the program, so that one strictly feasible point serves them all.
Ridges and penalties with a prox stay outside, on their own nodes.

The loss's node profiles b out, which it cannot do once another term sees b. The squared loss then
splits exactly, with mₖ the weight of task k's rows and x̄ₖ, ȳₖ their means:

    L(W, b) = min over b′ of L(W, b′) + Σ mₖ (x̄ₖ·wₖ + bₖ − ȳₖ)².

Only the last sum joins the program. Any other loss joins it whole.

The dual bound needs the multipliers' slope in each variable to be cancelled. Ω and most components
are *held*: by Ω's trace, by the loss's node, or by a penalty with a known conjugate. In the others,
and in b, which are *free*, `minorants` makes the slope 0, as in a term's own variables.

W holds the coefficients, of d features by K tasks, b the intercepts, and Ω the tasks' covariance.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse

from ...compiler.affine import Affine, picking
from ...compiler.functions import Zero
from ...compiler.packing import packing
from ...compiler.program import Block, Program
from ...data import Array
from ...errors import NotCompiled
from ...models.problem import Problem
from ...terms import SquaredLoss, SquaredNorm
from ...terms.cvxpy_form import Form, call_jointly, call_loss, call_on_w, penalty_name
from ...terms.cvxpy_types import Expression
from ...terms.joint import Variables
from ...terms.protocols import Norm, PenaltyLike, Proximable
from ..duality import Conjugable
from ..loss import ProfiledLoss, profile_loss
from ..loss.profiled import ConstantLoss
from ..loss.scales import score_lengths
from .component_terms import is_constraint
from .nodes import flat, unflat

if TYPE_CHECKING:
    from ...compiler.compile import Given


def holds_intercepts(problem: Problem) -> bool:
    """Whether b is a variable of the program, and so is not profiled out."""
    is_seen = not problem.has_numpy_loss or any(term.sees("b") for term in problem.joint)
    return problem.fit_intercept and is_seen


def holds_loss(problem: Problem) -> bool:
    """Whether the whole loss is compiled."""
    return not problem.has_numpy_loss or (holds_intercepts(problem) and not problem.loss.quadratic)


def loss_outside(problem: Problem) -> ProfiledLoss:
    """What is left of the loss for its own node: all of it, unless the program takes a part."""
    if holds_loss(problem):
        return ConstantLoss(0.0, 0.0, np.zeros(problem.data.n_tasks))
    if holds_intercepts(problem):
        problem = replace(problem, intercept_ridge=0.0)
    return profile_loss(problem)


class StandIn(NamedTuple):
    """`weight` times a loss with a NumPy form, about as curved as the problem's own.

    It only sets the first iterate and the step sizes.

    Attributes
    ----------
    scores : array of K
        Each task's first mean score.
    length, null_loss : float
        A typical change in the scores, and about what it costs.
    """

    loss: ProfiledLoss
    null_loss: float
    weight: float = 1.0
    scores: Array = np.empty(0)
    length: float = 1.0


@np.errstate(all="ignore")
def stand_in(problem: Problem, outside: ProfiledLoss) -> StandIn:
    """A `StandIn`: the loss itself if it has a NumPy form, and else least squares.

    That is weighted to have the loss's second difference at scores that are constant in each task.
    """
    loss, zeros = problem.loss, np.zeros(problem.data.n_tasks)
    means, scatter = problem.data.target_moments()
    scores = zeros if loss.binary else np.nan_to_num(loss.link(means), posinf=0, neginf=0)
    lengths = score_lengths(loss, problem.data)
    if problem.has_numpy_loss:
        own = profile_loss(problem) if holds_loss(problem) else outside
        return StandIn(own, problem.null_loss, 1.0, scores, float(np.sqrt(np.mean(lengths**2))))
    rows = problem.data.as_rows()
    at_zero, at_means = (_loss_at(problem, each[rows.task]) for each in (zeros, scores))
    if np.isfinite(at_zero) and not at_means - at_zero <= abs(at_zero):  # It hides a link.
        scores, lengths, at_means = zeros, zeros + 1, at_zero
    step = lengths[rows.task] * np.random.default_rng(0).choice([-1.0, 1.0], rows.n_rows)
    ends = sum(_loss_at(problem, scores[rows.task] + way) for way in (step, -step))
    squared = float(problem.costs @ step**2)
    weight = (ends / 2 - at_means) / squared
    weight = weight if 1e-30 < weight < np.inf else 1.0
    factors = lengths / np.where(scatter > 0, np.sqrt(scatter / rows.mass), 1.0)
    targets = scores[rows.task] + (rows.y - means[rows.task]) * factors[rows.task]
    squares = replace(problem, data=replace(rows, y=targets), loss=SquaredLoss())
    length = float(np.sqrt(np.mean(lengths**2)))
    return StandIn(profile_loss(squares), weight * squared, weight, scores, length)


class ComponentSplit(NamedTuple):
    """A component's terms: those that keep their nodes, and those that the program takes.

    `repeated` are constraints among the first, which the program must meet as well.
    """

    outside: list[PenaltyLike]
    compiled: list[PenaltyLike]
    repeated: list[PenaltyLike]
    is_free: bool


def split_terms(problem: Problem) -> dict[str, ComponentSplit]:
    """Sort each component's terms. A constraint keeps its prox only for its conjugate's sake."""
    splits, omega = {}, problem.omega
    # A norm's conjugate is finite only on a ball. Slopes are scaled into that towards the slope 0,
    # which is a minorant's only if the program has a known lower limit.
    norms_hold = holds_loss(problem) and _is_nonnegative(problem)
    for name, terms in problem.components.items():
        outside: list[PenaltyLike] = []
        compiled: list[PenaltyLike] = []
        repeated: list[PenaltyLike] = []
        for term in terms:
            if type(term) is SquaredNorm:
                outside.append(term)
            elif not isinstance(term, Proximable):
                compiled.append(term)
            elif not is_constraint(term, problem.shape):
                outside.append(term)
            elif not repeated and _has_finite_conjugate(term, problem.shape):
                outside.append(term)
                repeated.append(term)
            else:
                compiled.append(term)
        is_held = omega is not None and omega.component == name and omega.weight > 0
        able = (term for term in outside if norms_hold or not isinstance(term, Norm))
        is_held = is_held or any(_has_finite_conjugate(term, problem.shape) for term in able)
        if is_held or not holds_loss(problem):
            splits[name] = ComponentSplit(outside, compiled, repeated, is_free=False)
        else:
            splits[name] = ComponentSplit([], list(terms), [], is_free=True)
    return splits


class JointTerms:
    """The program, and where each variable lies in its x.

    x is svec(KΩ), then the held and the free components over `units`, then c. The intercepts are
    b = scores + b_unit · c − x̄ₖ·wₖ, so that c is near 0 and does not move with W. The first block
    is the copy of the components that the loss's node sees, and the second is Ω ⪰ 0, if any.

    Attributes
    ----------
    program : Program
    spans : dict
        Each component's entries of x, by its name.
    n_omega, n_held : int
        The number of entries of x that stand for Ω, and for Ω and the held components.
    """

    def __init__(
        self, problem: Problem, units: Array, scores: Array, b_unit: float, on_omega: Program | None
    ) -> None:
        self.problem, self.units, self.scores, self.b_unit = problem, units, scores, b_unit
        self.splits = splits = split_terms(problem)
        self.n_omega = 0 if problem.omega is None else packing(problem.omega.size).length
        order = sorted(splits, key=lambda name: splits[name].is_free)
        ends = self.n_omega + units.size * np.arange(len(order) + 1)
        self.spans = {name: slice(*ends[at : at + 2].tolist()) for at, name in enumerate(order)}
        self.n_held = int(ends[sum(not split.is_free for split in splits.values())])
        self.b_span = slice(end := int(ends[-1]), end + len(scores) * holds_intercepts(problem))
        self.centres: Array | None = None
        if holds_intercepts(problem) and not sparse.issparse((rows := problem.data.as_rows()).X):
            self.centres = rows.mean_rows()
        parts = [self._link()]
        parts += [] if on_omega is None else [_widened(on_omega, self.b_span.stop)]
        self.program = Program.joined([*parts, *self._compiled()])

    def start(self, omega: Array, parts: Sequence[Array]) -> Array:
        """The given entries of x at svec(KΩ) and these components."""
        x = np.zeros(self.b_span.stop)
        x[: self.n_omega] = omega
        for name, part in zip(self.splits, parts, strict=True):
            x[self.spans[name]] = flat(part / self.units)
        return x

    def by_component(self, x: Array) -> list[Array]:
        """Each component's entries of a vector like x, as a matrix, in the problem's order."""
        return [unflat(x[self.spans[name]], len(self.units)) for name in self.splits]

    def parts(self, x: Array) -> list[Array]:
        return [self.units * part for part in self.by_component(x)]

    def intercepts(self, x: Array) -> Array | None:
        """b, if the program holds it."""
        if not holds_intercepts(self.problem):
            return None
        b = self.scores + self.b_unit * x[self.b_span]
        W = np.sum(self.parts(x), axis=0)
        return b if self.centres is None else b - np.vecdot(self.centres, W.T)

    def _link(self) -> Program:
        columns = np.concatenate([np.r_[self.spans[name]] for name in self.splits])
        width, units = self.b_span.stop, np.tile(flat(self.units), len(self.splits))
        link = Affine(picking(columns, width, units), np.zeros(len(columns)))
        return Program(width, np.zeros(width), blocks=[Block(Zero(), link)])

    def _compiled(self) -> Iterator[Program]:
        """The program of each term, the loss first."""
        from ...compiler.equilibration import equilibrated
        from ...compiler.reuse import compile_once

        problem = self.problem
        given, variables, mean_scores = self._variables()
        forms = [(type(problem.loss).__name__, self._loss(variables, mean_scores), -1)]
        for name, split in self.splits.items():
            for term in [*split.compiled, *split.repeated]:
                form = call_on_w(term, variables.components[name]).checked()
                if any(term is other for other in split.repeated):
                    form = form._replace(penalties=[])
                forms.append((penalty_name(term), form, -1))
        forms += [
            (penalty_name(t), call_on_w(t, variables.W).checked(), -1) for t in problem.on_sum
        ]
        forms += [(str(t), call_jointly(t, variables).checked(), t.owner) for t in problem.joint]
        for name, form, owner in forms:
            if form.penalties or form.constraints:
                try:
                    yield compile_once(form, given, name, equilibrated, owner)
                except NotCompiled as reason:
                    raise NotCompiled(f"{name} cannot be compiled, since {reason}") from reason

    def _variables(self) -> tuple[list["Given"], Variables, Expression]:
        """CVXPY's variables in the order of x, the same by name, and each task's central score."""
        import cvxpy as cp

        from ...compiler.compile import Given

        problem, given, omega = self.problem, [], None
        if problem.omega is not None:
            size = problem.omega.size
            omega = cp.Variable((size, size), symmetric=True, name="_omega")
            given.append(Given(omega, packing(size).unpacking() / size))
        parts = {name: cp.Variable(problem.shape, name=name) for name in self.splits}
        entries = sparse.diags_array(flat(self.units), format="csr")
        given += [Given(parts[name], entries, self.splits[name].is_free) for name in self.spans]
        variables = Variables(parts, cp.Constant(0 * self.scores), omega)
        if not holds_intercepts(problem):
            return given, variables, variables.b
        c = cp.Variable(len(self.scores), name="_b")
        given.append(Given(c, self.b_unit * sparse.eye_array(c.size, format="csr"), is_free=True))
        b = central = c + self.scores
        if self.centres is not None:
            b = b - cp.sum(cp.multiply(self.centres.T, variables.W), axis=0)
        return given, variables._replace(b=b), central

    def _loss(self, variables: Variables, central: Expression) -> Form:
        """The program's part of the loss, and the ridge on the intercepts if it holds them."""
        import cvxpy as cp

        problem, form = self.problem, Form([], [], [])
        if holds_loss(problem):
            rows = problem.data.as_rows()
            p = rows.score_matrix(self.centres) @ cp.vec(variables.W, order="F")
            p = p + central[rows.task]
            form = call_loss(problem.loss, p, rows.y, problem.costs, rows).checked()
        elif holds_intercepts(problem):
            data = problem.data
            if self.centres is None:
                means = data.as_rows().mean_rows()
                central = central + cp.sum(cp.multiply(means.T, variables.W), axis=0)
            masses = data.mass * data.task_scale(problem.weighting)
            form.penalties.append(masses @ cp.square(central - data.target_moments()[0]))
        if problem.intercept_ridge and holds_intercepts(problem):
            common = cp.Variable(name="_common_intercept")
            deviations = variables.b - float(self.scores.mean()) - common
            form.penalties.append(problem.intercept_ridge / 2 * cp.sum_squares(deviations))
            form.variables.append(common)
        return form


def joint_program(problem: Problem) -> Program:
    """The program in plain units. It raises NotCompiled for a term that cannot join it."""
    zeros = np.zeros(problem.data.n_tasks)
    return JointTerms(problem, np.ones(problem.shape), zeros, 1.0, None).program


def _has_finite_conjugate(term: PenaltyLike, shape: tuple[int, int]) -> bool:
    """Whether the term can cancel any small slope, as tried on a random one."""
    slope = np.random.default_rng(0).normal(size=shape)
    if isinstance(term, Norm):
        return bool(np.isfinite(term.dual_norm(slope)))
    return isinstance(term, Conjugable) and bool(np.isfinite(term.conjugate(slope)))


def _is_nonnegative(problem: Problem) -> bool:
    """Whether CVXPY's rules show that the loss and the joint penalties are never below 0."""
    import cvxpy as cp

    rows, side = problem.data.as_rows(), len(problem.knowledge.tasks)
    parts = {name: cp.Variable(problem.shape) for name in problem.components}
    given = Variables(parts, cp.Variable(rows.n_tasks), cp.Variable((side, side), symmetric=True))
    calls = [call_loss(problem.loss, cp.Variable(rows.n_rows), rows.y, problem.costs, rows)]
    calls += [call_jointly(term, given) for term in problem.joint]
    return all(Form.of(call.items, []).cost.is_nonneg() for call in calls)


def _loss_at(problem: Problem, scores: Array) -> float:
    """The CVXPY form's value at these scores, with any variables of its own at 0."""
    import cvxpy as cp

    from ...terms.cvxpy_adapter import assign, value_or_inf

    rows = problem.data.as_rows()
    items = call_loss(problem.loss, cp.Constant(scores), rows.y, problem.costs, rows).items
    cost = Form.of(items, []).cost
    for variable in cost.variables():
        assign(variable, np.zeros(variable.shape))
    return value_or_inf(cost) if cost.is_scalar() else np.inf


def _widened(program: Program, n_given: int) -> Program:
    """The same program, where further given entries follow its own."""
    width = n_given + program.width - program.n_given
    columns = np.r_[: program.n_given, n_given:width].astype(np.int32)
    cost = np.zeros(width)
    cost[columns] = program.cost
    return replace(
        program,
        n_given=n_given,
        cost=cost,
        blocks=[b._replace(map=b.map.in_columns(columns, width)) for b in program.blocks],
        cost_rows=tuple(row.in_columns(columns, width) for row in program.cost_rows),
        variables=lambda x: program.variables(x[columns]),
        evaluate=lambda x: program.value(x[columns]),
    )
