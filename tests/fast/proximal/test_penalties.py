"""The prox of a sum of penalties."""

import mtrlcvx as mx
from mtrlcvx.terms import ColumnNorms, FusedTasks
from tests.solving import oracle


def test_proxes_that_do_not_compose_are_combined_exactly():
    data = mx.TaskData.from_arrays(*oracle.synthetic(0, 5, [10] * 4))
    assert mx.verify(mx.Composite([FusedTasks(0.3), ColumnNorms(0.3)]), data).ok
