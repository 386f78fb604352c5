"""The schema of the model file, and the conversion of models and solutions to and from it."""
