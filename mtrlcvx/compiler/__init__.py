"""From a term's CVXPY form to sparse affine maps and simple functions, for the fast route.

A penalty that is a known atom of an affine map keeps its own prox, as in Epsilon (Wytock, Wang and
Kolter, 2015). Any other atom is expanded into cones by CVXPY's canonicalisation.
"""
