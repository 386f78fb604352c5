"""The models of Chen's paper, and two usual baselines, each tuned by an open search."""

import mtrlcvx as mx

from .protocol import tuned

METHODS = {
    "iASO": tuned(mx.IASO()),
    "cASO": tuned(mx.CASO()),
    "iSL (sparse and low-rank)": tuned(mx.SparseLowRank()),
    "RMTL (robust)": tuned(mx.Robust()),
    "trace norm": tuned(mx.TraceNorm()),
    "per-task ridge": tuned(mx.Ridge()),
}
