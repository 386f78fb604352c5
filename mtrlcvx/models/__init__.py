"""Models: data-free descriptions of what to minimise."""

from .base import Component, Composite, Model, Shared, tunable
from .hierarchical import Hierarchical
from .low_rank import CASO, IASO, Clustered, Robust, SparseLowRank, TraceNorm
from .mixed import AnyModel, DefaultModel, MixedModel, default_model
from .problem import Problem
from .relationship import EMTRL, KMTRL, MTFL, MTRL, GraphRegularized
from .sparse import (
    L21,
    Dirty,
    ElasticNet,
    FusedSparseGroupLasso,
    Lasso,
    Ridge,
    RobustFeatures,
    TemporalGroupLasso,
)

MODELS: dict[str, type[Model]] = {
    "kmtrl": KMTRL,
    "mtrl": MTRL,
    "emtrl": EMTRL,
    "ridge": Ridge,
    "trace-norm": TraceNorm,
    "l21": L21,
    "iaso": IASO,
    "caso": CASO,
    "sparse-low-rank": SparseLowRank,
    "robust": Robust,
    "lasso": Lasso,
    "elastic-net": ElasticNet,
    "dirty": Dirty,
    "robust-features": RobustFeatures,
    "graph": GraphRegularized,
    "clustered": Clustered,
    "temporal-group-lasso": TemporalGroupLasso,
    "fused-sparse-group-lasso": FusedSparseGroupLasso,
}
"""The named models, by their names on the command line."""

__all__ = [
    "CASO",
    "EMTRL",
    "IASO",
    "KMTRL",
    "L21",
    "MODELS",
    "MTFL",
    "MTRL",
    "AnyModel",
    "Clustered",
    "Component",
    "Composite",
    "DefaultModel",
    "Dirty",
    "ElasticNet",
    "FusedSparseGroupLasso",
    "GraphRegularized",
    "Hierarchical",
    "Lasso",
    "MixedModel",
    "Model",
    "Problem",
    "Ridge",
    "Robust",
    "RobustFeatures",
    "Shared",
    "SparseLowRank",
    "TemporalGroupLasso",
    "TraceNorm",
    "default_model",
    "tunable",
]
