"""The inside of `MixedModel`: its prior, its estimation and its posterior."""
