"""The files that the package writes: models, knowledge, question sheets and tables."""
