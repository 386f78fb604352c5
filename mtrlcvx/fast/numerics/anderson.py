"""Anderson acceleration of a fixed-point iteration."""

import numpy as np
from scipy.linalg import lapack

from ...data import Array


class Anderson:
    """Extrapolate from the last few steps, and retreat to the plain step when that did worse."""

    def __init__(self, size: int, memory: int = 10) -> None:
        self.images, self.residuals = np.empty((2, memory, size))
        self.gram = np.zeros((memory, memory))
        self.reset()

    def reset(self) -> None:
        """Forget the past steps, because the iteration has changed."""
        self.count = 0
        self.last: tuple[Array, Array, float] | None = None

    def step(self, image: Array, residual: Array) -> Array:
        """The next point, given the last one's image and its residual in the iteration's metric."""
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
        self.gram[slot, :used] = self.gram[:used, slot] = residuals @ residuals[slot]
        # The second term keeps a drift with an almost constant residual from being thrown far.
        self.gram[slot, slot] += 1e-10 * self.gram[slot, slot] + 1e-8 * size
        _, weights, failed = lapack.dposv(self.gram[:used, :used], residuals @ residual)
        return image if failed else image - weights @ self.images[:used]
