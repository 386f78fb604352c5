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
from ..estimators import from_state
from .kinds import MANIFEST, MODEL
from .plain_data import is_plain, pack, unpack
from .staging import atomic

FORMAT = 1


def save_model(estimator: Any, path: str | PathLike[str], *, overwrite: bool = False) -> None:
    """Save a fitted `MultiTaskRegressor` or `MultiTaskClassifier`.

    The file keeps the names, the preprocessing, the model with its knowledge, and the solution
    with its certificate. It never holds code: a model with your own terms or constraints still
    predicts when loaded, but its ``model_`` is None. A file that is not a model is replaced only
    with `overwrite`.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> fitted = mx.MultiTaskRegressor(mx.Ridge(1e-6)).fit([[0], [1], [2]], [1, 3, 5])
    >>> path = getfixture("tmp_path") / "line.mtrl"
    >>> save_model(fitted, path)
    >>> load_model(path).predict([[3]]).round(3)
    array([7.])
    """
    if not hasattr(estimator, "solution_"):
        raise InputError("Only a fitted MultiTaskRegressor or MultiTaskClassifier can be saved.")
    MODEL.check(path, overwrite)
    account = [
        entry if is_plain(entry.statement) else replace(entry, statement=str(entry.statement))
        for entry in estimator.solution_.account
    ]
    arrays: dict[str, Any] = {}
    manifest = {
        "format": FORMAT,
        "written_by": f"mtrlcvx {version('mtrlcvx')}",
        "estimator": pack(estimator.to_state(), arrays),
        "model": pack(estimator.model_, arrays) if is_plain(estimator.model_) else None,
        "solution": pack(replace(estimator.solution_, account=account), arrays),
    }
    with atomic(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(MANIFEST, json.dumps(manifest), zipfile.ZIP_DEFLATED)
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load_model(path: str | PathLike[str]) -> Any:
    """Load the fitted estimator that `save_model` or ``mtrlcvx fit --out`` wrote."""
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            manifest = json.loads(bytes(archive[MANIFEST]))
            if manifest["format"] <= FORMAT:
                parts = (manifest[name] for name in ("estimator", "model", "solution"))
                return from_state(*(unpack(part, archive) for part in parts))
    except FileNotFoundError as error:
        raise InputError(f"There is no file {path}.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is cut short or damaged, or is not a model file.") from error
    raise InputError(
        f"{path} has format {manifest['format']}, from {manifest.get('written_by')}, and this "
        f"release reads up to format {FORMAT}. Upgrade mtrlcvx."
    )
