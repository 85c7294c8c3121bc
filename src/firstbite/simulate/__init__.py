"""A made-up marketplace for the demo, the tests and the benchmarks."""
