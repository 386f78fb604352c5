"""The inside of `MixedModel`: priors, marginal likelihood and posterior.

Task k has the coefficients θ + δₖ + gₖ, its intercept among them. θ is common to all tasks, δₖ is
the task's own, and the gₖ vary together through Ω. All three are Gaussian.

`roles` says which features vary, and `moments` sums the rows. `gaussian` is the posterior given
the variances, and `evidence` finds the variances that make the data likeliest, under the
`hyperprior`. Other losses than the squared one are a loop round those two (`likelihood`). Ω is a
`kernel` on the tasks' attributes and on `statements`. `mode` finds the coefficients and `convex`
states their problem. `fit` runs all of this, and `posterior` is what a fit keeps.

There are two ways in: `selection.mixed_model.fit_mixed_model` estimates, and `fits.PosteriorFit`
answers questions about the result.
"""
