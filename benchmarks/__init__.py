"""Benchmarks: run ``python -m benchmarks [SUITE ...]``."""
