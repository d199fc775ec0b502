"""Measurements of the product, one command a table. See docs/benchmarks.md."""
