"""Least squares with the ℓ2,1 norm, where all K tasks share one dense design of n rows.

    minimise  ‖ZW − Y‖²/2 + Σ αⱼ‖wⱼ‖,  for the columns zⱼ of Z and the rows wⱼ of W.

`design` puts a problem in this form. `engine` keeps a working set of features, and certifies on all
of them. On the set it takes the gradient steps of `spectral`, or the Newton steps of `newton`.
"""
