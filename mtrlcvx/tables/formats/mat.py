"""The variables of a MATLAB file, of any version."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from ...errors import InputError


def read_mat(path: Path) -> dict[str, Any]:
    """Give matrices as arrays or sparse arrays, and cell arrays as arrays of objects."""
    from scipy.io.matlab import MatReadError, loadmat, matfile_version

    with path.open("rb") as file:
        try:
            contents = _read_hdf5(path) if matfile_version(file)[0] == 2 else loadmat(file)
        except ImportError as error:
            raise InputError(
                f"{path} is in MATLAB's format 7.3. To read it, pip install 'mtrlcvx[formats]', "
                "or save it with -v7."
            ) from error
        except (MatReadError, ValueError, OSError, LookupError, zlib.error) as error:
            raise InputError(f"{path} is damaged, or is not a MATLAB file.") from error
    return {name: value for name, value in contents.items() if not name.startswith(("__", "#"))}


def _read_hdf5(path: Path) -> dict[str, Any]:
    import h5py

    def value(node: Any) -> Any:
        if "MATLAB_sparse" in node.attrs:
            parts = tuple(np.asarray(node.get(part, ())) for part in ("data", "ir", "jc"))
            return sparse.csc_array(parts, (int(node.attrs["MATLAB_sparse"]), len(parts[2]) - 1))
        # Structures, text and empty arrays hold no rows.
        if (
            isinstance(node, h5py.Group)
            or node.attrs.get("MATLAB_class") == b"char"
            or "MATLAB_empty" in node.attrs
        ):
            return np.empty((0, 0))
        array = node[()].T  # MATLAB stores columns first.
        if array.dtype == object:
            return np.fromiter((value(node.file[cell]) for cell in array.ravel()), object)
        return array

    with h5py.File(path) as file:
        return {name: value(node) for name, node in file.items()}
