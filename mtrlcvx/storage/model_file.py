"""The model file: a fitted estimator as a ZIP archive of JSON and NumPy arrays, with no pickle."""

import json
import zipfile
import zlib
from dataclasses import replace
from importlib.metadata import version
from os import PathLike
from typing import Any

import numpy as np

from ..errors import InputError
from ..estimators.parameters import Unsaved
from ..estimators.state import from_state
from ..models import KMTRL, MTRL
from .kinds import MANIFEST, MODEL
from .plain_data import is_plain, pack, unpack
from .staging import atomic

FORMAT = 2
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError),
    *(AttributeError, LookupError, TypeError, ValueError),
)


def save_model(estimator: Any, path: str | PathLike[str], *, overwrite: bool = False) -> None:
    """Save a fitted `MultiTaskRegressor` or `MultiTaskClassifier`.

    The file keeps the names, the preprocessing, the parameters, the solution with its certificate,
    and the posterior. It never holds code: a model with your own terms or constraints still
    predicts when loaded, but its ``model_`` is None, and they must be set again before a refit.
    A file that is not a model is replaced only with `overwrite`.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> fitted = mx.MultiTaskRegressor(mx.Ridge(1e-6)).fit([[0], [1], [2]], [1, 3, 5])
    >>> path = getfixture("tmp_path") / "line.mtrl"
    >>> save_model(fitted, path)
    >>> load_model(path).predict([[3]]).round(3)
    array([7.])
    """
    if not hasattr(estimator, "encoder_"):
        raise InputError("Only a fitted MultiTaskRegressor or MultiTaskClassifier can be saved.")
    MODEL.check(path, overwrite)
    arrays: dict[str, Any] = {}
    manifest = {
        "format": FORMAT,
        "written_by": f"mtrlcvx {version('mtrlcvx')}",
        **_record(estimator, arrays),
    }
    with atomic(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
        manifest["checksum"] = _checksum(manifest, archive)
        archive.writestr(MANIFEST, json.dumps(manifest), zipfile.ZIP_DEFLATED)


def load_model(path: str | PathLike[str], *, plain: bool = False) -> Any:
    """Load the fitted estimator that `save_model` or ``mtrlcvx fit --out`` wrote.

    With `plain`, it lacks `score` and scikit-learn's other methods, and loads much sooner.
    """
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            manifest = json.loads(bytes(archive[MANIFEST]))
            if manifest["format"] <= FORMAT:
                estimator = _estimator(manifest, archive, plain)
                _check_whole(estimator, manifest, archive.zip)
                return estimator
    except FileNotFoundError as error:
        raise InputError(f"There is no file {path}.") from error
    except DAMAGE as error:
        raise InputError(f"{path} is cut short or damaged, or is not a model file.") from error
    raise InputError(
        f"{path} has format {manifest['format']}, from {manifest.get('written_by')}, and this "
        f"release reads up to format {FORMAT}. Upgrade mtrlcvx."
    )


def _checksum(manifest: dict[str, Any], archive: zipfile.ZipFile) -> int:
    """The archive checks each member by itself. This checks that they belong together."""
    arrays = {each.filename: each.CRC for each in archive.infolist() if each.filename != MANIFEST}
    return zlib.crc32(json.dumps([manifest | {"checksum": 0}, arrays], sort_keys=True).encode())


def _check_whole(estimator: Any, manifest: dict[str, Any], archive: Any) -> None:
    if "checksum" in manifest:
        is_whole = manifest["checksum"] == _checksum(manifest, archive)
    else:
        fits = [each.solution_ for each in getattr(estimator, "pairs_", {0: estimator}).values()]
        n_features = len(estimator.encoder_.names)
        is_whole = all((*s.W.shape, *s.b.shape) == (n_features, *[len(s.names)] * 2) for s in fits)
    if not is_whole:
        raise ValueError("Its parts do not belong together.")


def _record(estimator: Any, arrays: dict[str, Any]) -> dict[str, Any]:
    """The manifest's entries for one estimator. A classifier's pairs are estimators too."""
    solution, model = getattr(estimator, "solution_", None), getattr(estimator, "model_", None)
    if solution is not None:
        account = [
            entry if is_plain(entry.statement) else replace(entry, statement=str(entry.statement))
            for entry in solution.account
        ]
        solution = replace(solution, account=account)
    parameters = estimator.parameters | {"progress": False, "schema": None}
    parts = {
        "estimator": estimator.to_state(),
        "model": model if is_plain(model) else None,
        "solution": solution,
        "posterior": getattr(estimator, "posterior_", None),
        "parameters": {k: v if is_plain(v) else Unsaved(repr(v)) for k, v in parameters.items()},
    }
    pairs = [_record(pair, arrays) for pair in getattr(estimator, "pairs_", {}).values()]
    return {name: pack(part, arrays) for name, part in parts.items()} | {"pairs": pairs}


def _estimator(record: dict[str, Any], arrays: Any, plain: bool) -> Any:
    names = "estimator", "model", "solution", "posterior", "parameters"
    parts = {name: unpack(record.get(name), arrays) for name in names}
    if record.get("format") == 1:
        parts["estimator"]["attributes"]["predates_posterior_"] = True
        parts["parameters"] = _parameters_of_format_1(parts["model"])
    estimator = from_state(*parts.values(), plain=plain)
    if pairs := [_estimator(pair, arrays, plain) for pair in record.get("pairs", ())]:
        estimator.pairs_ = {tuple(pair.labels_): pair for pair in pairs}
    return estimator


def _parameters_of_format_1(model: Any) -> dict[str, Any]:
    """Such a file has only the tuned model. One of the default's kind stands for the default."""
    if model is None:
        return {"model": Unsaved("a model with terms of your own")}
    if type(model) in (MTRL, KMTRL) and model.shared and model.weighting == "rows":
        return {"loss": model.loss, "knowledge": getattr(model, "constraints", ())}
    return {"model": model}
