"""Reading the variables of a MATLAB file, of any version."""

import zlib
from pathlib import Path

import numpy as np
from scipy import sparse

from ...data import Matrix
from ...errors import InputError


def read_mat(path: Path) -> dict[str, Matrix]:
    """The variables by name, as dense or sparse arrays. A cell array is an array of objects."""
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


def _read_hdf5(path: Path) -> dict[str, Matrix]:
    """Read format 7.3, which is HDF5 and which SciPy does not read."""
    import h5py

    def value(node: h5py.Dataset | h5py.Group) -> Matrix:
        if "MATLAB_sparse" in node.attrs:
            # MATLAB's names for the values, row indices and column pointers of the CSC format.
            parts = tuple(np.asarray(node.get(part, ())) for part in ("data", "ir", "jc"))
            return sparse.csc_array(parts, (int(node.attrs["MATLAB_sparse"]), len(parts[2]) - 1))
        # Structures, text and empty arrays cannot be training data, so they are not read.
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
