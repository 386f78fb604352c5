"""From any file or data frame to typed columns."""
