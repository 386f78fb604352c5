"""The steps that bring the contents of an older model file up to the current format.

Each step is a pure function from one format's plain data to the next one's. It imports nothing of
the package, so no change to the package can change what an old file means.

Formats 1 and 2 stored objects under the class and field names of their release. Here such an
object is a dictionary of its fields, with its class's name under "class".
"""

from typing import Any, TypeAlias

Fields: TypeAlias = dict[str, Any]

# The classes of format 2, and their kinds in format 3. Their fields were their public arguments.
KINDS_OF_CLASSES = {
    "KMTRL": "kmtrl",
    "MTRL": "mtrl",
    "EMTRL": "emtrl",
    "MTFL": "mtfl",
    "Ridge": "ridge",
    "TraceNorm": "trace-norm",
    "L21": "l21",
    "IASO": "iaso",
    "CASO": "caso",
    "SparseLowRank": "sparse-low-rank",
    "Robust": "robust",
    "Lasso": "lasso",
    "ElasticNet": "elastic-net",
    "Dirty": "dirty",
    "RobustFeatures": "robust-features",
    "GraphRegularized": "graph",
    "Clustered": "clustered",
    "TemporalGroupLasso": "temporal-group-lasso",
    "FusedSparseGroupLasso": "fused-sparse-group-lasso",
    "Hierarchical": "hierarchical",
    "Shared": "shared",
    "SquaredLoss": "squared",
    "LogisticLoss": "logistic",
    "HingeLoss": "hinge",
    "PoissonLoss": "poisson",
    "Huber": "huber",
    "Quantile": "quantile",
    "Order": "order",
    "Similar": "similar",
    "Sign": "sign",
    "Bound": "bound",
    "Independent": "independent",
    "MustLink": "must-link",
    "Ranking": "ranking",
    "Decay": "decay",
    "EqualVariances": "equal-variances",
    "Clusters": "clusters",
    "NearPrior": "near-prior",
}

# In format 2, an MTRL or KMTRL with these fields stood for the default model.
DEFAULT_OF_FORMAT_2 = {
    "lambda1": None,
    "lambda2": None,
    "epsilon": 0,
    "weighting": "rows",
    "shared": {"class": "Shared", "alpha": None, "intercept": None},
    "nonnegative": False,
    "penalties": (),
    "fit_intercept": True,
}


def format_1_to_2(old: Fields) -> Fields:
    """Format 2 added the parameters, the posterior, pairs of classes, and some fields."""
    state, encoder, solution = old["estimator"], old["estimator"]["encoder"], old["solution"]
    n_features, n_tasks = len(solution["feature_names"]), len(solution["names"])
    if (solution["W"].shape, solution["b"].shape) != ((n_features, n_tasks), (n_tasks,)):
        raise ValueError("The coefficients do not match the names of the features and the tasks.")
    columns = [{"order": [], "decimal": None, "dayfirst": None} | c for c in encoder["columns"]]
    # The multipliers of each constraint's rows moved from its entry to the solution.
    account = [_without(entry, "row_multipliers") for entry in solution["account"]]
    multipliers = [entry["row_multipliers"] for entry in solution["account"]]
    added_to_solution = {
        "variables": {},
        "assumption": "",
        "omega_over_features": False,
        "account": account,
        "row_multipliers": [] if any(each is None for each in multipliers) else multipliers,
    }
    changed_in_state = {
        "encoder": encoder | {"columns": columns, "tasks": [], "dayfirst": None},
        "scaling": state["scaling"] | {"constant": False},
        "attributes": state["attributes"] | {"predates_posterior_": True},
    }
    return {
        "estimator": state | changed_in_state,
        "model": old["model"],
        "solution": solution | added_to_solution,
        "posterior": None,
        "parameters": {"task_column": encoder["task"]} | _parameters_for(old["model"]),
        "pairs": [],
    }


def _parameters_for(model: Fields | None) -> Fields:
    """Format 1 has only the tuned model. One of the form that its default had is the default."""
    if model is None:
        return {"model": {"class": "Unsaved", "description": "a model with terms of your own"}}
    if model["class"] in ("MTRL", "KMTRL") and model["shared"] and model["weighting"] == "rows":
        return {"loss": model["loss"], "knowledge": model.get("constraints", ())}
    return {"model": model}


def format_2_to_3(old: Fields) -> Fields:
    """Format 3 has field names of its own. The result is a `records.schema.EstimatorRecord`."""
    state, attributes = old["estimator"], old["estimator"]["attributes"]
    kinds = {"MultiTaskRegressor": "regressor", "MultiTaskClassifier": "classifier"}
    given = _without(old["parameters"], "progress", "schema")
    unsaved = {name: x["description"] for name, x in given.items() if _class_of(x) == "Unsaved"}
    parameters = {name: _calls(x) for name, x in _without(given, *unsaved).items()}
    if _is_default(given.get("model")):
        arguments = parameters["model"]["arguments"]
        kept = {"loss": arguments["loss"], "constraints": arguments.get("constraints", ())}
        parameters["model"] = {"kind": "default", "arguments": kept}
    return {
        "kind": kinds[state["estimator"]],
        "table": _table(state["encoder"]),
        "target_is_matrix": attributes["multi_output_"],
        "classes": attributes.get("labels_"),
        "notes": attributes["notes_"],
        "origin": attributes.get("origin_"),
        "from_format_1": "predates_posterior_" in attributes,
        "parameters": parameters,
        "unsaved_parameters": unsaved,
        "fit": _one_vs_one(old) if old["pairs"] else _linear_fit(old),
    }


def _is_default(model: Any) -> bool:
    return _class_of(model) in ("MTRL", "KMTRL") and all(
        model.get(name, value) == value for name, value in DEFAULT_OF_FORMAT_2.items()
    )


def _calls(value: object) -> Any:
    """The value, with each model, loss and statement as a kind and its arguments."""
    if isinstance(value, list | tuple):
        return type(value)(map(_calls, value))
    if not isinstance(value, dict):
        return value
    kind = KINDS_OF_CLASSES[value["class"]] if "class" in value else "dict"
    arguments = {name: _calls(item) for name, item in _without(value, "class").items()}
    return {"kind": kind, "arguments": arguments}


def _table(encoder: Fields) -> Fields:
    columns = [
        _renamed(
            column,
            mean="fill_value",
            flagged="has_missing_indicator",
            shares="level_shares",
            order="level_order",
            decimal="decimal_mark",
        )
        for column in encoder["columns"]
    ]
    renamed = _renamed(encoder, task="task_column", named="by_name")
    return renamed | {"columns": columns, "missing_values": []}


def _one_vs_one(old: Fields) -> Fields:
    attributes = old["estimator"]["attributes"]
    n_classes = len(attributes["labels_"])
    return {
        "kind": "one-vs-one",
        "tasks": attributes["all_tasks_"],
        "n_classes": n_classes,
        "pair_classes": [(a, b) for a in range(n_classes) for b in range(a + 1, n_classes)],
        "pairs": list(map(_linear_fit, old["pairs"])),
    }


def _linear_fit(old: Fields) -> Fields:
    state, posterior = old["estimator"], old["posterior"]
    return {
        "kind": "linear",
        "model": _calls(old["model"]),
        "solution": _solution(old["solution"]),
        "scaling": _scaling(posterior["scaling"] if posterior else state["scaling"]),
        "feature_sd": state["attributes"]["feature_spread_"],
        "log_odds_scale": state["attributes"].get("steepness_", 1.0),
        "posterior": posterior and _posterior(posterior),
    }


def _solution(old: Fields) -> Fields:
    renamed = _renamed(
        _without(old, "names", "feature_names", "account"),
        W="coefficients",
        b="intercepts",
        gap="relative_gap",
        n_iter="iterations",
    )
    return renamed | {
        "tasks": list(old["names"]),
        "features": list(old["feature_names"]),
        "softmax": False,
        "compact": None,
        "constraints": [
            _without(entry, "class") | {"statement": _calls(entry["statement"])}
            for entry in old["account"]
        ],
    }


def _scaling(old: Fields) -> Fields:
    mixed_model = None
    if old["constant"]:
        mixed_model = {
            "target_centre": old["level"],
            "intercept_offset": old["offset"],
            "task_attributes": old.get("attributes"),
            "outliers": old["outliers"],
            "task_offsets": None,
        }
    return {
        "feature_centre": old["centre"],
        "feature_transform": old["transform"],
        "target_scale": old["target_scale"],
        "task_weights": old["task_weights"],
        "mixed_model": mixed_model,
    }


def _posterior(old: Fields) -> Fields:
    """Format 2 had every variance relative to that of the noise."""
    prior, roles, kernel, noise = old["prior"], old["roles"], old["kernel"], old["noise"]
    sums, unexplained = old["moments"]["tasks"] / noise, prior["unexplained"]
    weights = sums[:, 0, 0] / old["scaling"]["task_weights"]
    kernel = kernel and _renamed(kernel, rates="inverse_length_scales", whitener="projection")
    return {
        "prior": {
            "shared_sd": prior["common"] * noise**0.5,
            "random_features": prior["varying"],
            "independent_factor": prior["own"] * noise**0.5,
            "related_factor": prior["related"] * noise**0.5,
            "omega_factor": prior["factor"],
            "omega_diagonal": 0 * weights if unexplained is None else unexplained,
            "interaction_sd": 0 * prior["common"],
            "independent_scales": 1 + 0 * weights[:, None] * prior["varying"],
            "new_independent_scales": 1.0 + 0 * prior["varying"],
            "row_sd": 0.0,
            "new_level_variances": None,
            "first_omega_variance": None,
            "kernel": kernel,
        },
        "noise": {
            "loss": _calls(old["loss"]),
            "variances": noise * old["task_noise"]["ratios"],
            "degrees_of_freedom": old["task_noise"]["freedoms"],
            "mean_weight": old["mean_weight"],
            "n_rows": old["n_rows"],
            "overdispersion": old["overdispersion"],
            "residual_quantiles": None,
            "scale": noise**0.5,
            "precisions": None,
            "unsettled": None,
        },
        "features": {
            "column": roles["source"],
            "is_indicator": roles["levels"],
            "is_random": roles["levels"] & False,
            "is_task_level": roles["constant"],
            "attribute": roles["attribute"],
            "level_rank": roles["ranks"],
            "is_two_valued": _is_0_or_1(old["moments"]["total"], old["scaling"]),
        },
        "sums": {
            "kind": "exact",
            "n_rows": (old["n_rows"] * weights / weights.sum()).round().clip(1),
            "tasks": sums.reshape(-1, sums.shape[2]),
            "total": old["moments"]["total"] / noise,
        },
        "calibration": None,
        "estimates": None,
        "log_marginal_likelihood": -old["deviance"] / 2,
        "score_variances": None,
        "new_task_shift": old["drift"],
        "format_2": {
            "shared_covariance": None,
            "tasks_differ": old["tasks_differ"],
            "directions": None,
        },
    }


def _is_0_or_1(total: Any, scaling: Fields) -> Any:
    """Which scaled features have the sums of squares of one that took only those values."""
    low = total[0, :-1] * 0
    low[1:] = -scaling["centre"] * scaling["transform"]
    high = low.copy()
    high[1:] += scaling["transform"]
    squares = total.diagonal()[:-1]
    return abs(squares - (low + high) * total[0, :-1] + low * high * total[0, 0]) < 1e-7 * squares


def _class_of(value: object) -> str | None:
    return value.get("class") if isinstance(value, dict) else None


def _renamed(fields: Fields, **new_names: str) -> Fields:
    """An object's fields without its class. Those that are not listed keep their names."""
    return {new_names.get(name, name): x for name, x in _without(fields, "class").items()}


def _without(fields: Fields, *names: str) -> Fields:
    return {name: value for name, value in fields.items() if name not in names}


STEPS = format_1_to_2, format_2_to_3
FORMAT = len(STEPS) + 1
"""The format that this release writes."""


def migrate(contents: Fields, written_format: int) -> Fields:
    """The contents of a file of any format up to `FORMAT`, in that format."""
    for step in STEPS[written_format - 1 :]:
        contents = step(contents)
    return contents
