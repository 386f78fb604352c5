"""From a term's CVXPY form to a program that the fast route can split.

The program is cᵀx + Σ fᵢ(Aᵢx + bᵢ), with sparse Aᵢ and functions fᵢ that have a cheap proximal
operator (prox). An atom of an affine expression keeps its own prox if one is known, as in the
solver Epsilon (see below). Any other atom is expanded into cones by CVXPY's canonicalisation.

`compile` runs the steps: `decomposition` takes the expression trees apart, `atoms` recognises the
fᵢ, and `reading` finds the Aᵢ and bᵢ. `equilibration` then scales the `program`. The fᵢ are in
`separable`, `groups` (with `norms`), `maxima`, `spectral`, `matrix_fraction`, `variational`,
`cones` and `sublevel`, and their interface is in `functions`. `batching` expands the other atoms,
and `inlining` and `elimination` remove variables that only spell a norm or a variational penalty.
`selection` turns a program that needs no linear solve into penalties, and `cone_form` one into
cones alone.

References
----------
Wytock, Wang and Kolter (2015), Convex programming with fast proximal and linear operators.
"""
