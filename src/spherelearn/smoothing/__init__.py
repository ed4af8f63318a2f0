"""Kernels, the choice of their width, and asymptotics."""
