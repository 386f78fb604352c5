"""Symmetric matrices as vectors: the operator svec of semidefinite programming.

It lists the upper triangle row after row, with the entries off the diagonal times √2, so that
svec(A)ᵀ svec(B) = tr(AB). Here it is called packing.
"""

import functools
import math

import numpy as np

from ..data import Array, Matrix
from .affine import picking


class Packing:
    """svec and its inverse, for matrices of one size.

    Attributes
    ----------
    first, second : arrays
        The row and the column of each entry of the vector.
    place : square array
        Where each entry of the matrix lies in the vector.
    weights, identity : arrays
        The factor on each entry of the vector, and the packed identity matrix.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self.first, self.second = np.triu_indices(size)
        self.length = len(self.first)
        self.weights = np.where(self.first == self.second, 1.0, math.sqrt(2))
        self.identity = (self.first == self.second).astype(float)
        self.place = np.empty((size, size), dtype=np.intp)
        self.place[self.first, self.second] = np.arange(self.length)
        self.place[self.second, self.first] = np.arange(self.length)
        self._upper = self.first * size + self.second

    def pack(self, matrix: Array) -> Array:
        return matrix.take(self._upper) * self.weights

    def unpack(self, vector: Array) -> Array:
        return (vector / self.weights).take(self.place)

    def unpacking(self) -> Matrix:
        """`unpack` as a sparse matrix. Its transpose packs a matrix's symmetric part."""
        place = self.place.ravel()
        return picking(place, self.length, 1 / self.weights[place])


@functools.lru_cache(maxsize=4)
def packing(size: int) -> Packing:
    """The `Packing` of a size, which is shared since its tables take time to build."""
    return Packing(size)
