"""The default model: priors, marginal likelihood and posterior."""
