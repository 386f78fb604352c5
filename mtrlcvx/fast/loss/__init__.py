"""The loss as the engines see it: values, slopes and curvature in W alone."""
