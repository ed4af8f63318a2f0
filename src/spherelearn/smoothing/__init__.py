"""Kernels, and the rules built on their sums."""
