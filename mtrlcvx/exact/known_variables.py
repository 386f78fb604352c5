"""Match the variables that a term makes to the values that a route found for them."""

import re
from collections.abc import Mapping

import numpy as np

from ..data import Array
from ..terms.cvxpy_types import Variable


class KnownVariables:
    """The values that a route found for the terms' own variables. Each is handed out once.

    Each call of a term makes its variables anew, so they are recognised by name and shape. CVXPY
    numbers those without a name. With `in_order`, these are matched in the order of their making.
    """

    def __init__(self, values: Mapping[str, Array], in_order: bool = False) -> None:
        self.unused, self.in_order = dict(values), in_order

    def take(self, variable: Variable) -> Array | None:
        is_unnamed = variable.name() == f"var{variable.id}"
        if is_unnamed and not self.in_order:
            return None
        pattern = r"var\d+" if is_unnamed else re.escape(variable.name()) + r"(_\d+)?"
        for name, value in self.unused.items():
            if np.shape(value) == variable.shape and re.fullmatch(pattern, name):
                return np.asarray(self.unused.pop(name))
        return None
