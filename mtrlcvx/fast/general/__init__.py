"""The engine for any convex terms on Ω and on W, compiled from their CVXPY forms.

`engine` states the problem, `splitting` has the iteration, and `nodes` and `schur_cone` its proxes.
`certificate` turns an iterate into a feasible point and a bound.
"""
