"""Use the estimators with scikit-learn's tools. The task's name is a column of X."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mtrlcvx as mx

# Five synthetic clinics, in which a dose works more or less well and height does not matter.
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal([10, 50, 170], [3, 12, 9], (200, 3)), columns=["dose", "age", "height"])
clinic = rng.integers(5, size=200)
X["clinic"] = np.array(list("ABCDE"))[clinic]
y = (0.5 + 0.3 * clinic) * (X["dose"] - 10) - 0.1 * X["age"] + rng.normal(size=200)

# Plain KFold could leave a clinic out of a training set. This one splits within each clinic.
folds = mx.WithinTaskKFold("clinic", n_splits=3)
default = mx.MultiTaskRegressor(task_column="clinic")
print(f"R² of the default model: {cross_val_score(default, X, y, cv=folds).mean():.2f}")

# In a pipeline, pass the task column through, and keep the columns' names.
scaler = make_column_transformer(
    (StandardScaler(), ["dose", "age", "height"]),
    remainder="passthrough",
    verbose_feature_names_out=False,
).set_output(transform="pandas")
pipeline = make_pipeline(scaler, mx.MultiTaskRegressor(mx.L21(), task_column="clinic"))
search = GridSearchCV(pipeline, {"multitaskregressor__model__alpha": [0.05, 0.5, 5]}, cv=folds)
print(f"R² of the ℓ2,1 model: {search.fit(X, y).best_score_:.2f}, at {search.best_params_}")

importances = permutation_importance(search, X, y, n_repeats=3, random_state=0).importances_mean
print("What R² loses when a column is shuffled")
print(pd.Series(importances, X.columns).round(2).to_string())

# The classifier is used in the same way, with any two labels.
outcome = np.where(y > y.median(), "better", "worse")
classifier = mx.MultiTaskClassifier(task_column="clinic")
auc = cross_val_score(classifier, X, outcome, cv=folds, scoring="roc_auc").mean()
print(f"AUC of the default classifier: {auc:.2f}")
