"""The model file: an estimator or a solution as a ZIP archive of JSON and arrays, with no pickle.

The member ``model.json`` holds the format's number, a checksum and the record of either, whose
fields `mtrlcvx.records.schema` lists. Each array of that record is a member of its own.
"""

import json
import zipfile
import zlib
from importlib.metadata import version
from os import PathLike
from typing import cast

import numpy as np

from ..data import Array
from ..errors import InputError
from ..estimators.classifier import Classifier
from ..estimators.regressor import Regressor
from ..estimators.state import estimator_from, estimator_record
from ..records.schema import EstimatorRecord, SolutionRecord
from ..records.solution import solution_from, solution_record
from ..solving import Solution
from .atomic import atomic
from .kinds import MANIFEST, MODEL
from .migrations import FORMAT, migrate
from .plain_data import Json, decode, decode_formats_1_and_2, encode

# What reading a broken archive raises, and what building an estimator from the wrong fields does.
DAMAGE_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError),
    *(AttributeError, LookupError, TypeError, ValueError),
)


def save_model(
    estimator: Regressor | Classifier | Solution,
    path: str | PathLike[str],
    *,
    overwrite: bool = False,
) -> None:
    """Save a fitted estimator, or a `Solution`.

    The file keeps the names, the preprocessing, the parameters, the solution with its certificate,
    and the posterior. It never holds code: a model with your own terms or constraints still
    predicts when loaded, but its ``model_`` is None, and they must be set again before a refit. A
    solution's account keeps only the names of such terms.

    Parameters
    ----------
    estimator : MultiTaskRegressor, MultiTaskClassifier or Solution
    path : path
        Its extension is .mtrl, .model or .zip, or it has none.
    overwrite : bool
        Replace even a file that is not a model.

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> fitted = mx.MultiTaskRegressor(mx.Ridge(1e-6)).fit([[0], [1], [2]], [1, 3, 5])
    >>> path = getfixture("tmp_path") / "line.mtrl"
    >>> save_model(fitted, path)
    >>> load_model(path).predict([[3]]).round(3)
    array([7.])
    """
    record: SolutionRecord | EstimatorRecord
    if isinstance(estimator, Solution):
        kind, record = "solution", solution_record(estimator)
    elif isinstance(estimator, Regressor | Classifier) and estimator.__sklearn_is_fitted__():
        kind, record = "estimator", estimator_record(estimator)
    else:
        raise InputError(
            "Only a fitted MultiTaskRegressor or MultiTaskClassifier, or a Solution, can be saved."
        )
    MODEL.check(path, overwrite)
    arrays: dict[str, Array] = {}
    manifest: dict[str, Json] = {
        "format": FORMAT,
        "written_by": f"mtrlcvx {version('mtrlcvx')}",
        kind: encode(record, arrays),
    }
    with atomic(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
        manifest["checksum"] = _checksum(manifest, archive)
        archive.writestr(MANIFEST, json.dumps(manifest), zipfile.ZIP_DEFLATED)


def load_model(
    path: str | PathLike[str], *, plain: bool = False
) -> Regressor | Classifier | Solution:
    """Load what `save_model` or ``mtrlcvx fit --out`` wrote, in any release.

    Parameters
    ----------
    path : path
    plain : bool
        Leave out `score` and scikit-learn's other methods. That saves importing scikit-learn,
        which takes longer than loading most models.

    Returns
    -------
    MultiTaskRegressor, MultiTaskClassifier or Solution

    Examples
    --------
    >>> import mtrlcvx as mx
    >>> fitted = mx.MultiTaskClassifier(mx.Ridge(0.1, loss="logistic"))
    >>> path = getfixture("tmp_path") / "answers.mtrl"
    >>> save_model(fitted.fit([[0], [1]], ["no", "yes"]), path)
    >>> load_model(path).predict([[2]]).tolist()
    ['yes']
    """
    try:
        record = read_record(path)
        if "lower_bound" in record:
            return solution_from(cast(SolutionRecord, record))
        return estimator_from(record, plain=plain)
    except _NewerFormat:
        raise
    except FileNotFoundError as error:
        raise InputError(f"There is no file {path}.") from error
    except DAMAGE_ERRORS as error:
        raise InputError(f"{path} is cut short or damaged, or is not a model file.") from error


def load_estimator(path: str | PathLike[str]) -> Regressor | Classifier:
    """`load_model` for a command, which needs an estimator to read the columns of a table."""
    if isinstance(loaded := load_model(path, plain=True), Solution):
        raise InputError(
            f"{path} holds a Solution, which cannot read a table. Open it with mx.load_model, or "
            "save a MultiTaskRegressor or MultiTaskClassifier."
        )
    return loaded


class _NewerFormat(InputError):
    """The file may well be intact, so this is not reported as damage."""


def read_record(path: str | PathLike[str]) -> EstimatorRecord | SolutionRecord:
    """The file's contents as plain data, checked, and migrated to the current format."""
    with open(path, "rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        manifest = json.loads(bytes(archive[MANIFEST]))
        if (written := manifest["format"]) > FORMAT:
            raise _NewerFormat(
                f"{path} has format {written}, from {manifest.get('written_by')}, and this "
                f"release reads up to format {FORMAT}. Upgrade mtrlcvx."
            )
        if written <= 2:
            contents = decode_formats_1_and_2(manifest, archive)
        else:
            contents = decode(manifest.get("solution") or manifest["estimator"], archive)
        members = cast(zipfile.ZipFile, archive.zip)
        # Format 1 has no checksum. Its migration checks the shapes of the arrays instead.
        if written != 1 and manifest["checksum"] != _checksum(manifest, members):
            raise ValueError("The checksum does not match.")
    if written > 2 and "solution" in manifest:  # In formats 1 and 2, it is part of an estimator.
        return cast(SolutionRecord, contents)
    return cast(EstimatorRecord, migrate(contents, written))


def _checksum(manifest: dict[str, Json], archive: zipfile.ZipFile) -> int:
    """ZIP checks each member by itself. This checks that the members belong together."""
    arrays = {each.filename: each.CRC for each in archive.infolist() if each.filename != MANIFEST}
    return zlib.crc32(json.dumps([manifest | {"checksum": 0}, arrays], sort_keys=True).encode())
