"""Algorithms on the constraints on Ω alone, with no loss.

A *row* is a linear constraint ⟨Aᵢ, Ω⟩ ≥ cᵢ or = cᵢ, and a *region* is a convex set that is known by
its projection. Ω is always positive semidefinite with trace 1.

- `order_graph` decides the feasibility of orders from their graph.
- `feasibility_search` finds a feasible Ω, or a Farkas certificate that there is none.
- `feasibility_restoration` makes an almost feasible Ω feasible.
- `dykstra` finds the feasible Ω that is nearest to a matrix.
"""
