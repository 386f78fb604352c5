"""The test suite. It is a package, so that the benchmarks can import its problem generators."""
