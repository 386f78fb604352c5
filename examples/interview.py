"""Interview a simulated expert about twelve synthetic shops: ``python -m examples.interview``."""

import numpy as np

import mtrlcvx as mx

# Three kinds of shop respond differently to ten features. Eight rows a shop are too few to tell.
rng = np.random.default_rng(0)
shops = [f"{kind} {number}" for number in range(1, 5) for kind in ("city", "beach", "ski")]
true_W = 0.6 * (np.tile(rng.normal(size=(10, 3)), 4) + 0.3 * rng.normal(size=(10, 12)))
Xs = rng.normal(size=(12, 8, 10))
ys = [X @ w + rng.normal(size=8) for X, w in zip(Xs, true_W.T, strict=True)]
data = mx.TaskData.from_arrays(Xs, ys, names=shops)

model = mx.MTRL(lambda1=0.01, lambda2=0.1)
expert = mx.SimulatedExpert.from_weights(true_W, shops)


def error(solution: mx.Solution) -> float:
    return float(np.linalg.norm(solution.W - true_W) / np.sqrt(len(shops)))


print("One round, step by step")
interview = mx.Interview(model, data)
for question in interview.ask(3):
    interview.answer(question, expert(question))
print(*interview.answers, interview.refit(), sep="\n")

print("\nThe first answer, as knowledge")
print(*interview.statements[:2], sep="\n")

print("\nThe error of the coefficients after 0, 10, 20, 30 and 40 answers")
for strategy in ("auto", "inconsistency", "random"):
    curve = mx.learning_curve(mx.Interview(model, data, strategy), expert, error, batch=10)
    print(f"{strategy:>13}:", *(f"{value:.2f}" for value in curve["error"]))
