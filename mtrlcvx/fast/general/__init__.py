"""The engine for any convex terms on Ω and on W, compiled from their CVXPY forms."""
