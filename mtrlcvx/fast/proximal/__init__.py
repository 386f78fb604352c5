"""The engines for models whose terms have proxes."""
