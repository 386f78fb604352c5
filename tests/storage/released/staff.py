"""A synthetic table of salaries. The release of format 2 wrote staff.mtrl, its default fit."""

import numpy as np
import pandas as pd


def staff():
    """Twelve offices of 45 people. The first row is the only director of the first office."""
    rng, office = np.random.default_rng(0), np.arange(12).repeat(45)
    grade = rng.choice(4, size=540, p=[0.4, 0.3, 0.2, 0.1])
    grade[:45], grade[0] = grade[:45].clip(max=2), 3
    X = pd.DataFrame({"office": office, "age": rng.normal(45, 9, 540).round(1)})
    X["hours"], X["tenure"] = rng.normal(38, 5, 540).round(1), rng.gamma(3, 3, 540).round(1)
    X["grade"] = np.array(["junior", "senior", "manager", "director"])[grade]
    salary = 30 + 12 * grade + rng.normal(0.4, 0.1, 12)[office] * X["age"] + 0.5 * X["hours"]
    return X, (salary + 5 * rng.normal(size=12)[office] + 6 * rng.normal(size=540)).round(2)
