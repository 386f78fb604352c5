"""Whether the knowledge can be met, at which margins, and which statements conflict if not."""
