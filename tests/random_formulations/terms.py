"""Random convex terms on a matrix, composed from CVXPY's atoms.

A term is drawn around an anchor, a value of the matrix that lies strictly inside its inequalities
and its atoms' domains, so every problem is feasible. It has two spellings of the same function.
The plain one is well scaled, and is what the reference solves. The awkward one has scales from
1e-4 to 1e6, Parameters, and pieces that are empty or cancel.
"""

from dataclasses import dataclass, field

import cvxpy as cp
import numpy as np
from scipy import sparse


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def linear_maps(rng, m, n):
    """Linear maps from m × n matrices to matrices."""
    left, right, mask = rng.normal(size=(2, m)), rng.normal(size=(n, 3)), rng.normal(size=(m, n))
    rows, columns = rng.integers(m, size=4), rng.integers(n, size=4)
    order = pick(rng, "CF")
    thin = sparse.csr_array(left * (rng.random(left.shape) < 0.7) + np.eye(2, m))
    return [
        lambda x: x,
        lambda x: x.T,
        lambda x: x[: (m + 1) // 2],
        lambda x: x[:, ::-1][:, : (n + 1) // 2],
        lambda x: x[::2, -2:],
        lambda x: x[rows, :],
        lambda x: cp.reshape(x[rows, columns], (2, 2), order=order),
        lambda x: cp.reshape(x, (n, m), order=order),
        lambda x: left @ x,
        lambda x: thin @ x,
        lambda x: x @ right,
        lambda x: cp.multiply(mask, x),
        lambda x: cp.multiply(mask[:, :1], x),
        lambda x: x / (1 + mask[0] ** 2),
        lambda x: x - mask[0],
        lambda x: x - 0.5 * x[:, :1],
        lambda x: x - 0.5 * x[0],
        lambda x: x - cp.mean(x, axis=1, keepdims=True) if n > 1 else -x,
        lambda x: x + cp.sum(x, axis=0, keepdims=True),
        lambda x: cp.diff(x, axis=0) if m > 1 else -x,
        lambda x: cp.cumsum(x, axis=1),
        lambda x: cp.hstack([x, 2 * x[:, :1]]),
        lambda x: cp.vstack([x[:1], -x]),
        lambda x: cp.kron(np.array([[1.0], [-2.0]]), x),
        lambda x: cp.diag(x[0]),
        lambda x: cp.outer(x[0], right[0, :2]),
        lambda x: cp.transpose(cp.reshape(x, (m, 1, n), order=order), (2, 0, 1))[:, :, 0],
    ]


def flat(x):
    return cp.vec(x, order="F")


def quadratic_form(x, rng):
    root = rng.normal(size=(rng.integers(1, x.size + 2), x.size))
    return cp.quad_form(
        flat(x), cp.psd_wrap(root.T @ root) if rng.random() < 0.3 else root.T @ root
    )


def support_function(x, rng):
    y = cp.Variable(x.size)
    return cp.suppfunc(y, [cp.abs(y) <= 1])(flat(x))


def axis(rng):
    return pick(rng, [0, 1, None])


# Each atom is a convex function of a matrix x. Those in the first group have f(sx) = s f(x).
HOMOGENEOUS = {
    "abs": lambda x, rng: cp.abs(x),
    "pos": lambda x, rng: cp.pos(x),
    "neg": lambda x, rng: cp.neg(x),
    "scalene": lambda x, rng: cp.scalene(x, 0.3, 1.2),
    "maximum": lambda x, rng: cp.maximum(x, -0.5 * x, 0),
    "minimum": lambda x, rng: -cp.minimum(x, 0),
    "norm1": lambda x, rng: cp.norm1(x, axis=axis(rng)),
    "norm2": lambda x, rng: cp.norm(x, 2, axis=pick(rng, [0, 1])),
    "norm2 keepdims": lambda x, rng: cp.pnorm(x, 2, axis=pick(rng, [0, 1]), keepdims=True),
    "norm_inf": lambda x, rng: cp.norm_inf(x, axis=axis(rng)),
    "fro": lambda x, rng: cp.norm(x, "fro"),
    "induced 1": lambda x, rng: cp.norm(x, 1),
    "induced inf": lambda x, rng: cp.norm(x, "inf"),
    "pnorm": lambda x, rng: cp.pnorm(x, pick(rng, [1.5, 3, 4])),
    "mixed_norm": lambda x, rng: cp.mixed_norm(x, 2, pick(rng, [1, 2, "inf"])),
    "normNuc": lambda x, rng: cp.normNuc(x),
    "sigma_max": lambda x, rng: cp.sigma_max(x),
    "max": lambda x, rng: cp.max(x, axis=axis(rng)),
    "min": lambda x, rng: -cp.min(x, axis=axis(rng)),
    "ptp": lambda x, rng: cp.ptp(x),
    "cummax": lambda x, rng: cp.cummax(flat(x)),
    "sum_largest": lambda x, rng: cp.sum_largest(cp.abs(x), min(2, x.size)),
    "sum_smallest": lambda x, rng: -cp.sum_smallest(x, min(2, x.size)),
    "dotsort": lambda x, rng: cp.dotsort(cp.norm(x, 2, axis=1), rng.random(x.shape[0])),
    "cvar": lambda x, rng: cp.cvar(flat(x), 0.6),
    "tv": lambda x, rng: cp.tv(cp.hstack([flat(x), np.zeros(1)])),
    "std": lambda x, rng: cp.std(x),
    "linear": lambda x, rng: cp.multiply(rng.normal(size=x.shape), x),
    "sum over a tuple": lambda x, rng: cp.abs(cp.sum(x, axis=(1,))),
    "power 1": lambda x, rng: cp.power(x, 1),
}
ANYWHERE = {
    "square": lambda x, rng: cp.square(x),
    "sum_squares": lambda x, rng: cp.sum_squares(x),
    "squared norms": lambda x, rng: cp.square(cp.norm(x, pick(rng, [1, 2]), axis=1)),
    "squared hinge": lambda x, rng: cp.square(cp.pos(x)),
    "quad_form": quadratic_form,
    "quad_over_lin": lambda x, rng: cp.quad_over_lin(x, 2.0),
    "var": lambda x, rng: cp.var(x),
    "power of abs": lambda x, rng: cp.power(cp.abs(x), pick(rng, [1.5, 2, 3])),
    "power 4": lambda x, rng: cp.power(x, 4),
    "huber": lambda x, rng: cp.huber(x, pick(rng, [0.3, 1, np.array([0.5])])),
    "logistic": lambda x, rng: cp.logistic(x),
    "exp": lambda x, rng: cp.exp(x),
    "log_sum_exp": lambda x, rng: cp.log_sum_exp(x, axis=axis(rng)),
    "suppfunc": support_function,
}
POSITIVE = {
    "log": lambda x, rng: -cp.log(x),
    "log1p": lambda x, rng: -cp.log1p(x),
    "entr": lambda x, rng: -cp.entr(x),
    "inv_pos": lambda x, rng: cp.inv_pos(x),
    "sqrt": lambda x, rng: -cp.sqrt(x),
    "power": lambda x, rng: cp.power(x, pick(rng, [-0.5, 1.5, 3])),
    "power cone": lambda x, rng: cp.power(x, 1.7, approx=False),
    "kl_div": lambda x, rng: cp.kl_div(x, 0.7),
    "rel_entr": lambda x, rng: cp.rel_entr(0.7, x),
    "xexp": lambda x, rng: cp.xexp(x),
    "geo_mean": lambda x, rng: -cp.geo_mean(flat(x)[:3]),
    "harmonic_mean": lambda x, rng: -cp.harmonic_mean(flat(x)[:3]),
    "inv_prod": lambda x, rng: cp.inv_prod(flat(x)[:2]),
    "quad over a variable": lambda x, rng: cp.quad_over_lin(x, x[0, 0]),
}
DEFINITE = {
    "lambda_max": lambda x, rng: cp.lambda_max(x),
    "lambda_min": lambda x, rng: -cp.lambda_min(x),
    "lambda_sum_largest": lambda x, rng: cp.lambda_sum_largest(x, min(2, x.shape[0])),
    "trace": lambda x, rng: cp.trace(x),
    "log_det": lambda x, rng: -cp.log_det(x),
    "tr_inv": lambda x, rng: cp.tr_inv(x),
    "matrix_frac": lambda x, rng: cp.matrix_frac(rng.normal(size=x.shape[0]), x),
    "von_neumann_entr": lambda x, rng: -cp.von_neumann_entr(x),
}
ATOMS = HOMOGENEOUS | ANYWHERE | POSITIVE | DEFINITE
ATTRIBUTES = [{}, {"nonneg": True}, {"nonpos": True}, {"bounds": [-0.3, 0.5]}]
SQUARE_ATTRIBUTES = [{"symmetric": True}, {"PSD": True}, {"diag": True}]


def value(expression):
    found = expression.value
    return found.toarray() if sparse.issparse(found) else np.asarray(found)


@dataclass
class Term:
    """A function of one matrix, as a user would pass it. The same seed gives the same function."""

    seed: tuple
    anchor: np.ndarray = field(repr=False)
    symmetric: bool = False
    awkward: bool = True

    def __call__(self, matrix, *, gain=1.0):
        """`gain` multiplies the penalties' weights, and the limits' distances from the anchor."""
        rng = np.random.default_rng(self.seed)
        self.described, self.gain = [], gain
        return [item for at in range(rng.integers(1, 3)) for item in self._piece(matrix, rng, at)]

    def _piece(self, matrix, rng, at):
        name = pick(rng, [*ATOMS, *["equation", "inequality", "semidefinite"] * 4])
        role = pick(rng, ["penalty"] * 5 + ["limit"] * 4 + ["slack limit", "zero", "indicator"])
        scale = pick(rng, [1, 1, 1, 1e-4, 1e-2, 1e2, 1e4, 1e6])
        self.described.append(f"{name} as {role} × {scale:g}")
        scale = scale if self.awkward else 1
        # The same steps are applied to the matrix and to the anchor.
        x, known = matrix, cp.Constant(self.anchor)
        if name in DEFINITE or name == "semidefinite":
            steps = [self._symmetric_map(rng)]
        else:
            steps = [None] * rng.integers(1, 3)
        for step in steps:
            step = step or pick(rng, linear_maps(rng, *x.shape))
            x, known = step(x), cp.Constant(value(step(known)))
        known, items = known.value, []
        if name in DEFINITE or name == "semidefinite":
            shift = (0.3 - np.linalg.eigvalsh(known)[0]) * np.eye(len(known))
            x, known = x + shift, known + shift
        else:
            x = x + self._cancelling(x, rng)
            if rng.random() < 0.15:
                own = self._own_variable(x.shape, rng, f"own{self.seed[-1]}{at}")
                x, items = x - own, [0.3 * cp.sum_squares(own)]
            if name in POSITIVE:
                x, known = x + (0.5 - known), np.full(known.shape, 0.5)
        items += self._nothing(matrix, rng)
        if name == "equation":
            return [*items, scale * x[0, :2] == scale * known[0, :2]]
        if name == "inequality":
            limits = np.where(rng.random(known.shape) < 0.9, known + 0.1, 1e3)
            return [*items, scale * x <= scale * limits]
        if name == "semidefinite":
            return [*items, scale * x >> 0]

        atom_seed, inside = rng.integers(2**32), name in HOMOGENEOUS and rng.random() < 0.5
        atom = lambda x: ATOMS[name](x, np.random.default_rng(atom_seed))  # noqa: E731
        scaled = atom(scale * x) if inside else scale * atom(x)
        weight, as_parameter = self.gain * 10 ** rng.uniform(-2, 0), rng.random() < 0.15
        if role in ("penalty", "zero") or name == "suppfunc":
            weight = 0.0 if role == "zero" else weight / scale
            if as_parameter and self.awkward:
                weight = cp.Parameter(nonneg=True, value=weight)
            return [*items, weight * cp.sum(scaled)]
        level = value(atom(cp.Constant(known)))
        if rng.random() < 0.5:
            scaled, level = cp.sum(scaled), level.sum()
        limit = scaled <= scale * (level + (1e3 if role == "slack limit" else weight))
        if role == "indicator" and self.awkward:
            return [*items, cp.transforms.indicator([limit])]
        return [*items, limit]

    def _symmetric_map(self, rng):
        m, n = self.anchor.shape
        left, side = rng.normal(size=(rng.integers(2, m + 1), m)), min(m, n)
        if not self.symmetric:
            return lambda x: x[:side, :side] + x[:side, :side].T
        return pick(rng, [lambda x: x, lambda x: x[1:, 1:], lambda x: left @ x @ left.T])

    def _own_variable(self, shape, rng, name):
        attributes = pick(rng, ATTRIBUTES + SQUARE_ATTRIBUTES * (shape[0] == shape[1] > 1))
        unit = pick(rng, [1, 1, 1e-3, 1e4])
        unit = unit if self.awkward and "bounds" not in attributes else 1
        self.described.append(f"own {attributes} × {unit:g}")
        return unit * cp.Variable(shape, name=name, **attributes)

    def _cancelling(self, x, rng):
        """0, now and then written so that it is 0 only up to rounding."""
        rotation = np.linalg.qr(rng.normal(size=(x.shape[0],) * 2))[0]
        zeros = [rotation.T @ (rotation @ x) - x, 0.1 * x + 0.2 * x - 0.3 * x, 0 * x]
        zero, wanted = pick(rng, zeros), rng.random() < 0.15
        return zero if wanted and self.awkward else 0

    def _nothing(self, matrix, rng):
        """Now and then a piece that changes nothing."""
        left = rng.normal(size=(2, matrix.shape[0]))
        centred = cp.sum(matrix - cp.mean(matrix, axis=1, keepdims=True), axis=1)
        pieces = [
            centred == 0,
            1e6 * centred <= 0,
            cp.norm(centred) <= 0.1,
            cp.sum(cp.abs(matrix[matrix.shape[0] :])),
            left @ (0.1 * matrix) + left @ (0.2 * matrix) == (0.3 * left) @ matrix,
        ]
        if self.symmetric:
            pieces += [left @ matrix @ left.T == (left @ matrix @ left.T).T, matrix == matrix.T]
        which, wanted = rng.integers(len(pieces)), rng.random() < 0.15
        if wanted:
            self.described.append(f"nothing {which}")
        return [pieces[which]] if wanted and self.awkward else []
