"""Records have exactly the fields of the schema, and those mean what the schema says."""

import json
import typing
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import block_diag

import mtrlcvx as mx
from mtrlcvx.records import schema
from mtrlcvx.storage.model_file import read_record
from tests.storage.released.observations import as_json, table

RELEASED = Path(__file__).parents[1] / "storage" / "released"
FILES = sorted(RELEASED.glob("*/*.mtrl"))
EXPECTED = json.loads((RELEASED / "format_2" / "expected.json").read_text("utf-8"))


def assert_follows(value, annotation):
    """Each record within the value has the fields of its TypedDict, and no others."""
    if typing.get_origin(annotation) is list:
        assert isinstance(value, list)
        for item in value:
            assert_follows(item, *typing.get_args(annotation))
        return
    options = typing.get_args(annotation) or [annotation]
    records = [each for each in options if typing.is_typeddict(each)]
    if records and not (value is None and type(None) in options):
        (record,) = [each for each in records if each.__required_keys__ == value.keys()]
        for name, field in typing.get_type_hints(record, localns={"pd": pd}).items():
            assert_follows(value[name], field)


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_migrated_file_follows_the_schema_and_a_saved_one_reads_the_same(path, tmp_path):
    migrated = read_record(path)
    assert_follows(migrated, schema.EstimatorRecord)
    mx.save_model(mx.load_model(path, plain=True), tmp_path / "again.mtrl")
    saved = read_record(tmp_path / "again.mtrl")
    assert_follows(saved, schema.EstimatorRecord)
    for record in (migrated, saved):  # Saving spells out the arguments that were left to defaults.
        del record["parameters"]
        for fit in record["fit"].get("pairs", [record["fit"]]):
            fit.pop("model")
            # The exact sums give way to what follows from them.
            for name in ("sums", "estimates", "calibration", "format_2"):
                (fit["posterior"] or {}).pop(name, None)
    np.testing.assert_equal(as_json(saved), as_json(migrated))
    manifest = zipfile.ZipFile(tmp_path / "again.mtrl").read("model.json")
    json.loads(manifest, parse_constant=pytest.fail)  # NaN and Infinity are not JSON.


@pytest.mark.parametrize("name", ["squared", "attributes", "knowledge", "added_tasks"])
def test_the_posterior_formulas_give_the_released_predictions_and_their_errors(name):
    path, gave = RELEASED / "format_2" / f"{name}.mtrl", EXPECTED[name]["gave"]
    fit = read_record(path)["fit"]
    posterior, scaling = fit["posterior"], fit["scaling"]
    prior, noise, sums = posterior["prior"], posterior["noise"], posterior["sums"]
    random, n_tasks, p = prior["random_features"], len(sums["n_rows"]), len(prior["shared_sd"])
    total, sums, q = sums["total"], sums["tasks"].reshape(n_tasks, -1, p + 1), len(random)

    L, B, Phi = prior["independent_factor"], prior["related_factor"], prior["omega_factor"]
    omega = Phi @ Phi.T + np.diag(prior["omega_diagonal"])
    of_tasks = np.kron(np.eye(n_tasks), L @ L.T) + np.kron(omega, B @ B.T)
    C = block_diag(np.diag(prior["shared_sd"] ** 2), of_tasks)
    ZX = sums[:, :, :p].reshape(-1, p)
    H = np.block([[total[:p, :p], ZX.T], [ZX, block_diag(*sums[:, :, random])]])
    h = np.concatenate([total[:p, p], sums[:, :, p].ravel()])
    covariance = np.linalg.solve(np.eye(len(C)) + C @ H, C)

    rows = table("known")
    features = mx.load_model(path).encoder_.transform(rows[EXPECTED[name]["columns"]])[0]
    X = (features - scaling["feature_centre"]) * scaling["feature_transform"]
    X, tasks = np.insert(X, 0, 1, axis=1), list(map(fit["solution"]["tasks"].index, rows["shop"]))
    Z = np.eye(n_tasks)[tasks][:, :, None] * X[:, None, random]
    A = np.hstack([X, Z.reshape(len(X), n_tasks * q)])
    shift = scaling["mixed_model"]["target_centre"] + scaling["mixed_model"]["intercept_offset"]
    unit = scaling["target_scale"][tasks]
    std = np.sqrt(np.diag(A @ covariance @ A.T) + noise["variances"][tasks]) * unit
    np.testing.assert_allclose(std, gave["standard deviations"][:3], rtol=1e-6)
    if name != "added_tasks":  # Adding a task leaves the earlier tasks' coefficients as they were.
        np.testing.assert_allclose((A @ covariance @ h + shift) * unit, gave["known tasks"], 1e-6)
