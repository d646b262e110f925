"""Benchmarks and experiments. See docs/benchmarks.md and docs/experiments.md."""
