"""A first fit: from a table to predictions and a report. It writes first_fit.html here."""

import numpy as np
import pandas as pd

import mtrlcvx as mx

# A synthetic table of eight farms. Rain helps on sand and harms on clay; sun helps everywhere.
rng = np.random.default_rng(0)
farms = [f"{soil} {number}" for number in range(1, 5) for soil in ("sand", "clay")]
table = pd.DataFrame(rng.normal(size=(800, 4)), columns=["rain", "sun", "frost", "wind"])
table["farm"] = np.tile(farms, 100)
rain_effect = np.where(table["farm"].str.startswith("sand"), 2, -2)
harvest = 20 + rain_effect * table["rain"] + table["sun"] + rng.normal(size=800)

# Each farm is a task. It has only eight rows to learn from, so it must borrow from the others.
past, future = table[:64], table[64:]
regressor = mx.MultiTaskRegressor(task_column="farm").fit(past, harvest[:64])
print(f"R² on new rows: {regressor.score(future, harvest[64:]):.2f}")

print("\nEach farm's coefficients")
solution = regressor.solution_
print(pd.DataFrame(solution.W.T, solution.names, solution.feature_names).round(1))

# Nobody told it about the soils.
print("\nThe correlation of each farm with the first")
print(pd.Series(solution.correlation[0], solution.names).round(2).to_string())

# Every fit comes with a bound that no other fit of this model can beat.
print(f"\nObjective {solution.objective:.6f}, proved lower bound {solution.lower_bound:.6f}")

mx.write_report(regressor, "first_fit.html", title="Eight synthetic farms")
print("Wrote first_fit.html")
