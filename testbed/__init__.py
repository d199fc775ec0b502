"""What both the tests and the benchmarks run the service on: stand-in models, real processes."""
