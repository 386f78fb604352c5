"""Time adelie on the path in a .npz file. It runs in adelie's environment, without mtrlcvx.

It prints the seconds and the worst excess over the given objectives, at the loosest of adelie's
tolerances at which that excess is within 1e-6.
"""

import sys
import time

import adelie
import numpy as np

X, Y, alphas, objectives = (np.load(sys.argv[1])[name] for name in ("X", "Y", "alphas", "best"))
X, (n_features, n_tasks) = np.asfortranarray(X), (X.shape[1], Y.shape[1])


def timed(tol):
    start = time.perf_counter()
    state = adelie.grpnet(
        X,
        adelie.glm.multigaussian(Y),
        penalty=np.ones(n_features),
        lmda_path=alphas / (2 * n_tasks),
        tol=tol,
        early_exit=False,
        progress_bar=False,
    )
    return time.perf_counter() - start, state


for tol in np.logspace(-6, -14, 17):
    seconds, state = timed(tol)
    Ws = state.betas.toarray().reshape(-1, n_features, n_tasks)
    excess = max(
        (np.sum((X @ W + b - Y) ** 2) / len(Y) + alpha * np.linalg.norm(W, axis=1).sum()) / best - 1
        for W, b, alpha, best in zip(Ws, state.intercepts, alphas, objectives, strict=True)
    )
    if excess <= 1e-6:
        break
print(min(seconds, timed(tol)[0]), excess)
