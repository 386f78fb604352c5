"""The nearest task covariance that meets the orders: Step 3 in Section III-D of Lin and Zhou.

minimise    ‖Ω − Ω̂‖²
subject to  Ω ⪰ 0,  tr Ω = 1,  Ω[i₁, j₁] ≥ Ω[i₂, j₂] + c  for each order (i₁, j₁, i₂, j₂)

In mtrlcvx:

    estimate = np.array([[4, 1, 3], [1, 2, 0], [3, 0, 4]]) / 10
    mx.project_omega(estimate, [mx.Order((0, 1), (0, 2), margin=0.05)])
"""

from collections.abc import Sequence

import cvxpy as cp
import numpy as np


def formulate(estimate: np.ndarray, orders: Sequence = (), c: float = 1e-4) -> cp.Problem:
    omega = cp.Variable(estimate.shape, PSD=True, name="omega")
    ordered = [omega[i1, j1] >= omega[i2, j2] + c for i1, j1, i2, j2 in orders]
    distance = cp.sum_squares(omega - estimate)
    return cp.Problem(cp.Minimize(distance), [cp.trace(omega) == 1, *ordered])


if __name__ == "__main__":
    problem = formulate(np.array([[4, 1, 3], [1, 2, 0], [3, 0, 4]]) / 10, [(0, 1, 0, 2)], c=0.05)
    # SCS gives Ω itself to this accuracy. An interior-point method gives only the distance so.
    print(f"optimum {problem.solve(cp.SCS, eps=1e-10):.6f}")
    print(problem.var_dict["omega"].value.round(4))
