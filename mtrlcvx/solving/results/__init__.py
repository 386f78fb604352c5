"""The `Solution`, and the measures of a point that it reports."""
