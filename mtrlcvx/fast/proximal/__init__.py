"""Engines for loss(Σ parts) + Σ penalties(part), where each penalty has a prox or a gradient.

The *parts* are the components whose sum is W, stacked in one array. `objective` states the problem
and certifies a point, and `engines` chooses among `fista`, `newton`, `graph_projection`,
`sum_of_norms`, `row_norms`, `working_set` and `alternating`, each of which is one algorithm.
"""
