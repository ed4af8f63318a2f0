"""Kernel sums on plain arrays."""
