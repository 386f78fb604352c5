"""Kernel MTRL: each task is a curve in the space of a kernel k.

    minimise    Σₖ loss(fₖ + bₖ) + (λ₁/2) Σₖ ‖fₖ‖² + (λ₂/2) Σₖₘ (Ω⁻¹)ₖₘ ⟨fₖ, fₘ⟩
    subject to  Ω ⪰ 0,  tr Ω = 1

It is the kernel form of Zhang and Yeung (2010).

By the representer theorem, the curves are sums of k(·, xᵢ) over all training rows. With the kernel
matrix G of those rows, the features k(x, rows) G^(−½) make that a linear model with the same norms.
"""

import numpy as np
from sklearn.kernel_approximation import Nystroem

import mtrlcvx as mx

# Three synthetic waves, of which the last is upside down.
rng = np.random.default_rng(0)
xs = rng.uniform(-3, 3, size=(3, 8, 1))
ys = [a * np.sin(x[:, 0]) + rng.normal(0, 0.1, 8) for a, x in zip((1, 0.8, -1), xs, strict=True)]

rows = np.vstack(xs)
features = Nystroem(gamma=2.0, n_components=len(rows), random_state=0).fit(rows)  # Exact, here.
data = mx.TaskData.from_arrays([features.transform(x) for x in xs], ys)
model = mx.MTRL(0.001, 0.003)

if __name__ == "__main__":
    print(mx.verify(model, data))
    solution = mx.solve(model, data)
    print(solution.correlation.round(2))
    print("at π/2:", solution.predict(features.transform([[np.pi / 2]])).round(2))
