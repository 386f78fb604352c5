"""The exact route: the model as a CVXPY problem, for SCS, Clarabel or OSQP."""
