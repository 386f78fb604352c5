"""Methods on the constraints on Ω alone: finding, restoring and projecting a point."""
