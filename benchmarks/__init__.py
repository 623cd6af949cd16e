"""Measurements for docs/benchmarks.md. Run them with `python -m benchmarks`."""
