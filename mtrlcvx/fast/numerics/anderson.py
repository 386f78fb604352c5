"""Anderson acceleration (type II) of a fixed-point iteration x ← T(x).

Let r be the residual T(x) − x, and let the columns of ΔT and ΔR be the last few changes in T(x) and
in r. The next point is T(x) − ΔT·γ, where γ minimises ‖r − ΔR·γ‖² plus a small Tikhonov term.

References
----------
Walker and Ni (2011), Anderson acceleration for fixed-point iterations.
Fu, Zhang and Boyd (2020), Anderson accelerated Douglas–Rachford splitting.
"""

import numpy as np
from scipy.linalg import lapack

from ...data import Array


class Anderson:
    """Extrapolates from the last `memory` steps of an iteration on vectors of this size.

    As a safeguard, a point that doubles the squared residual is dropped for the plain step.
    """

    def __init__(self, size: int, memory: int = 10) -> None:
        self.images, self.residuals = np.empty((2, memory, size))
        self.gram = np.zeros((memory, memory))
        self.products = np.zeros(memory)  # Of each change in r with the last r.
        self.reset()

    def reset(self) -> None:
        """Forget the past steps, because the iteration has changed."""
        self.count = 0
        self.last: tuple[Array, Array, float] | None = None

    def step(self, image: Array, residual: Array) -> Array:
        """The next point, from T(x) and the residual, scaled for the norm in which T contracts."""
        size, last = float(residual @ residual), self.last
        if last is not None and self.count and size > 2 * last[2]:
            self.reset()
            return last[0]
        self.last = image, residual, size
        if last is None:
            return image
        slot, used = self.count % len(self.gram), min(self.count + 1, len(self.gram))
        self.count += 1
        np.subtract(image, last[0], out=self.images[slot])
        np.subtract(residual, last[1], out=self.residuals[slot])
        residuals = self.residuals[:used]
        self.gram[slot, :used] = self.gram[:used, slot] = row = residuals @ residuals[slot]
        self.products[:used] += row  # This saves a pass over the memory, where the time goes.
        self.products[slot] = residuals[slot] @ residual
        # Where the residual hardly changes, the second term keeps γ from growing without bound.
        self.gram[slot, slot] += 1e-10 * self.gram[slot, slot] + 1e-8 * size
        _, weights, failed = lapack.dposv(self.gram[:used, :used], self.products[:used])
        return image if failed else image - weights @ self.images[:used]
