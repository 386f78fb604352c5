"""Seeded generators of synthetic problems, for the tests and the benchmarks."""
